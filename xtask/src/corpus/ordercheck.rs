//! ms-ordercheck on jobs whose verdict and culprits are known.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::workspace::Workspace;

pub(super) fn score(workspace: &Workspace, corpus: &Path) -> Result<()> {
    let data = corpus.join("ordercheck/data");
    let dumps = flight_recorder_sets(&data)?;
    let predictions = data.join("ms");
    // The scorer passes over a folder that is absent, which would look like a full score.
    ensure!(predictions.is_dir(), "{} is missing", predictions.display());

    let program = workspace.release_program("ms-ordercheck")?;
    let scorer = corpus.join("tools/score_ordercheck.py");
    process::run(Command::new("python3").arg(scorer).arg(program).args(dumps).arg(predictions))
}

fn flight_recorder_sets(data: &Path) -> Result<Vec<PathBuf>> {
    let mut sets = Vec::new();
    for entry in fs::read_dir(data).with_context(|| format!("cannot list {}", data.display()))? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("fr") {
            sets.push(entry.path());
        }
    }
    ensure!(!sets.is_empty(), "{} has no `fr*` folder", data.display());
    sets.sort();
    Ok(sets)
}
