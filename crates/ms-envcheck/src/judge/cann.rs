//! CANN against the frameworks, against itself, and against the chip.

use super::{Case, ascend_driver, cann_environment, unknown_pair};
use crate::compat::version::{self, is_older, is_release, is_same, series};
use crate::facts::{Cann, Component, Dependency, Framework, FrameworkKind, Purpose};
use crate::text::list;
use crate::{Code, Finding, Severity};

pub(super) fn product<'a>(case: &Case<'a>, cann: &'a Cann) -> Option<&'a str> {
    cann.product.as_deref().or_else(|| case.table.product_of(cann.inner.as_deref()?))
}

fn inner<'a>(case: &Case<'a>, cann: &'a Cann) -> Option<&'a str> {
    cann.inner.as_deref().or_else(|| case.table.inner_of(cann.product.as_deref()?))
}

/// By the version that people download.
pub(super) fn name(case: &Case<'_>, cann: &Cann) -> String {
    product(case, cann).map_or_else(|| cann.name(), |product| format!("CANN {product}"))
}

/// The missing libraries that CANN or the driver should supply.
pub(super) fn missing_libraries<'a>(case: &Case<'a>) -> Vec<&'a Dependency> {
    let loads = case
        .frameworks()
        .flat_map(|framework| framework.loads_for(case.device))
        .filter(|load| load.purpose == Purpose::Ascend);
    let is_vendors = |missing: &&Dependency| {
        missing.name.ends_with(".so")
            && !["libtorch", "libc10", "libmindspore"]
                .iter()
                .any(|own| missing.name.starts_with(own))
    };
    loads.flat_map(|load| load.missing()).filter(is_vendors).collect()
}

pub(super) fn check(case: &Case<'_>, findings: &mut Vec<Finding>) -> Option<String> {
    let Some(cann) = case.facts.cann() else {
        let mindspore = case
            .facts
            .framework(FrameworkKind::Mindspore)
            .and_then(|framework| case.table.recommended_cann(framework.release()?));
        let wanted = mindspore
            .or_else(|| npu_cann(case, case.facts.framework(FrameworkKind::TorchNpu)?))
            .map(|version| format!(" {version}"));
        let fix = format!(
            "Install the CANN{} toolkit and the kernels for the chip, then source its set_env.sh.",
            wanted.unwrap_or_default()
        );
        // What lies behind a closed folder or a loop may well be CANN.
        let is_hidden = case.facts.problems.iter().any(|problem| {
            problem.hides_facts
                && problem.device == Some(case.device)
                && !problem.cause.contains("loop")
        });
        let severity = if is_hidden { Severity::Unknown } else { Severity::Error };
        findings.push(
            Finding::new(Code::CannMissing, severity, "No CANN install was found.", fix)
                .citing(["/usr/local/Ascend"]),
        );
        return Some("none".to_owned());
    };
    let before = findings.len();
    findings.extend(mixed(cann));
    for framework in case.frameworks() {
        findings.extend(match framework.kind {
            FrameworkKind::Mindspore => for_mindspore(case, cann, framework)
                .or_else(|| custom_operators(case, cann, framework)),
            FrameworkKind::TorchNpu => for_torch_npu(case, cann, framework),
            FrameworkKind::Torch => None,
        });
    }
    let is_sound = findings[before..].iter().all(|finding| finding.severity != Severity::Error);
    let absent: Vec<&Dependency> = missing_libraries(case)
        .into_iter()
        .filter(|missing| missing.elsewhere.is_none() && missing.name != ascend_driver::HAL)
        .collect();
    if let Some(first) =
        absent.first().filter(|_| is_sound && cann.is_selected && !ascend_driver::is_missing(case))
    {
        let message = format!(
            "{} lacks {}, asked for by {}.",
            name(case, cann),
            list(absent.iter().map(|missing| &missing.name), "and"),
            first.asked_by()
        );
        let fix = "Install the whole toolkit again. The nnrt package is not enough for training.";
        findings.push(
            Finding::error(Code::CannMissing, message, fix).citing(
                absent.iter().map(|missing| format!("{}/lib64/{}", cann.home, missing.name)),
            ),
        );
    }
    findings.extend(kernels(case, cann));
    Some(format!("{} at {}", name(case, cann), cann.home))
}

