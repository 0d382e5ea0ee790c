//! Trains a small network, data-parallel: as threads, or as one rank under a launcher.

mod arguments;

use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use ms_comm::{Communicator, Config, Launch, Launcher, Rank};
use ms_envcheck::{Options, Probe};
use ms_profiler::RecorderLayer;
use ms_tools_tests::{Job, Step, check_machine, train, train_locally};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::prelude::*;

use crate::arguments::Arguments;

fn main() -> ExitCode {
    let log = tracing_subscriber::fmt::layer().with_writer(io::stderr).without_time();
    tracing_subscriber::registry()
        .with(RecorderLayer::per_thread())
        .with(log.with_filter(LevelFilter::WARN))
        .init();
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Result<()> {
    let machine = check_machine(&Probe::new(), &Options::new())?;
    let launch = Launch::detect()?;
    if launch.is_scheduler() {
        return Ok(());
    }
    let is_launched = launch.launcher() != Launcher::None;
    let ranks = if is_launched { launch.world_size() } else { arguments.ranks };
    let job = arguments.job(ranks, is_launched)?;
    fs::create_dir_all(&job.output)
        .with_context(|| format!("cannot make {}", job.output.display()))?;

    let speaks = launch.rank().get() == 0;
    if speaks {
        println!("The machine is {}: {}", machine.verdict().as_str(), machine.summary());
    }
    let outcome = if is_launched { as_one_rank(&launch, &job) } else { as_threads(ranks, &job) };
    if speaks {
        println!("Profiles: ms-profiler-report {}", job.profiles().display());
        println!("Dumps:    ms-ordercheck {}", job.dumps().display());
        if outcome.is_ok() {
            println!("Weights:  ms-tensor inspect {}", job.weights().display());
        }
    }
    outcome
}

fn as_one_rank(launch: &Launch, job: &Job) -> Result<()> {
    let comm = Communicator::init(launch, Config::from_env()?.dump_folder(job.dumps()))?;
    train(&comm, job, |step| print_step(job, comm.rank(), step))?;
    Ok(comm.release()?)
}

fn as_threads(ranks: u32, job: &Job) -> Result<()> {
    let on_step = |rank, step| print_step(job, rank, step);
    let outcomes = train_locally(ranks, job, Config::from_env()?, on_step)?;
    let mut failures = 0;
    for (rank, outcome) in outcomes.iter().enumerate() {
        if let Err(error) = outcome {
            eprintln!("rank {rank}: {error}");
            failures += 1;
        }
    }
    ensure!(failures == 0, "{failures} of {ranks} ranks failed");
    Ok(())
}

/// About ten lines for a run, from rank 0.
fn print_step(job: &Job, rank: Rank, Step { number, loss, nic }: Step) {
    let is_due = number.is_multiple_of(job.steps.div_ceil(10)) || number + 1 == job.steps;
    if rank.get() == 0 && is_due {
        println!("step {number:4}  loss {loss:.5}  on the {nic} network");
    }
}
