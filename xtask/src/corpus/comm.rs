//! Others' rank tables, and the variables that real launchers gave their workers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::process;
use crate::workspace::Workspace;

pub(super) fn score(workspace: &Workspace, corpus: &Path) -> Result<()> {
    let build = ["build", "--package", "ms-comm", "--bin", "ms-comm", "--example", "whoami"];
    process::run(&mut workspace.cargo(&build))?;
    let (programs, data) = (workspace.target.join("debug"), corpus.join("comm/data"));

    let tables = files_in(&data.join("rank_tables"))?;
    for table in &tables {
        check_table(&programs.join("ms-comm"), table)
            .with_context(|| table.display().to_string())?;
    }
    let mut processes = 0;
    for capture in files_in(&data.join("launcher_env"))? {
        let roles: serde_json::Map<_, _> = serde_json::from_slice(&fs::read(&capture)?)?;
        let workers = roles.keys().filter(|role| role.starts_with("worker")).count();
        for (role, variables) in &roles {
            check_role(&programs.join("examples/whoami"), role, workers, variables)
                .with_context(|| format!("{role} in {}", capture.display()))?;
            processes += 1;
        }
    }
    println!("All {} rank tables and {processes} launched processes are read right.", tables.len());
    Ok(())
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries =
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let files: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    ensure!(!files.is_empty(), "{} is empty", folder.display());
    Ok(files)
}

/// A table's name ends in its size, as in `_16p`, and says `unfilled` if it must be refused.
fn check_table(program: &Path, table: &Path) -> Result<()> {
    let output = Command::new(program).args(["rank-table", "--format=json"]).arg(table).output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let name = table.file_stem().unwrap_or_default().to_string_lossy();
    let is_right = match name.contains("unfilled") {
        true => report["verdict"] == "invalid",
        false => {
            report["verdict"] == "valid" && name.ends_with(&format!("_{}p", report["world_size"]))
        }
    };
    ensure!(is_right, "{report:#}");
    Ok(())
}

/// The captures are of one host, so a worker's local rank is its rank.
fn check_role(program: &Path, role: &str, workers: usize, variables: &Value) -> Result<()> {
    let variables = variables.as_object().context("expected an object")?;
    let variables = variables.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    let answer = process::stdout_of(Command::new(program).env_clear().envs(variables))?;
    let expected = match role.strip_prefix("worker") {
        Some(rank) => {
            format!("rank {rank} of {workers}, local rank Some({rank}), store Some((\"127.0.0.1\"")
        }
        None => "the scheduler".to_owned(),
    };
    ensure!(answer.contains(&expected), "expected {expected}, got {answer}");
    Ok(())
}
