//! The main thread's Python stack, read from outside without pausing the process.

use std::collections::HashMap;

use ms_evidence::log::Frame;
use py_spy::config::LockingStrategy;
use py_spy::{Config, PythonSpy};

/// A read that does not pause the process can be torn.
const TRIES: usize = 3;

#[derive(Default)]
pub(crate) struct Stacks {
    /// Attaching takes a tenth of a second, so it is done once; `None` where it failed.
    spies: HashMap<u32, Option<PythonSpy>>,
    /// Why a process could not be read.
    pub(crate) refusal: Option<String>,
}

impl Stacks {
    /// Outermost first; empty if it cannot be read.
    pub(crate) fn of(&mut self, pid: u32) -> Vec<Frame> {
        let attach = || {
            let config = Config {
                blocking: LockingStrategy::NonBlocking,
                full_filenames: true,
                ..Config::default()
            };
            let spy = PythonSpy::retry_new(pid as py_spy::Pid, &config, TRIES as u64);
            spy.inspect_err(|error| self.refusal = Some(error.root_cause().to_string())).ok()
        };
        let Some(spy) = self.spies.entry(pid).or_insert_with(attach) else { return Vec::new() };
        let threads = (0..TRIES).find_map(|_| spy.get_stack_traces().ok()).unwrap_or_default();
        let is_main = |thread: &&py_spy::StackTrace| thread.os_thread_id == Some(pid.into());
        // Python lists its first thread last.
        let frames = threads
            .iter()
            .find(is_main)
            .or(threads.last())
            .map_or(&[][..], |thread| &thread.frames);
        let frame = |it: &py_spy::Frame| Frame {
            file: it.filename.as_str().into(),
            line: it.line.max(0) as u32,
            function: it.name.as_str().into(),
        };
        frames.iter().rev().map(frame).collect()
    }

    pub(crate) fn keep_only(&mut self, is_rank: impl Fn(u32) -> bool) {
        self.spies.retain(|&pid, spy| spy.is_some() && is_rank(pid));
    }
}
