//! Answers recorded from MindSpore 2.7.0, torch and the 4-bit toolkits.
//!
//! `tests/data` holds the quick cases. `cargo xtask corpus` runs the same checks on the full set.

mod checkpoints;
mod init;
mod values;

use std::path::{Path, PathBuf};

use serde_json::Value;

type Check = fn(&Value);

const CHECKS: &[(&str, &str, Check)] = &[
    ("init_kernel_seeds", "cases", init::kernel_seeds),
    ("init_kernels", "cases", init::kernel),
    ("init_single", "cases", init::process),
    ("init_sequences", "cases", init::process),
    ("init_edges", "cases", init::process),
    ("init_edges", "aliases", init::alias),
    ("int4_packings", "cases", values::packing),
    ("sum_to_size", "cases", values::sum),
    ("remainder", "cases", values::remainder),
    ("scalar_conversion", "cases", values::scalar),
    ("summary_checks", "cases", values::summary),
];

#[test]
fn stored_cases_match() {
    check_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data"));
}

#[test]
#[ignore = "needs MS_TENSOR_CORPUS; run by `cargo xtask corpus`"]
fn corpus_matches() {
    let folder = PathBuf::from(std::env::var_os("MS_TENSOR_CORPUS").expect("MS_TENSOR_CORPUS"));
    check_folder(&folder);
    let files = folder.join("checkpoints");
    let manifest = read(&files.join("manifest.json"));
    let cases: Vec<_> =
        list(&manifest["files"]).iter().filter(|case| case["file"].is_string()).collect();
    cases.iter().for_each(|case| checkpoints::file(&files, case));
    println!("checkpoints: {} files as expected", cases.len());
}

fn check_folder(folder: &Path) {
    for (file, key, check) in CHECKS {
        let golden = read(&folder.join(format!("{file}.json")));
        let cases = list(&golden[key]);
        assert!(!cases.is_empty(), "{file}");
        cases.iter().for_each(check);
        println!("{file}: {} {key} match", cases.len());
    }
}

fn read(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// `None` for a negative extent, which our types cannot express.
fn shape(value: &Value) -> Option<Vec<usize>> {
    serde_json::from_value(value.clone()).ok()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn same_bytes(bytes: &[u8], expected: &Value) -> bool {
    expected["hex"] == hex(bytes) || expected["crc32"] == crc32fast::hash(bytes)
}

fn is_error(expected: &Value) -> bool {
    expected.get("error").is_some()
}
