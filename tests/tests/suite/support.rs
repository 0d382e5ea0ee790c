use std::sync::Once;
use std::time::Duration;

use ms_comm::Config;
use ms_profiler::RecorderLayer;
use ms_tools_tests::{Faults, Job, Outcome, Result, train_locally};
use tempfile::TempDir;
use tracing_subscriber::prelude::*;

/// A job that has ended, and the folder that it left.
pub(crate) struct Run {
    pub(crate) job: Job,
    pub(crate) outcomes: Vec<Result<Outcome>>,
    _folder: TempDir,
}

impl Run {
    pub(crate) fn new(ranks: u32, steps: u32, faults: Faults) -> Self {
        record_spans();
        let folder = tempfile::tempdir().unwrap();
        let job = Job { steps, output: folder.path().to_owned(), faults };
        // A passing test never reaches the limit, which only ends a failing one.
        let limit = Duration::from_secs(60);
        let config = Config::new().timeout(limit).setup_timeout(limit);
        let outcomes = train_locally(ranks, &job, config, |_, _| {}).unwrap();
        Self { job, outcomes, _folder: folder }
    }

    /// Rank 0's outcome, once every rank is known to have finished with the same weights.
    pub(crate) fn agreed(&self) -> &Outcome {
        let all: Vec<_> = self.outcomes.iter().map(|outcome| outcome.as_ref().unwrap()).collect();
        assert!(all.iter().all(|outcome| outcome.weights == all[0].weights));
        all[0]
    }
}

fn record_spans() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| tracing_subscriber::registry().with(RecorderLayer::per_thread()).init());
}
