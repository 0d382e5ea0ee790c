//! Python virtual environments, made on first use.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

/// Like [`ensure`], in a folder under `parent` that is named after the pins, so that a new pin gets
/// a new environment.
pub(crate) fn pinned(parent: &Path, pins: &[&str]) -> Result<PathBuf> {
    ensure(&parent.join(pins.join("-").replace("==", "-")), pins)
}

/// Returns the interpreter of the environment at `folder`. An existing environment is used as it
/// is; otherwise one is made with `packages`.
pub(crate) fn ensure(folder: &Path, packages: &[&str]) -> Result<PathBuf> {
    let python = folder.join("bin/python");
    // An environment cannot be renamed into place, so a marker tells an interrupted one apart.
    let unfinished = folder.join(".install-unfinished");
    if python.exists() && !unfinished.exists() {
        return Ok(python);
    }
    fs::create_dir_all(folder)
        .and_then(|()| fs::write(&unfinished, ""))
        .with_context(|| format!("cannot write in {}", folder.display()))?;
    process::run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
    process::run(Command::new(&python).args(["-m", "pip", "install", "--quiet"]).args(packages))?;
    fs::remove_file(&unfinished)?;
    Ok(python)
}
