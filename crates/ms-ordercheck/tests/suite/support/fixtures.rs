//! Where the recorded jobs are.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub(crate) fn recorded() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/recorded")
}

/// A copy of a folder of dumps, such as `swapped_groups/pickle`, that a test may change.
pub(crate) fn scratch_copy(dumps: &str) -> TempDir {
    let copy = TempDir::new().unwrap();
    for file in fs::read_dir(recorded().join(dumps)).unwrap() {
        let file = file.unwrap();
        fs::write(copy.path().join(file.file_name()), fs::read(file.path()).unwrap()).unwrap();
    }
    copy
}
