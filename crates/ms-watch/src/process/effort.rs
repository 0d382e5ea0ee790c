//! Whether a main thread is busy. It is measured over time, as one that polls runs now and then.

use std::time::{Duration, Instant};

use ms_evidence::log::ThreadState;

use super::procfs::{main_thread_bytes, main_thread_state, main_thread_time};

const WINDOW: Duration = Duration::from_millis(500);
/// Both lie well above what a loop that polls takes.
const BUSY_SHARE: f64 = 0.15;
const BUSY_BYTES_PER_SECOND: f64 = 500_000.0;

pub(crate) struct Effort {
    pid: u32,
    since: Instant,
    time: Duration,
    bytes: u64,
    was_busy: bool,
}

impl Effort {
    pub(crate) fn of(pid: u32) -> Self {
        Self {
            pid,
            since: Instant::now(),
            time: main_thread_time(pid),
            bytes: main_thread_bytes(pid),
            was_busy: main_thread_state(pid) == Some(ThreadState::Running),
        }
    }

    /// Whether it computed, read or wrote through the last window.
    pub(crate) fn is_busy(&mut self) -> bool {
        if self.since.elapsed() >= WINDOW {
            let now = Self::of(self.pid);
            let seconds = (now.since - self.since).as_secs_f64();
            let computed = now.time.saturating_sub(self.time).as_secs_f64() > BUSY_SHARE * seconds;
            let bytes = now.bytes.saturating_sub(self.bytes) as f64;
            *self = Self { was_busy: computed || bytes > BUSY_BYTES_PER_SECOND * seconds, ..now };
        }
        self.was_busy
    }
}
