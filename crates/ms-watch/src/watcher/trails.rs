//! Follows all ranks of this host by their stacks.

use std::collections::BTreeMap;

use ms_evidence::log::Frame;

use super::job::Job;
use crate::detect::{Motion, Trail};
use crate::process::{Effort, main_thread_state};

/// Each by its process.
#[derive(Default)]
pub(crate) struct Trails {
    trails: BTreeMap<u32, Trail>,
    efforts: BTreeMap<u32, Effort>,
}

impl Trails {
    pub(crate) fn look(&mut self, job: &mut Job) {
        let pids = job.pids();
        self.trails.retain(|pid, _| pids.contains(pid));
        for pid in pids {
            let Some(state) = main_thread_state(pid) else { continue };
            let is_busy = self.is_busy(pid);
            self.trails.entry(pid).or_default().follow(job.stacks.of(pid), state, is_busy);
        }
    }

    pub(super) fn is_busy(&mut self, pid: u32) -> bool {
        self.efforts.entry(pid).or_insert_with(|| Effort::of(pid)).is_busy()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.trails.is_empty()
    }

    /// Each rank's process, and its last stack.
    pub(super) fn stacks(&self) -> impl Iterator<Item = (u32, &[Frame])> {
        self.trails.iter().map(|(&pid, trail)| (pid, trail.last()))
    }

    pub(super) fn count(&self, least: Motion) -> usize {
        self.trails.values().filter(|trail| trail.motion >= least).count()
    }

    /// The rank that holds the others up may well be busy, so one is not enough.
    pub(crate) fn most_show(&self, least: Motion) -> bool {
        2 * self.count(least) > self.trails.len()
    }

    /// From now on, only new moves count.
    pub(super) fn forget_moves(&mut self) {
        self.trails.values_mut().for_each(|trail| trail.motion = Motion::Still);
    }
}
