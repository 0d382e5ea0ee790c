//! From ticks to nanoseconds, by readings of both clocks at a recording's ends.

use std::time::{Instant, SystemTime, UNIX_EPOCH};

use ms_profiler_io::Nanos;

use super::store::Store;

const READINGS: usize = 5;

/// The clocks at one moment.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub(super) ticks: u64,
    pub(super) unix: Nanos,
    steady: Instant,
    /// The ticks that reading the clocks took.
    uncertainty: u64,
}

impl Anchor {
    /// The tightest of a few readings, as the thread may be interrupted in one.
    pub(super) fn now(store: &Store) -> Self {
        let mut best = Self::read(store);
        for _ in 1..READINGS {
            best = std::cmp::min_by_key(best, Self::read(store), |anchor| anchor.uncertainty);
        }
        best
    }

    fn read(store: &Store) -> Self {
        let (ticks, steady, wall) = (store.now(), Instant::now(), SystemTime::now());
        let uncertainty = store.now().wrapping_sub(ticks);
        let unix = wall.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i64;
        Self { ticks, unix: Nanos::new(unix), steady, uncertainty }
    }
}

/// The ends of a recording.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub(super) start: Anchor,
    pub(super) end: Anchor,
}

impl Window {
    /// A span's start and end. A thread that changed cores may have seen the counter step back.
    pub(super) fn times(&self, start: u64, end: u64) -> (Nanos, Nanos) {
        (self.elapsed(start), self.elapsed(end.max(start)))
    }

    /// The time since the start. A reading from before it counts as the start.
    pub(super) fn elapsed(&self, ticks: u64) -> Nanos {
        let since_start = |ticks: u64| u128::from(ticks.saturating_sub(self.start.ticks));
        let nanoseconds = (self.end.steady - self.start.steady).as_nanos();
        Nanos::new((since_start(ticks) * nanoseconds / since_start(self.end.ticks).max(1)) as i64)
    }
}