fn mixed(cann: &Cann) -> Option<Finding> {
    let version = |component: &Component| component.record.get("version").map(str::to_owned);
    let pairs = cann.components.iter().flat_map(|a| cann.components.iter().map(move |b| (a, b)));
    let (asker, other, wanted) = pairs.into_iter().find_map(|(a, b)| {
        let stated = a.record.get(&format!("required_package_{}_version", b.name));
        // Before 8.5 these three are released only together.
        let is_core = |component: &Component| {
            ["compiler", "runtime", "opp"].contains(&component.name.as_str())
        };
        let implied = series(&version(a)?)
            .filter(|&own| is_core(a) && is_core(b) && own < (8, 5))
            .map(|(major, minor)| format!("{major}.{minor}"));
        let wanted = stated.map(str::to_owned).or(implied)?;
        (version::is_within(&wanted, &version(b)?) == Some(false)).then_some((a, b, wanted))
    })?;
    let release = |component: &Component| {
        let product =
            component.record.get("version_dir").filter(|text| version::parse(text).is_some());
        format!(
            "{} {}{}",
            component.name,
            version(component).unwrap_or_default(),
            product.map(|product| format!(" (CANN {product})")).unwrap_or_default()
        )
    };
    let message = format!(
        "CANN's components are mixed: {} needs {} {wanted}, but {} is active.",
        release(asker),
        other.name,
        release(other)
    );
    let fix = "Install the toolkit and the kernels of one CANN release again.";
    Some(
        Finding::error(Code::CannMixed, message, fix)
            .citing([&other.record.path, &asker.record.path]),
    )
}

fn for_mindspore(case: &Case<'_>, cann: &Cann, framework: &Framework) -> Option<Finding> {
    let (name, evidence) =
        (name(case, cann), cann.version_file.iter().chain([&framework.module.version_file]));
    let unknown = || {
        Some(
            unknown_pair(format!("It is not known whether {framework} runs on {name}."))
                .citing(evidence.clone()),
        )
    };
    let (Some(release), Some(inner)) = (framework.release(), inner(case, cann)) else {
        return unknown();
    };
    let recommended = case.table.recommended_cann(release);
    let Some(row) = case.table.accepts(release).filter(|row| !row.cann_inner.is_empty()) else {
        return if recommended.zip(product(case, cann)).is_some_and(|(a, b)| is_release(a, b)) {
            None
        } else {
            unknown()
        };
    };
    let accepts =
        |inner: &str| row.cann_inner.iter().any(|accepted| series(accepted) == series(inner));
    if accepts(inner) {
        return None;
    } else if !case.table.knows_cann(inner) {
        return unknown();
    }
    let products: Vec<&str> = row
        .cann_inner
        .iter()
        .flat_map(|inner| case.table.products(inner))
        .filter(|product| !product.contains(".T") && !product.contains("alpha"))
        .collect();
    let inners = list(&row.cann_inner, "and");
    let takes = if products.is_empty() {
        format!("inner version {inners}")
    } else {
        format!("CANN {} (inner versions {inners})", list(&products, "or"))
    };
    let message =
        format!("{framework} does not accept {name} (inner version {inner}); it takes {takes}.");
    let installed =
        case.facts.ascend.installs.iter().find(|other| other.inner.as_deref().is_some_and(accepts));
    let fix = match (installed, case.table.mindspore_for(product(case, cann), inner)) {
        (Some(other), _) => format!(
            "In a new shell, use the {} that is installed too: {}",
            self::name(case, other),
            cann_environment::load_command(other)
        ),
        (None, releases) => {
            let wanted = products
                .last()
                .copied()
                .or(recommended)
                .map_or("an accepted CANN".to_owned(), |product| format!("CANN {product}"));
            let other = Some(list(&releases, "or"))
                .filter(|text| !text.is_empty())
                .map(|text| format!(", or keep this CANN and install MindSpore {text}"));
            format!("Install {wanted} and source its set_env.sh{}.", other.unwrap_or_default())
        }
    };
    Some(Finding::error(Code::CannUnsupported, message, fix).citing(evidence))
}

fn custom_operators(case: &Case<'_>, cann: &Cann, framework: &Framework) -> Option<Finding> {
    let (compiler, file) = framework.operator_compiler.as_ref()?;
    let (major, minor) = series(compiler)
        .filter(|&built| inner(case, cann).is_some_and(|inner| series(inner) != Some(built)))?;
    let wanted =
        case.table.products(compiler).next().map_or(format!("{major}.{minor}"), str::to_owned);
    let message = format!(
        "{framework}'s own operators were built with CANN {wanted}, so on {} it turns the fused overflow check off.",
        name(case, cann)
    );
    Some(
        Finding::new(
            Code::CustomOperatorsDiffer,
            Severity::Warning,
            message,
            format!("For full speed in mixed precision, use CANN {wanted}."),
        )
        .citing([file]),
    )
}

