//! The workspace's checks and benchmarks, one module per task. See `cargo xtask --help`.

mod area;
mod bench;
mod ci;
mod corpus;
mod engines;
mod failover;
mod process;
mod ranks;
mod venv;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

use crate::workspace::Workspace;

/// Checks and benchmarks for the ms-tools workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check format, lints, docs, features and the edges between crates, then run the tests
    Ci,
    /// Score the programs on a folder of outside cases
    Corpus(corpus::Options),
    /// Run ms-comm on gloo and MPI, against the vendor doubles, and in network namespaces
    Engines(engines::Options),
    /// Cut the links of a running job, in network namespaces, and check every result
    Failover(failover::Options),
    /// Time the programs beside their peers; fails on a missed target or a wrong answer
    Bench(bench::Options),
}

fn main() -> ExitCode {
    // Printed by hand: under RUST_BACKTRACE, returning the error would bury it in a backtrace.
    if let Err(error) = run(Task::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(task: Task) -> anyhow::Result<()> {
    let workspace = Workspace::load()?;
    match task {
        Task::Ci => ci::run(&workspace),
        Task::Corpus(options) => corpus::run(&workspace, &options),
        Task::Engines(options) => engines::run(&workspace, &options),
        Task::Failover(options) => failover::run(&workspace, &options),
        Task::Bench(options) => bench::run(&workspace, &options),
    }
}
