//! What the loader would miss, or take from the wrong place.

use super::nvidia_driver::{DRIVER_LIBRARIES, is_stub, removal};
use super::{Case, cann, cuda};
use crate::compat::version::{is_older, series};
use crate::facts::{Dependency, Framework, LibraryFile, Route, is_inside, parent};
use crate::text::{list, quoted};
use crate::{Code, Device, Finding, Severity};

/// System libraries that slim images lack, with their Debian and RPM packages.
const SYSTEM_PACKAGES: [(&str, &str, &str); 4] = [
    ("libgomp", "libgomp1", "libgomp"),
    ("libstdc++", "libstdc++6", "libstdc++"),
    ("libnuma", "libnuma1", "numactl-libs"),
    ("libz", "zlib1g", "zlib"),
];

pub(super) fn check(case: &Case<'_>, findings: &mut Vec<Finding>) -> Option<String> {
    let of_cann = cann::missing_libraries(case);
    let (mut found, mut all) = (0, 0);
    for framework in case.frameworks() {
        let needed: Vec<&Dependency> =
            framework.loads_for(case.device).flat_map(|load| &load.dependencies).collect();
        found += needed.iter().filter(|needed| needed.found.is_some()).count();
        all += needed.len();
        findings.extend(needed.iter().filter_map(|needed| unfit(case, framework, needed)));

        let is_explained = |missing: &Dependency| {
            let of_gpu = case.device == Device::Gpu
                && (DRIVER_LIBRARIES.contains(&missing.name.as_str())
                    || cuda::explains(framework, missing));
            case.runs_all && (of_gpu || of_cann.iter().any(|other| std::ptr::eq(*other, missing)))
        };
        // While a whole toolkit is missing, the parts of it that others supply do not matter.
        let lacks_toolkit = needed.iter().any(|needed| {
            needed.found.is_none()
                && needed.stem() == "libcudart"
                && cuda::explains(framework, needed)
        });
        let missing =
            needed.iter().copied().filter(|needed| needed.found.is_none() && !is_explained(needed));
        let (unreachable, absent): (Vec<_>, Vec<_>) =
            missing.partition(|missing| missing.elsewhere.is_some());
        findings.extend(
            not_on_path(framework, &unreachable).filter(|_| !(lacks_toolkit && case.runs_all)),
        );
        findings.extend(not_installed(case, framework, &absent));
    }
    // What another check explains is not shown as fine here.
    (all > 0 && (found == all || !findings.is_empty())).then(|| format!("{found} of {all} found"))
}

fn not_on_path(framework: &Framework, missing: &[&Dependency]) -> Option<Finding> {
    let files: Vec<&LibraryFile> =
        missing.iter().filter_map(|missing| missing.elsewhere.as_ref()).collect();
    let mut folders: Vec<&str> = files.iter().map(|file| parent(&file.path)).collect();
    folders.sort_unstable();
    folders.dedup();
    let names = list(missing.iter().map(|missing| &missing.name), "and");
    let message = format!(
        "{framework} needs {names}, asked for by {}. The loader does not look in {}.",
        missing.first()?.asked_by(),
        list(&folders, "or")
    );
    let fix = match files.iter().all(|file| file.route == Route::Uncached) {
        true => "sudo ldconfig".to_owned(),
        false => format!(
            "export LD_LIBRARY_PATH={}${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}",
            quoted(&folders.join(":"))
        ),
    };
    Some(
        Finding::error(Code::LibraryNotOnPath, message, fix)
            .citing(files.iter().map(|file| &file.path)),
    )
}

fn not_installed(
    case: &Case<'_>,
    framework: &Framework,
    missing: &[&Dependency],
) -> Option<Finding> {
    let first = missing.first()?;
    let names = list(missing.iter().map(|missing| &missing.name), "and");
    let message =
        format!("{framework} cannot load without {names}, asked for by {}.", first.asked_by());
    let fix = match SYSTEM_PACKAGES.iter().find(|(stem, ..)| *stem == first.stem()) {
        Some((_, debian, rpm)) => {
            format!("sudo apt-get install {debian} (or: sudo dnf install {rpm})")
        }
        None => case.reinstall(framework),
    };
    let entries = framework.loads_for(case.device).flat_map(|load| &load.entries);
    Some(Finding::error(Code::LibraryMissing, message, fix).citing(
        entries.filter(|entry| first.chain.first().is_some_and(|name| entry.ends_with(name))),
    ))
}

