//! The installed frameworks, and what each would load.

use super::loader::{Loader, Process};
use super::packages;
use super::root::Root;
use crate::compat::version;
use crate::facts::{Framework, FrameworkKind, Purpose, Python, file_name};

pub(super) fn gather(root: &Root, python: &Python, loader: &Loader<'_>) -> Vec<Framework> {
    let interpreter = loader.start(&python.executable);
    // torch_npu is imported into a process that has torch.
    let mut with_torch = interpreter.clone();
    let mut frameworks = Vec::new();
    for kind in FrameworkKind::ALL {
        let Some(mut module) =
            packages::module(root, python, kind.module_name(), ("version.py", "__version__"))
        else {
            continue;
        };
        let listed = python
            .packages
            .get(&packages::normalised(kind.module_name()))
            .map(|package| package.version.clone());
        module.version = module.version.or(listed.filter(|text| version::parse(text).is_some()));
        let folder = module.folder.clone();
        let stem = if kind == FrameworkKind::Mindspore { "_c_expression." } else { "_C." };
        let extension = root
            .children(&folder)
            .into_iter()
            .find(|path| file_name(path).starts_with(stem) && path.ends_with(".so"));
        let built_for_python = extension.as_deref().and_then(python_of_extension);
        let mut framework = Framework {
            kind,
            module,
            cuda: None,
            built_for_python,
            operator_compiler: None,
            operator_folders: Vec::new(),
            loads: Vec::new(),
        };
        let library =
            |name: &str| Some(format!("{folder}/lib/{name}")).filter(|path| root.exists(path));
        match kind {
            FrameworkKind::Mindspore => {
                add_mindspore(root, loader, interpreter.clone(), extension, &mut framework)
            }
            FrameworkKind::Torch => {
                framework.cuda = root
                    .text(&framework.module.version_file)
                    .and_then(|source| packages::assigned(&source, "cuda"));
                let entries = [
                    library("libtorch_global_deps.so"),
                    extension,
                    library("libtorch_cpu.so"),
                    library("libtorch_cuda.so"),
                ];
                with_torch.opens_wheels = true;
                framework.loads.push(loader.load(
                    &mut with_torch,
                    Purpose::Import,
                    entries.into_iter().flatten().collect(),
                ));
            }
            FrameworkKind::TorchNpu => {
                let entries =
                    [extension, library("libtorch_npu.so")].into_iter().flatten().collect();
                framework.loads.push(loader.load(&mut with_torch, Purpose::Ascend, entries));
            }
        }
        frameworks.push(framework);
    }
    frameworks
}

fn add_mindspore(
    root: &Root,
    loader: &Loader<'_>,
    mut process: Process,
    extension: Option<String>,
    framework: &mut Framework,
) {
    let plugins = format!("{}/lib/plugin", framework.module.folder);
    framework.loads.push(loader.load(
        &mut process,
        Purpose::Import,
        extension.into_iter().collect(),
    ));
    for name in root.names(&plugins) {
        let purpose = match name.split(".so").next() {
            Some("libmindspore_ascend") => Purpose::Ascend,
            Some("libmindspore_gpu") => Purpose::Gpu,
            _ => continue,
        };
        framework.loads.push(loader.load(
            &mut process.clone(),
            purpose,
            vec![format!("{plugins}/{name}")],
        ));
    }
    let operators =
        ["custom_ascendc_910b", "custom_ascendc_910", "custom_aicore_ops", "custom_aicpu_ops"]
            .map(str::to_owned);
    framework.operator_folders.extend(
        operators.into_iter().filter(|name| root.exists(&format!("{plugins}/ascend/{name}"))),
    );
    let record = root.record(&format!("{plugins}/ascend/custom_ascendc_910b/version.info"));
    framework.operator_compiler = record.and_then(|record| {
        Some((record.get("custom_opp_compiler_version")?.to_owned(), record.path))
    });
}

/// `3.11` for `_C.cpython-311-x86_64-linux-gnu.so`.
fn python_of_extension(path: &str) -> Option<String> {
    let digits =
        file_name(path).split_once(".cpython-")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    let (major, minor) = digits.split_at_checked(1)?;
    Some(format!("{major}.{minor}"))
}
