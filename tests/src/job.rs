//! What a run is asked to do.

use std::path::PathBuf;
use std::time::Duration;

use ms_comm::Rank;

/// The settings of a run, which are the same on every rank.
#[derive(Clone, Debug)]
pub struct Job {
    /// How many batches to train on.
    pub steps: u32,
    /// The folder for the profiles, the dumps and the weights.
    pub output: PathBuf,
    /// What goes wrong on purpose.
    pub faults: Faults,
}

/// Faults to plant, so that the tools have something to find.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// This rank leaves out one all-reduce, half way.
    pub skip: Option<Rank>,
    /// This rank takes so much longer in every backward pass.
    pub slow: Option<(Rank, Duration)>,
    /// This rank's primary link dies half way. Only simulated links can be cut from inside the job.
    pub cut: Option<Rank>,
}

impl Job {
    /// The folder for `ms-profiler-report`.
    pub fn profiles(&self) -> PathBuf {
        self.output.join("profiles")
    }

    /// The folder for `ms-ordercheck`.
    pub fn dumps(&self) -> PathBuf {
        self.output.join("dumps")
    }

    /// The file with the final weights.
    pub fn weights(&self) -> PathBuf {
        self.output.join("weights.safetensors")
    }

    /// The step in which a collective is skipped, and after which a link is cut.
    pub fn half_way(&self) -> u32 {
        self.steps / 2
    }
}