fn npu_cann<'a>(case: &Case<'a>, framework: &Framework) -> Option<&'a str> {
    case.table
        .torch_npu()
        .iter()
        .find(|row| framework.release().is_some_and(|own| is_same(&row.torch_npu, own)))?
        .cann
        .as_deref()
}

fn for_torch_npu(case: &Case<'_>, cann: &Cann, framework: &Framework) -> Option<Finding> {
    let (name, rows) = (name(case, cann), case.table.torch_npu());
    let (release, product) =
        (framework.release().unwrap_or_default(), product(case, cann).unwrap_or_default());
    let on_this_cann = || {
        rows.iter()
            .filter(|row| row.cann.as_deref().is_some_and(|paired| is_release(paired, product)))
    };
    if on_this_cann().any(|row| is_same(&row.torch_npu, release)) {
        return None;
    }
    let finding = match npu_cann(case, framework) {
        Some(paired) if is_older(product, paired) => {
            let fitting =
                on_this_cann().find(|row| version::is_within(&row.torch, release) == Some(true));
            let other = fitting.map(|row| {
                format!(
                    ", or keep this CANN: {}",
                    case.pip("", &[format!("torch-npu=={}", row.torch_npu)])
                )
            });
            let fix = format!(
                "Install CANN {paired} and source its set_env.sh{}",
                other.unwrap_or(".".to_owned())
            );
            Finding::error(
                Code::CannUnsupported,
                format!("{framework} is released for CANN {paired}, and {name} is older."),
                fix,
            )
        }
        Some(paired) => unknown_pair(format!(
            "{framework} is released for CANN {paired}; it is not known whether it runs on {name}."
        )),
        None => unknown_pair(format!("It is not known whether {framework} runs on {name}.")),
    };
    Some(finding.citing(cann.version_file.iter().chain([&framework.module.version_file])))
}

/// The folder of a chip's kernels. A plain `910B` is of the first generation, unlike `910B3`.
fn kernel_folder(chip: &str) -> Option<&'static str> {
    match chip {
        "910A" | "910B" | "910ProA" | "910ProB" | "910PremiumA" => Some("ascend910"),
        _ if chip.starts_with("910B") => Some("ascend910b"),
        _ if chip.starts_with("910_93") => Some("ascend910_93"),
        _ if chip.starts_with("310P") => Some("ascend310p"),
        _ if chip.starts_with("310B") => Some("ascend310b"),
        _ => None,
    }
}

fn kernels(case: &Case<'_>, cann: &Cann) -> Option<Finding> {
    let chip = case.facts.ascend.chips.first().map(|chip| chip.name.as_str());
    let wanted = chip.and_then(kernel_folder);
    let message = match (wanted, &cann.kernels[..]) {
        // The first 310 has no kernel package.
        (_, []) if !cann.has_kernel_package && chip != Some("310") => {
            format!("{} has no operator kernels installed.", name(case, cann))
        }
        (Some(wanted), installed @ [_, ..]) if installed.iter().all(|folder| folder != wanted) => {
            format!(
                "The chip is a {}, which needs the kernels {wanted}, but only {} are installed.",
                chip?,
                list(installed, "and")
            )
        }
        _ => return None,
    };
    let short = wanted.map_or("<chip>", |folder| folder.trim_start_matches("ascend"));
    let package = match inner(case, cann).and_then(series) >= Some((8, 5)) {
        true => format!("Ascend-cann-{}-ops", short.replace("910_93", "A3")),
        false => format!("Ascend-cann-kernels-{short}"),
    };
    // That the plain name means the first generation is inferred, so it alone does not prove a fault.
    let severity = if chip == Some("910B") && !cann.kernels.is_empty() {
        Severity::Unknown
    } else {
        Severity::Error
    };
    let finding = Finding::new(
        Code::CannKernelsMissing,
        severity,
        message,
        format!("Install {package} of {}.", name(case, cann)),
    );
    let folder = format!("{}/{}", cann.home, Cann::KERNELS);
    Some(
        finding
            .citing(cann.kernels.iter().map(|chip| format!("{folder}/{chip}")))
            .citing([&folder]),
    )
}
