//! Finds CANN installs in every layout and prefix.

use std::collections::BTreeMap;

use super::root::Root;
use crate::Facts;
use crate::compat::version;
use crate::facts::{Cann, Component, Record, file_name, parent};

pub(super) const PREFIX: &str = "/usr/local/Ascend";
const PACKAGES: [&str; 3] = ["ascend-toolkit", "nnae", "nnrt"];
const ARCHITECTURES: [&str; 2] = ["aarch64-linux", "x86_64-linux"];
/// Those whose version is the install's, best first.
const MAIN_COMPONENTS: [&str; 4] = ["compiler", "runtime", "toolkit", "opp"];

/// The installs, with the one that the variables select first.
pub(super) fn installs(root: &Root, facts: &Facts, driver_prefix: &str) -> Vec<Cann> {
    let selected = selected_homes(facts);
    let usual = prefixes(root, facts, driver_prefix)
        .into_iter()
        .flat_map(|prefix| homes_under(root, &prefix));
    let mut installs: Vec<(String, Cann)> = Vec::new();
    for (home, is_selected) in
        selected.into_iter().map(|home| (home, true)).chain(usual.map(|home| (home, false)))
    {
        // `latest` can be a folder of links into a version's folder, so a component tells them apart.
        let identity =
            ["compiler", "runtime", "share/info/runtime", "opp"].iter().find_map(|name| {
                let component = format!("{home}/{name}");
                (root.is_folder(&component) && !root.names(&component).is_empty())
                    .then(|| root.resolve(&component))?
            });
        let (Some(identity), Some(folder)) = (identity, root.resolve(&home)) else { continue };
        match installs.iter_mut().find(|(known, _)| *known == identity) {
            Some((_, cann)) if !cann.folders.contains(&folder) => cann.folders.push(folder),
            Some(_) => {}
            None => installs.push((
                identity,
                Cann { folders: vec![folder], is_selected, ..describe(root, home) },
            )),
        }
    }
    installs.into_iter().map(|(_, cann)| cann).collect()
}

fn selected_homes(facts: &Facts) -> Vec<String> {
    let entries = |name| {
        facts
            .variable(name)
            .into_iter()
            .flat_map(|variable| variable.value.split(':'))
            .map(|entry| entry.trim_end_matches('/'))
    };
    let named = entries("ASCEND_HOME_PATH")
        .chain(entries("ASCEND_TOOLKIT_HOME"))
        .chain(entries("ASCEND_OPP_PATH").map(parent));
    let by_libraries = entries("LD_LIBRARY_PATH").filter_map(|entry| entry.strip_suffix("/lib64"));
    let by_libraries = by_libraries.filter(|home| {
        ["ascend", "cann"].iter().any(|word| home.to_lowercase().contains(word))
            && !home.ends_with("/driver")
    });
    let homes = named
        .chain(by_libraries.map(|home| {
            if ARCHITECTURES.contains(&file_name(home)) { parent(home) } else { home }
        }));
    homes.filter(|home| !home.is_empty()).map(str::to_owned).collect()
}

fn prefixes(root: &Root, facts: &Facts, driver_prefix: &str) -> Vec<String> {
    let own = facts
        .variable("HOME")
        .map(|home| format!("{}/Ascend", home.value))
        .filter(|prefix| root.exists(prefix));
    let records = own
        .iter()
        .map(String::as_str)
        .chain(["/etc/Ascend"])
        .map(|folder| format!("{folder}/ascend_cann_install.info"));
    let recorded = records.filter_map(|path| root.record_if_allowed(&path));
    let recorded = recorded.flat_map(|record| {
        record
            .values
            .into_iter()
            .filter(|(key, _)| key.ends_with("install_path"))
            .map(|(_, path)| path)
    });
    let mut prefixes: Vec<String> =
        facts.python.iter().map(|python| format!("{}/Ascend", python.prefix)).collect();
    prefixes.extend(
        facts
            .python
            .iter()
            .flat_map(|python| &python.search_path)
            .map(|site| format!("{site}/ascend")),
    );
    prefixes.extend(recorded.map(|path| path.trim_end_matches('/').to_owned()).collect::<Vec<_>>());
    prefixes.extend(own.into_iter().chain([driver_prefix.to_owned(), PREFIX.to_owned()]));
    prefixes
}

/// Default homes first, then each version's own folder, newest first.
fn homes_under(root: &Root, prefix: &str) -> Vec<String> {
    let names = root.names(prefix);
    if names.is_empty() {
        return Vec::new();
    }
    let mut versions: Vec<String> = names
        .iter()
        .filter(|name| name.starts_with("cann-"))
        .map(|name| format!("{prefix}/{name}"))
        .collect();
    let in_packages =
        PACKAGES.iter().flat_map(|package| root.children(&format!("{prefix}/{package}")));
    versions.extend(in_packages.filter(|path| version::parse(file_name(path)).is_some()));
    versions.sort_by_key(|path| {
        std::cmp::Reverse(version::parse(file_name(path).trim_start_matches("cann-")))
    });
    let defaults = ["cann", "ascend-toolkit/latest", "nnae/latest", "nnrt/latest", "latest"]
        .map(|home| format!("{prefix}/{home}"));
    defaults.into_iter().chain(versions).collect()
}

