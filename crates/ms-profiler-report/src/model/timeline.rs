//! One cycle's events, as they are between reading and reducing.

use super::{Call, Interval, Names};
use crate::Nanos;

#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) on_host: bool,
    pub(crate) runs: Vec<Run>,
    pub(crate) copies: Vec<Work>,
    pub(crate) calls: Vec<Call>,
    /// When the rank computes, where that is known better than from `runs`.
    pub(crate) computing: Option<Vec<Interval>>,
    /// The start of each step's span on the host.
    pub(crate) step_starts: StepStarts,
    pub(crate) names: Names,
}

/// When something ran, and in which step if that is known.
#[derive(Clone, Copy)]
pub(crate) struct Work {
    pub(crate) time: Interval,
    pub(crate) step: Option<u64>,
}

/// One run of a compute kernel or host span.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) time: Interval,
    /// Its duration, less that of the spans inside it.
    pub(crate) own: Nanos,
    pub(crate) op_type: u32,
    pub(crate) core: Option<u32>,
    pub(crate) step: Option<u64>,
}

impl Run {
    pub(crate) fn new(time: Interval, op_type: u32) -> Self {
        Self { time, own: time.length(), op_type, core: None, step: None }
    }
}

/// When steps begin, sorted. What comes before the first belongs to it.
#[derive(Default)]
pub(crate) struct StepStarts(Vec<StepStart>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepStart {
    pub(crate) time: Nanos,
    pub(crate) step: u64,
}

impl FromIterator<StepStart> for StepStarts {
    fn from_iter<I: IntoIterator<Item = StepStart>>(starts: I) -> Self {
        let mut starts = Vec::from_iter(starts);
        starts.sort();
        Self(starts)
    }
}

impl StepStarts {
    pub(crate) fn iter(&self) -> impl Iterator<Item = StepStart> + '_ {
        self.0.iter().copied()
    }

    /// The step that had begun last at a moment.
    pub(crate) fn step_at(&self, time: Nanos) -> Option<u64> {
        self.0.get(self.place(time)).map(|start| start.step)
    }

    /// When the step after that one begins.
    pub(crate) fn next_after(&self, time: Nanos) -> Option<Nanos> {
        self.0.get(self.place(time) + 1).map(|start| start.time)
    }

    fn place(&self, time: Nanos) -> usize {
        self.0.partition_point(|start| start.time <= time).saturating_sub(1)
    }
}

impl Timeline {
    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
            && self.calls.is_empty()
            && self.computing.as_ref().is_none_or(Vec::is_empty)
    }

    pub(crate) fn start(&self) -> Option<Nanos> {
        self.work().map(|work| work.time.start).min()
    }

    /// Whether the profile numbers its steps.
    pub(crate) fn has_steps(&self) -> bool {
        !self.step_starts.0.is_empty() || self.work().any(|work| work.step.is_some())
    }

    /// Moves everything later.
    pub(crate) fn shift(&mut self, by: Nanos) {
        let runs = self.runs.iter_mut().map(|run| &mut run.time);
        let calls = self.calls.iter_mut().map(|call| &mut call.time);
        let copies = self.copies.iter_mut().map(|copy| &mut copy.time);
        for time in runs.chain(calls).chain(copies).chain(self.computing.iter_mut().flatten()) {
            *time = Interval { start: time.start + by, end: time.end + by };
        }
        self.step_starts.0.iter_mut().for_each(|start| start.time += by);
    }

    /// All runs, calls and copies.
    pub(super) fn work(&self) -> impl Iterator<Item = Work> + '_ {
        let runs = self.runs.iter().map(|run| Work { time: run.time, step: run.step });
        let calls = self.calls.iter().map(|call| Work { time: call.time, step: call.step });
        runs.chain(calls).chain(self.copies.iter().copied())
    }
}
