//! Repeated runs of the same work, summed up.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::Run;

pub(crate) struct Timing {
    pub(crate) runs: usize,
    pub(crate) best: Duration,
    pub(crate) median: Duration,
    /// The highest of all runs.
    pub(crate) peak_mb: f64,
}

impl Timing {
    /// Calls `run` that many times. It should check each answer, and may replace a run's wall time
    /// with one that the command took itself.
    pub(crate) fn of(runs: usize, mut run: impl FnMut() -> Result<Run>) -> Result<Self> {
        ensure!(runs > 0, "a timing needs at least one run");
        let mut walls = Vec::new();
        let mut peak_mb = 0.0_f64;
        for _ in 0..runs {
            let run = run()?;
            walls.push(run.wall);
            peak_mb = peak_mb.max(run.peak_mb);
        }
        walls.sort();
        let median = (walls[(runs - 1) / 2] + walls[runs / 2]) / 2;
        Ok(Self { runs, best: walls[0], median, peak_mb })
    }

    /// How many times faster this is than `other`, by the medians.
    pub(crate) fn speedup_over(&self, other: &Self) -> f64 {
        other.median.as_secs_f64() / self.median.as_secs_f64()
    }
}