/// A record whose `Version` can be read.
pub(super) fn versioned_record(root: &Root, path: &str) -> Option<Record> {
    let record = root.record(path)?;
    let is_readable = record.get("version").and_then(version::parse).is_some();
    if !is_readable {
        root.garbled(path, "it has no readable Version= line");
    }
    is_readable.then_some(record)
}

fn describe(root: &Root, home: String) -> Cann {
    let components = components(root, &home);
    let main = MAIN_COMPONENTS
        .iter()
        .find_map(|name| components.iter().find(|component| component.name == *name))
        .map(|main| &main.record);
    let record = ["toolkit", "nnae", "nnrt"]
        .into_iter()
        .flat_map(|package| places_of(&home, &format!("ascend_{package}_install.info")))
        .find_map(|path| versioned_record(root, &path));
    let running = running_release(root, &home);

    let inner = main.and_then(|main| main.get("version"));
    let inner = inner.or(running.as_ref().map(|running| running.inner.as_str()));
    let products = [
        main.and_then(|main| main.get("version_dir")),
        record.as_ref().and_then(|record| record.get("version")),
        running.as_ref().map(|running| running.product.as_str()),
    ];
    let product = products.into_iter().flatten().find(|text| version::parse(text).is_some());
    let version_file = main
        .map(|main| &main.path)
        .or(running.as_ref().map(|running| &running.file))
        .or(record.as_ref().map(|record| &record.path));
    Cann {
        vendors: operator_vendors(root, &home),
        script: script(root, &home),
        product: product.map(str::to_owned),
        inner: inner.map(str::to_owned),
        version_file: version_file.cloned(),
        places: named_folders(root, &home),
        kernels: root.names(&format!("{home}/{}", Cann::KERNELS)),
        has_kernel_package: places_of(&home, "ascend_ops_install.info")
            .into_iter()
            .chain([format!("{home}/opp_kernel")])
            .any(|path| root.exists(&path)),
        record,
        components,
        home,
        ..Cann::default()
    }
}

/// Of a component that is in both places, the one directly in the home counts.
fn components(root: &Root, home: &str) -> Vec<Component> {
    let folders = [root.children(&format!("{home}/share/info")), root.children(home)].concat();
    let mut components: Vec<Component> = Vec::new();
    for folder in folders.iter().filter(|folder| !folder.ends_with("-linux")) {
        let (name, path) = (file_name(folder), format!("{folder}/version.info"));
        // Only the main components are known to keep this format.
        let record = match MAIN_COMPONENTS.contains(&name) {
            true => versioned_record(root, &path),
            false => root.record_if_allowed(&path),
        };
        if let Some(record) = record {
            components.retain(|known| known.name != name);
            components.push(Component { name: name.to_owned(), record });
        }
    }
    components
}

/// Where a package's record may be.
fn places_of(home: &str, file: &str) -> Vec<String> {
    let by_architecture = ARCHITECTURES.map(|folder| format!("{home}/{folder}/{file}"));
    by_architecture.into_iter().chain([format!("{home}/{file}")]).collect()
}

/// The release that `version.cfg` calls active.
struct Running {
    inner: String,
    product: String,
    file: String,
}

fn running_release(root: &Root, home: &str) -> Option<Running> {
    let record = root.record(&format!("{home}/version.cfg"))?;
    let pair =
        MAIN_COMPONENTS.iter().find_map(|name| record.get(&format!("{name}_running_version")))?;
    let (inner, product) = pair.trim_matches(['[', ']']).split_once(':')?;
    version::parse(inner)?;
    Some(Running { inner: inner.to_owned(), product: product.to_owned(), file: record.path })
}

fn script(root: &Root, home: &str) -> Option<String> {
    // The script beside `latest` always selects `latest`.
    let beside = (file_name(home) == "latest").then(|| format!("{}/set_env.sh", parent(home)));
    beside.into_iter().chain([format!("{home}/set_env.sh")]).find(|script| root.exists(script))
}

/// The folders that the script would name and that exist, from relative to resolved path.
fn named_folders(root: &Root, home: &str) -> BTreeMap<String, String> {
    let searched = Cann::SEARCH_PATHS.iter().flat_map(|(_, places)| *places);
    let resolve =
        |place: &&str| Some(((*place).to_owned(), root.resolve(&format!("{home}/{place}"))?));
    searched.chain(&[Cann::OPERATORS, "toolkit"]).filter_map(resolve).collect()
}

fn operator_vendors(root: &Root, home: &str) -> Vec<String> {
    let config = root.record(&format!("{home}/opp/vendors/config.ini")).unwrap_or_default();
    let names = config.get("load_priority").into_iter().flat_map(|list| list.split(','));
    names.map(str::trim).filter(|name| !name.is_empty()).map(str::to_owned).collect()
}
