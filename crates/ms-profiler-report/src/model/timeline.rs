//! One cycle's events, as they are between reading and reducing.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Call, Interval};
use crate::Nanos;

#[derive(Default)]
pub(crate) struct Timeline {
    pub(crate) on_host: bool,
    pub(crate) runs: Vec<Run>,
    pub(crate) copies: Vec<(Interval, Option<u64>)>,
    pub(crate) calls: Vec<Call>,
    /// When the rank computes, where that is known better than from `runs`.
    pub(crate) computing: Option<Vec<Interval>>,
    /// The start of each step's span on the host, and the step; sorted.
    pub(crate) step_starts: Vec<(Nanos, u64)>,
    pub(crate) names: Names,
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

/// Texts that are kept once, and numbered.
#[derive(Default)]
pub(crate) struct Names {
    numbers: HashMap<Arc<str>, u32>,
    texts: Vec<Arc<str>>,
}

impl Names {
    pub(crate) fn number(&mut self, text: &str) -> u32 {
        self.numbers.get(text).copied().unwrap_or_else(|| {
            let (text, number) = (Arc::<str>::from(text), self.texts.len() as u32);
            self.texts.push(Arc::clone(&text));
            self.numbers.insert(text, number);
            number
        })
    }

    pub(crate) fn text(&self, number: u32) -> &Arc<str> {
        &self.texts[number as usize]
    }

    pub(crate) fn shared(&mut self, text: &str) -> Arc<str> {
        let number = self.number(text);
        Arc::clone(self.text(number))
    }
}

impl Timeline {
    pub(crate) fn is_empty(&self) -> bool {
        self.runs.is_empty()
            && self.calls.is_empty()
            && self.computing.as_ref().is_none_or(Vec::is_empty)
    }

    pub(crate) fn start(&self) -> Option<Nanos> {
        self.events().map(|(time, _)| time.start).min()
    }

    /// Whether the profile numbers its steps.
    pub(crate) fn has_steps(&self) -> bool {
        !self.step_starts.is_empty() || self.events().any(|(_, step)| step.is_some())
    }

    /// Each event's time, and its step if that is known.
    pub(super) fn events(&self) -> impl Iterator<Item = (Interval, Option<u64>)> + '_ {
        let runs = self.runs.iter().map(|run| (run.time, run.step));
        runs.chain(self.calls.iter().map(|call| (call.time, call.step)))
            .chain(self.copies.iter().copied())
    }
}
