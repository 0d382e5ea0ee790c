//! One libFuzzer program for all targets; `FUZZ_TARGET` names the one to run.

#![no_main]

mod targets;

use std::sync::LazyLock;

use tempfile::TempDir;

static TARGET: LazyLock<(targets::Target, TempDir)> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_TARGET").unwrap_or_default();
    (
        targets::named(&name).expect("FUZZ_TARGET names no target"),
        TempDir::new().expect("no scratch folder"),
    )
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET.0(TARGET.1.path(), bytes));
