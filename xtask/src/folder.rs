//! Folders that a task fills anew on each run.

use std::fs;
use std::path::Path;

use anyhow::Result;

/// Leaves an empty folder at `path`, whatever an earlier run left there.
pub(crate) fn make_empty(path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_dir_all(path)?;
    }
    Ok(fs::create_dir_all(path)?)
}