/// A copy on LD_LIBRARY_PATH that hides the one which the asking library was shipped with.
pub(super) fn shadowed(needed: &Dependency) -> Option<(Severity, &LibraryFile, &LibraryFile)> {
    let (found, hidden) = (needed.found.as_ref()?, needed.hides.as_ref()?);
    let is_shipped = matches!(hidden.route, Route::Runpath | Route::Wheel);
    let severity = match (found.version.as_deref(), hidden.version.as_deref()) {
        _ if !needed.lacks.is_empty() => Severity::Error,
        _ if !is_shipped || is_stub(found) => return None,
        (Some(found), Some(hidden)) if series(found) < series(hidden) => Severity::Error,
        (Some(found), Some(hidden)) if !is_older(found, hidden) => return None,
        _ => Severity::Warning,
    };
    Some((severity, found, hidden))
}

/// What is wrong with a library that the loader finds.
fn unfit(case: &Case<'_>, framework: &Framework, needed: &Dependency) -> Option<Finding> {
    damaged(case, framework, needed)
        .or_else(|| wrong_copy(needed))
        .or_else(|| too_old(framework, needed))
}

fn damaged(case: &Case<'_>, framework: &Framework, needed: &Dependency) -> Option<Finding> {
    let (file, damage) = (needed.found.as_ref()?, needed.damage.as_ref()?);
    let fix = if is_inside(&file.path, parent(&framework.module.folder)) {
        case.reinstall(framework)
    } else {
        format!("Install the package that owns {} again.", quoted(&file.real_path))
    };
    let message = format!("{framework} cannot load {}: {damage}.", file.path);
    Some(Finding::error(Code::LibraryDamaged, message, fix).citing([&file.path, &file.real_path]))
}

fn wrong_copy(needed: &Dependency) -> Option<Finding> {
    let (severity, found, hidden) = shadowed(needed)?;
    let copy = |file: &LibraryFile| {
        let path = if file.route == Route::LdLibraryPath { &file.path } else { &file.real_path };
        format!("{} in {}", file.version.as_deref().unwrap_or("the copy"), parent(path))
    };
    let effect = if !needed.lacks.is_empty() {
        format!("It lacks {}, so the import fails.", list(&needed.lacks, "and"))
    } else if severity == Severity::Error {
        "It is older, so the import will fail on a missing symbol.".to_owned()
    } else {
        "It may be older.".to_owned()
    };
    let message = format!(
        "{} asks for {}, and the loader takes {} before {}. {effect}",
        needed.asked_by(),
        needed.name,
        copy(found),
        copy(hidden)
    );
    let fix = match found.route {
        Route::LdLibraryPath => {
            format!("{}, or put {} before it.", removal(found), parent(&hidden.real_path))
        }
        _ => format!("{}, or export LD_PRELOAD={}", removal(found), quoted(&hidden.real_path)),
    };
    let finding = Finding::new(Code::LibraryShadowed, severity, message, fix);
    Some(finding.citing([&found.real_path, &hidden.real_path]))
}

fn too_old(framework: &Framework, needed: &Dependency) -> Option<Finding> {
    let file = needed.found.as_ref().filter(|_| !needed.lacks.is_empty())?;
    let message = format!(
        "{} needs {} of {}, which {} is too old to have.",
        needed.asked_by(),
        list(&needed.lacks, "and"),
        needed.name,
        file.real_path
    );
    let fix =
        format!("Install a newer {}, or a build of {framework} for this system.", needed.stem());
    Some(Finding::error(Code::LibraryTooOld, message, fix).citing([&file.real_path]))
}
