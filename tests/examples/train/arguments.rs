//! The command line.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, process};

use anyhow::{Result, ensure};
use ms_comm::Rank;
use ms_tools_tests::{Faults, Job};

/// Trains a small network, data-parallel: as threads, or as one rank under a launcher.
#[derive(clap::Parser)]
pub(crate) struct Arguments {
    /// How many ranks to run as threads; a launcher sets its own number
    #[arg(long, default_value_t = 4)]
    pub(crate) ranks: u32,
    /// How many batches to train on
    #[arg(long, default_value_t = 60)]
    steps: u32,
    /// Where the profiles, dumps and weights go [default for threads: a new temporary folder]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// Make a rank leave out an all-reduce, half way
    #[arg(long, value_name = "RANK")]
    skip: Option<u32>,
    /// Slow a rank's backward pass
    #[arg(long, value_name = "RANK")]
    slow: Option<u32>,
    /// How much longer that pass takes
    #[arg(long, value_name = "MS", default_value_t = 50, requires = "slow")]
    delay: u64,
    /// Cut a rank's primary link, half way; for threads only
    #[arg(long, value_name = "RANK")]
    cut: Option<u32>,
}

impl Arguments {
    pub(crate) fn job(&self, ranks: u32, is_launched: bool) -> Result<Job> {
        for rank in [self.skip, self.slow, self.cut].into_iter().flatten() {
            ensure!(rank < ranks, "a job of {ranks} ranks has no rank {rank}");
        }
        if is_launched {
            ensure!(self.out.is_some(), "under a launcher, name the ranks' folder with --out");
            ensure!(self.cut.is_none(), "--cut needs simulated links; run it without a launcher");
        }
        let temporary = || env::temp_dir().join(format!("train-{}", process::id()));
        let faults = Faults {
            skip: self.skip.map(Rank::new),
            slow: self.slow.map(|rank| (Rank::new(rank), Duration::from_millis(self.delay))),
            cut: self.cut.map(Rank::new),
        };
        Ok(Job { steps: self.steps, output: self.out.clone().unwrap_or_else(temporary), faults })
    }
}
