//! glibc's `/etc/ld.so.cache`, and the configuration that it is built from.

use std::collections::{HashMap, HashSet};

use super::root::Root;
use crate::facts::{file_name, parent};

const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
const HEADER_BYTES: usize = 48;
const ENTRY_BYTES: usize = 24;
const MAX_FILES: usize = 1024;

/// The paths listed for each library name, best first. `None` without a usable cache.
pub(super) fn read(root: &Root) -> Option<HashMap<String, Vec<String>>> {
    let bytes = root.bytes("/etc/ld.so.cache")?;
    // Before glibc 2.32 a table in an older format comes first.
    let cache = &bytes[bytes.windows(MAGIC.len()).position(|window| window == MAGIC)?..];
    let number = |bytes: &[u8], at: usize| {
        Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
    };
    let text = |at: usize| {
        Some(
            std::ffi::CStr::from_bytes_until_nul(cache.get(at..)?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    };
    let mut paths: HashMap<String, Vec<String>> = HashMap::new();
    for entry in
        cache.get(HEADER_BYTES..)?.chunks_exact(ENTRY_BYTES).take(number(cache, MAGIC.len())?)
    {
        paths.entry(text(number(entry, 4)?)?).or_default().push(text(number(entry, 8)?)?);
    }
    Some(paths)
}

/// The folders that `/etc/ld.so.conf` names, in order.
pub(super) fn configured_folders(root: &Root) -> Vec<String> {
    let (mut folders, mut seen) = (Vec::new(), HashSet::new());
    let mut pending = vec!["include /etc/ld.so.conf".to_owned()];
    while let Some(line) = pending.pop() {
        let Some(pattern) = line.strip_prefix("include ").map(str::trim) else {
            folders.push(line.trim_end_matches('/').to_owned());
            continue;
        };
        let pattern =
            if pattern.starts_with('/') { pattern.to_owned() } else { format!("/etc/{pattern}") };
        let files = match file_name(&pattern).strip_prefix('*') {
            Some(ending) => root
                .children(parent(&pattern))
                .into_iter()
                .filter(|path| path.ends_with(ending))
                .collect(),
            None => vec![pattern],
        };
        let new = files
            .into_iter()
            .rev()
            .filter(|file| seen.len() < MAX_FILES && seen.insert(file.clone()));
        for text in new.filter_map(|file| root.text(&file)) {
            let lines = text.lines().rev().filter_map(|line| line.split('#').next()).map(str::trim);
            pending.extend(lines.filter(|line| !line.is_empty()).map(str::to_owned));
        }
    }
    folders
}
