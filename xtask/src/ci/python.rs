//! Lints and type checks for the Python files that git tracks.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::workspace::Workspace;
use crate::{process, venv};

/// Pinned, so that a linter's new release cannot fail an unchanged tree.
const LINTERS: &[&str] = &["ruff==0.17.8", "mypy==2.5.0"];

pub(super) fn check(workspace: &Workspace) -> Result<()> {
    let listing = process::stdout_of(
        Command::new("git").current_dir(&workspace.root).args(["ls-files", "-z", "*.py"]),
    )?;
    let files: Vec<&str> =
        listing.split_terminator('\0').filter(|file| workspace.root.join(file).exists()).collect();
    if files.is_empty() {
        eprintln!("No Python files are tracked, so ruff and mypy did not run.");
        return Ok(());
    }

    let folder = workspace.target.join("python-linters");
    let python = venv::pinned(&folder, LINTERS)?;
    let linter = |arguments: &[&str]| {
        let mut command = Command::new(&python);
        command.current_dir(&workspace.root).arg("-m").args(arguments);
        command
    };
    process::run(linter(&["ruff", "check", "--no-cache"]).args(&files))?;
    // One file a run: scripts in different folders may share a name, which mypy refuses.
    for file in files.iter().filter(|file| !is_test(Path::new(file))) {
        // The frameworks that scripts import are too large to install for a type check.
        let mut mypy = linter(&["mypy", "--ignore-missing-imports", "--check-untyped-defs", file]);
        process::run(mypy.env("MYPY_CACHE_DIR", folder.join("mypy-cache")))?;
    }
    Ok(())
}

fn is_test(file: &Path) -> bool {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    file.iter().any(|part| part == "tests") || stem.starts_with("test_") || stem.ends_with("_test")
}
