//! A preflight: does every pair of ranks reach each other on every NIC, and how fast?
//!
//! ```
//! use ms_comm::probe::{Probe, Verdict};
//! use ms_comm::{Config, LocalCluster, Nic, Rank};
//!
//! let cluster = LocalCluster::new(3);
//! cluster.cut(1, Nic::Backup);
//! let report = Probe::new().message_size(1024).rehearse(&cluster, &Config::new());
//! assert_eq!(report.verdict, Verdict::Broken);
//! assert_eq!(report.findings[0].ranks, [Rank::new(1)]);
//! ```

mod judge;
mod measure;
mod report;
mod text;

use std::sync::Arc;
use std::time::Duration;

pub use self::report::{AllReduce, Code, Finding, Link, Report, Severity, Verdict};
use crate::job::Job;
use crate::{Config, Launch, LocalCluster};

/// The settings of a probe. They must be the same on all ranks.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Probe {
    message_size: usize,
    link_timeout: Duration,
}

impl Default for Probe {
    fn default() -> Self {
        Self { message_size: 4 << 20, link_timeout: Duration::from_secs(10) }
    }
}

impl Probe {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The bytes with which bandwidth is measured: 4 MiB by default, and from 4 bytes to 1 GiB.
    pub fn message_size(mut self, bytes: usize) -> Self {
        self.message_size = bytes.clamp(4, 1 << 30);
        self
    }

    /// How long a pair may take to connect or to pass a message; 10 s by default.
    pub fn link_timeout(mut self, limit: Duration) -> Self {
        self.link_timeout = limit;
        self
    }

    /// Probes the job in place of starting a communicator. Every rank calls it and gets the verdict
    /// and the findings; only rank 0's report lists the links.
    pub fn run(&self, launch: &Launch, config: &Config) -> Report {
        let config = Config { failover: None, ..config.clone() };
        let backend =
            config.backend.clone().map_or_else(|| crate::backend::default_for(launch), Ok);
        let name = backend.as_ref().ok().map(|backend| backend.capabilities().name);
        backend
            .and_then(|backend| Job::join(launch.clone(), config.backend(backend), None))
            .and_then(|job| measure::run(&Arc::new(job), self))
            .unwrap_or_else(|error| judge::failure(name, launch.world_size(), &error))
    }

    /// Probes a cluster of threads, and returns rank 0's report.
    pub fn rehearse(&self, cluster: &LocalCluster, config: &Config) -> Report {
        let config = Config { failover: None, ..config.clone() };
        match cluster.run_jobs(&config, |job| measure::run(&Arc::new(job), self)) {
            Ok(mut reports) => reports.swap_remove(0),
            Err(error) => judge::failure(Some("local"), cluster.world_size, &error),
        }
    }
}
