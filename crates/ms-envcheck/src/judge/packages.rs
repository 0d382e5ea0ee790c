//! Whether a framework is there, is built for the device, and has the packages that it requires.

use super::Case;
use crate::compat::version::{self, is_same, satisfies, series};
use crate::facts::{Framework, FrameworkKind, Requirement};
use crate::text::list;
use crate::{Code, Device, Finding, Severity};

pub(super) fn check(case: &Case<'_>, findings: &mut Vec<Finding>) -> Option<String> {
    let (python, all) = (case.facts.python.as_ref()?, &case.facts.frameworks);
    let names = list(all.iter().map(Framework::to_string), "and");
    if all.is_empty() {
        let message =
            format!("Neither MindSpore nor PyTorch is installed for {}.", python.executable);
        let fix =
            "Install one, activate the job's environment, or pass its interpreter with --python.";
        findings.push(
            Finding::new(Code::FrameworkMissing, Severity::Unknown, message, fix)
                .citing(&python.search_path),
        );
        return Some("no framework".to_owned());
    }
    if case.frameworks().next().is_none() {
        findings.push(lacks_device(case, &names));
    }
    for framework in case.frameworks() {
        requirements(case, framework, findings);
    }
    findings.extend(torch_for_npu(case));
    Some(names)
}

fn lacks_device(case: &Case<'_>, names: &str) -> Finding {
    let torch = case.facts.framework(FrameworkKind::Torch).and_then(Framework::release);
    let fix = match (case.device, torch) {
        (Device::Ascend, Some(torch)) => {
            let cann = case.facts.cann().and_then(|cann| cann.product.as_deref());
            let fits = |row: &&crate::compat::TorchNpu| {
                is_same(&row.torch, torch)
                    && row.cann.as_deref().zip(cann).is_some_and(|(a, b)| version::is_release(a, b))
            };
            match case.table.torch_npu().iter().find(fits) {
                Some(row) => case.pip("", &[format!("torch-npu=={}", row.torch_npu)]),
                None => "Install torch-npu and the release of torch that it is numbered after."
                    .to_owned(),
            }
        }
        (Device::Gpu, Some(torch)) => format!(
            "Install a CUDA build: {}",
            case.pip("--force-reinstall ", &[format!("torch=={torch}")])
        ),
        _ => format!(
            "Install a build for {}, or pass --device cpu if that is what you want.",
            case.device
        ),
    };
    let message = format!("The installed build of {names} cannot compute on {}.", case.device);
    Finding::error(Code::FrameworkLacksDevice, message, fix)
        .citing(case.facts.frameworks.iter().map(|framework| &framework.module.version_file))
}

fn requirements(case: &Case<'_>, framework: &Framework, findings: &mut Vec<Finding>) {
    let is_mindspore = framework.kind == FrameworkKind::Mindspore;
    let row = framework
        .release()
        .and_then(|release| case.table.accepts(release))
        .filter(|_| is_mindspore);
    let by_table = row
        .and_then(|row| row.numpy.clone())
        .filter(|_| framework.module.requirements.iter().all(|r| r.name != "numpy"));
    let by_table = by_table.map(|versions| Requirement {
        name: "numpy".to_owned(),
        versions,
        is_conditional: true,
    });
    // Without these the import fails; the others are needed only by some features.
    let is_vital = |name: &str| {
        matches!(name, "numpy" | "typing-extensions")
            || (is_mindspore
                && matches!(name, "protobuf" | "packaging" | "psutil" | "asttokens" | "astunparse"))
    };
    let mut missing = Vec::new();
    for requirement in framework.module.requirements.iter().chain(&by_table) {
        let Requirement { name, versions, is_conditional } = requirement;
        // These have checks of their own, which say more.
        if name == "torch" || name.starts_with("nvidia-cudnn") || name.starts_with("nvidia-nccl") {
            continue;
        }
        match case.facts.package(name) {
            None if !is_conditional => missing.push(requirement),
            Some(package) if !satisfies(versions, &package.version) => {
                let severity = if is_vital(name) { Severity::Error } else { Severity::Warning };
                let message = format!(
                    "{framework} requires {name}{versions}, but {} is installed.",
                    package.version
                );
                let finding = Finding::new(
                    Code::PackageConflict,
                    severity,
                    message,
                    case.pip("", &[format!("{name}{versions}")]),
                );
                findings
                    .push(finding.citing(
                        [&package.path].into_iter().chain(&framework.module.metadata_file),
                    ));
            }
            _ => {}
        }
    }
    if !missing.is_empty() {
        let severity = if missing.iter().any(|requirement| is_vital(&requirement.name)) {
            Severity::Error
        } else {
            Severity::Warning
        };
        let message = format!(
            "{framework} requires {}, which this environment lacks.",
            list(missing.iter().map(|r| &r.name), "and")
        );
        let wanted: Vec<String> =
            missing.iter().map(|r| format!("{}{}", r.name, r.versions)).collect();
        findings.push(
            Finding::new(Code::PackageMissing, severity, message, case.pip("", &wanted))
                .citing(&framework.module.metadata_file),
        );
    }
    let numpy = case.facts.package("numpy").filter(|numpy| series(&numpy.version) >= Some((2, 0)));
    if let Some(numpy) = numpy.filter(|_| is_mindspore && framework.release() == Some("2.10.0")) {
        let message = format!(
            "{framework} allows NumPy {}, but parts of it are built for NumPy 1 and print errors.",
            numpy.version
        );
        findings.push(
            Finding::new(
                Code::PackageConflict,
                Severity::Warning,
                message,
                case.pip("", &["numpy<2".to_owned()]),
            )
            .citing([&numpy.path]),
        );
    }
}

/// torch_npu links against one release of torch, and is numbered after it.
fn torch_for_npu(case: &Case<'_>) -> Option<Finding> {
    let npu = case.frameworks().find(|framework| framework.kind == FrameworkKind::TorchNpu)?;
    let own = version::parse(npu.release()?)?;
    let wanted = format!("{}.{}.{}", own.major, own.minor, own.patch);
    let fix = case.pip("", &[format!("torch=={wanted}")]);
    let Some(torch) = case.facts.framework(FrameworkKind::Torch) else {
        return Some(
            Finding::error(
                Code::PackageMissing,
                format!("{npu} needs PyTorch {wanted}, which is not installed."),
                fix,
            )
            .citing([&npu.module.version_file]),
        );
    };
    let finding = Finding::error(
        Code::PackageConflict,
        format!("{npu} is built for PyTorch {wanted}, but {torch} is installed."),
        fix,
    );
    (version::is_within(&wanted, torch.release()?) == Some(false))
        .then(|| finding.citing([&npu.module.version_file, &torch.module.version_file]))
}
