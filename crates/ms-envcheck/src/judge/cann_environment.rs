//! The variables and Python modules that CANN needs. Paths are compared with their links resolved.

use super::{Case, cann};
use crate::compat::version::series;
use crate::facts::{Cann, FrameworkKind, is_inside};
use crate::text::{list, quoted};
use crate::{Code, Finding, Severity};

const HOME_VARIABLES: [&str; 4] =
    ["ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "ASCEND_AICPU_PATH", "ASCEND_OPP_PATH"];

pub(super) fn load_command(cann: &Cann) -> String {
    match &cann.script {
        Some(script) => format!("source {}", quoted(script)),
        None => format!("eval \"$(ASCEND_HOME_PATH={} ms-envcheck env)\"", quoted(&cann.home)),
    }
}

pub(super) fn check(case: &Case<'_>, findings: &mut Vec<Finding>) -> Option<String> {
    let cann = case.facts.cann()?;
    let is_loaded =
        cann.is_selected || HOME_VARIABLES.iter().any(|name| case.facts.variable(name).is_some());
    if !is_loaded {
        findings.push(not_loaded(case, cann));
        return Some("not loaded".to_owned());
    }
    let fault = mixed(case, cann).or_else(|| incomplete(case, cann));
    if fault.as_ref().is_none_or(|fault| fault.code != Code::CannEnvMixed) {
        findings.extend(stale_modules(case, cann));
    }
    findings.extend(fault);
    findings.extend(te_requirements(case));
    Some(format!("set for {}", cann.home))
}

fn not_loaded(case: &Case<'_>, cann: &Cann) -> Finding {
    let missing = cann::missing_libraries(case)
        .into_iter()
        .find_map(|missing| Some((missing, missing.elsewhere.as_ref()?)));
    let effect = missing
        .map(|(missing, _)| format!(", so {} cannot find {}", missing.asked_by(), missing.name))
        .unwrap_or_default();
    // An image's variables are set when it starts, unless the caller's are meant for it.
    let is_unknowable = case.facts.host.is_image
        && ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .iter()
            .all(|name| case.facts.variable(name).is_none_or(|v| v.resolved.is_empty()));
    let (severity, setter) = if is_unknowable {
        (Severity::Warning, "the variables given here do not select it")
    } else {
        (Severity::Error, "this shell has not loaded its variables")
    };
    let message = format!("{} is installed, but {setter}{effect}.", cann::name(case, cann));
    Finding::new(Code::CannEnvNotLoaded, severity, message, load_command(cann))
        .citing(missing.map(|(_, file)| &file.path))
        .citing(&cann.script)
}

fn mixed(case: &Case<'_>, cann: &Cann) -> Option<Finding> {
    let other_of = |path: &str| {
        case.facts.ascend.installs[1..].iter().find(|other| other.holds(path) && !cann.holds(path))
    };
    let by_variable = HOME_VARIABLES.into_iter().chain(["PYTHONPATH", "PATH"]).filter_map(|name| {
        // In a search path only the first CANN counts.
        let first = case
            .facts
            .variable(name)?
            .resolved
            .iter()
            .find(|path| cann.holds(path) || other_of(path).is_some())?;
        Some((name, first, other_of(first)?))
    });
    let by_library = case.dependencies().filter_map(|(_, needed)| {
        let file = needed.found.as_ref()?;
        Some(("LD_LIBRARY_PATH", &file.path, other_of(&file.real_path)?))
    });
    let strays: Vec<_> = by_library.take(1).chain(by_variable).collect();
    let other = strays.first()?.2;
    let names = list(strays.iter().map(|stray| stray.0), "and");
    let message = format!(
        "Two CANN installs are mixed: {} at {} is selected, but {} at {} comes first in {names}.",
        cann::name(case, cann),
        cann.home,
        cann::name(case, other),
        other.home
    );
    let fix = format!(
        "Remove the lines for {} from the shell's start-up files, and in a new shell: {}",
        other.home,
        load_command(cann)
    );
    Some(
        Finding::error(Code::CannEnvMixed, message, fix)
            .citing(strays.iter().map(|stray| stray.1))
            .citing(cann.version_file.iter().chain(&other.version_file)),
    )
}

fn incomplete(case: &Case<'_>, cann: &Cann) -> Option<Finding> {
    let facts = case.facts;
    let leads_to = |name, place: &str| {
        facts.variable(name).is_some_and(|variable| {
            cann.places.get(place).is_some_and(|folder| variable.resolved.contains(folder))
        })
    };
    let lacks = |name, place: &str| cann.places.contains_key(place) && !leads_to(name, place);
    let mindspore = case
        .frameworks()
        .find(|framework| framework.kind == FrameworkKind::Mindspore)
        .and_then(|framework| series(framework.release()?));
    // Each gap, whether it stops the job, and where it should lead.
    let mut gaps: Vec<(String, bool, String)> = Vec::new();
    for name in HOME_VARIABLES {
        let is_needed = name == "ASCEND_OPP_PATH"
            || (name == "ASCEND_HOME_PATH" && mindspore.is_none_or(|own| own >= (2, 8)));
        match facts.variable(name) {
            Some(variable) if !variable.resolved.iter().any(|path| cann.holds(path)) => {
                gaps.push((format!("{name} leads to no CANN"), true, variable.value.clone()))
            }
            Some(variable) if name == "ASCEND_OPP_PATH" && lacks(name, Cann::OPERATORS) => gaps
                .push((format!("{name} is not CANN's opp folder"), true, variable.value.clone())),
            None if is_needed => gaps.push((format!("{name} is not set"), true, cann.home.clone())),
            _ => {}
        }
    }
    let unreachable = cann::missing_libraries(case)
        .into_iter()
        .find_map(|missing| Some((missing, missing.elsewhere.as_ref()?)));
    if let Some((missing, file)) = unreachable {
        gaps.push((
            format!("LD_LIBRARY_PATH does not lead to {}", missing.name),
            true,
            file.path.clone(),
        ));
    }
    let place = |relative: &str| format!("{}/{relative}", cann.home);
    if cann.places.contains_key("python/site-packages")
        && facts.python.is_some()
        && !facts.ascend.modules.contains_key("te")
        && lacks("PYTHONPATH", "python/site-packages")
    {
        gaps.push((
            "PYTHONPATH does not lead to the module te".to_owned(),
            true,
            place("python/site-packages"),
        ));
    }
    if lacks("PYTHONPATH", Cann::TBE) {
        gaps.push((
            "PYTHONPATH lacks the tbe operators".to_owned(),
            mindspore.is_some(),
            place(Cann::TBE),
        ));
    }
    let compilers: Vec<&str> =
        Cann::COMPILERS.into_iter().filter(|folder| cann.places.contains_key(*folder)).collect();
    if !compilers.is_empty()
        && compilers.iter().all(|folder| lacks("PATH", folder))
        && mindspore.is_some_and(|own| own < (2, 10))
    {
        gaps.push(("PATH lacks the ccec compiler".to_owned(), false, place(compilers[0])));
    }
    let severity = if gaps.iter().any(|gap| gap.1) { Severity::Error } else { Severity::Warning };
    let message = format!(
        "The variables for {} are incomplete: {}.",
        cann::name(case, cann),
        list(gaps.iter().map(|gap| &gap.0), "and")
    );
    // The vendor's script can leave the driver's folders out.
    let lacks_driver = unreachable.is_some_and(|(_, file)| {
        facts.ascend.driver_folder.as_ref().is_some_and(|driver| is_inside(&file.path, driver))
    });
    let fix = match lacks_driver && gaps.len() == 1 {
        true => format!(
            "export LD_LIBRARY_PATH={}:\"$LD_LIBRARY_PATH\"",
            quoted(&facts.ascend.driver_libraries.join(":"))
        ),
        false => load_command(cann),
    };
    (!gaps.is_empty()).then(|| {
        Finding::new(Code::CannEnvIncomplete, severity, message, fix)
            .citing(gaps.iter().map(|gap| &gap.2))
            .citing(&cann.script)
    })
}

/// A copy that was installed with pip stays behind when CANN is upgraded.
fn stale_modules(case: &Case<'_>, cann: &Cann) -> Option<Finding> {
    let inner = cann.inner.as_deref()?;
    let own = |folder: &str| cann.holds(folder) || is_inside(folder, &cann.home);
    let modules = case.facts.ascend.modules.iter().filter(|(_, module)| !own(&module.folder));
    let stale: Vec<_> = modules
        .filter_map(|(name, module)| {
            Some((
                name,
                module,
                module.version.as_deref().filter(|version| series(version) != series(inner))?,
            ))
        })
        .collect();
    let (_, _, version) = stale.first()?;
    let source = case
        .table
        .product_of(version)
        .map_or(format!("inner version {version}"), |product| format!("CANN {product}"));
    let names: Vec<&String> = stale.iter().map(|stale| stale.0).collect();
    let message = format!(
        "Python finds {} from {source}, not from the active {}.",
        list(&names, "and"),
        cann::name(case, cann)
    );
    let python = quoted(&case.facts.python.as_ref()?.executable);
    let fix = format!("{python} -m pip uninstall te hccl topi; {}", load_command(cann));
    Some(
        Finding::error(Code::CannModuleStale, message, fix)
            .citing(stale.iter().map(|stale| &stale.1.version_file))
            .citing(&cann.version_file),
    )
}

fn te_requirements(case: &Case<'_>) -> Option<Finding> {
    let te = case.facts.ascend.modules.get("te")?;
    let required = te.requirements.iter().filter(|requirement| !requirement.is_conditional);
    let missing: Vec<String> = required
        .map(|requirement| requirement.name.clone())
        .filter(|name| case.facts.package(name).is_none())
        .collect();
    let message = format!(
        "CANN's operator compiler te requires {}, which this environment lacks.",
        list(&missing, "and")
    );
    (!missing.is_empty()).then(|| {
        Finding::error(Code::PackageMissing, message, case.pip("", &missing))
            .citing(&te.metadata_file)
    })
}
