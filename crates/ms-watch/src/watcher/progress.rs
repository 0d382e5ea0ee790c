//! Looks for signs of progress: in the recorders, in the output, and in the ranks' stacks.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use ms_evidence::log::{Frame, ThreadState, WaitsIn};

use super::job::Job;
use super::trails::Trails;
use crate::detect::{Motion, Rhythm};
use crate::process::main_thread_state;
use crate::recorder::Reply;

/// A running job spends most of a step in one line, so it takes several looks to see it move.
const LOOKS: u32 = 8;
const LOOK_PAUSE: Duration = Duration::from_millis(13);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sign {
    Nothing,
    /// Some rank works while others wait for it.
    Work,
    Progress,
}

#[derive(Default)]
pub(super) struct Progress {
    /// By recorder and process.
    counters: BTreeMap<(usize, u32), BTreeMap<String, serde_json::Value>>,
    output_bytes: u64,
    /// Begun anew when the recorders or the output show progress, as the stacks then go unread.
    trails: Trails,
}

impl Progress {
    /// The best sign since the last call. Once the job `has_stalled`, being busy is none.
    pub(super) fn look(
        &mut self,
        job: &mut Job,
        replies: &[Vec<Option<Reply>>],
        output_bytes: u64,
        rhythm: &Rhythm,
        has_stalled: bool,
    ) -> Sign {
        let has_counted = self.count(job, replies);
        let has_printed = std::mem::replace(&mut self.output_bytes, output_bytes) != output_bytes;
        let is_waiting =
            replies.iter().flatten().flatten().any(|reply| reply.waits_in != WaitsIn::Nothing);
        if has_counted || job.ranks.is_empty() || (has_printed && !is_waiting) {
            self.trails = Trails::default();
            return Sign::Progress;
        }
        let is_quiet = rhythm.quiet(Instant::now()) > rhythm.threshold() / 4;
        if is_quiet || !self.trails.is_empty() {
            self.trails.look(job);
        }
        if self.counters.is_empty() {
            return self.by_stacks(job, if is_quiet && !has_stalled { LOOKS - 1 } else { 0 });
        }
        let has_moved = self.trails.count(Motion::Spinning) > 0;
        self.trails.forget_moves();
        if is_waiting {
            return if has_printed || has_moved { Sign::Work } else { Sign::Nothing };
        }
        // While no rank waits for another, each may compile, load or evaluate for as long as it takes.
        let is_busy = !has_stalled && job.pids().into_iter().any(|pid| self.trails.is_busy(pid));
        let is_ending = !job.gone.is_empty();
        if has_moved || is_busy || is_ending { Sign::Progress } else { Sign::Nothing }
    }

    /// Returns whether some rank has issued or finished an operation.
    fn count(&mut self, job: &Job, replies: &[Vec<Option<Reply>>]) -> bool {
        let mut has_counted = false;
        for (recorder, replies) in replies.iter().enumerate() {
            for (process, reply) in job.ranks.iter().zip(replies) {
                let Some(Reply { counters, .. }) = reply else { continue };
                let earlier = self.counters.insert((recorder, process.pid), counters.clone());
                has_counted |= earlier.as_ref() != Some(counters);
            }
        }
        has_counted
    }

    /// For a job without a recorder. Its ranks may spin as they wait, so being busy says little.
    fn by_stacks(&mut self, job: &mut Job, more_looks: u32) -> Sign {
        let mut sign = self.sign_of_stacks();
        for _ in 0..more_looks {
            if sign == Sign::Progress {
                break;
            }
            std::thread::sleep(LOOK_PAUSE);
            self.trails.look(job);
            sign = self.sign_of_stacks();
        }
        if sign == Sign::Progress {
            self.trails.forget_moves();
        }
        sign
    }

    fn sign_of_stacks(&mut self) -> Sign {
        let stacks = || self.trails.stacks();
        let is_frozen = |pid| main_thread_state(pid).is_some_and(ThreadState::is_frozen);
        let is_blind = self.output_bytes == 0
            && !self.trails.is_empty()
            && stacks().all(|(pid, stack)| stack.is_empty() && !is_frozen(pid));
        let is_waiting = stacks().any(|(_, stack)| Frame::operation(stack).is_some());
        let is_importing = stacks().any(|(_, stack)| stack.iter().any(is_import));
        let compiling: Vec<u32> =
            stacks().filter(|(_, stack)| stack.iter().any(is_compiler)).map(|it| it.0).collect();
        let is_working = self.trails.count(Motion::Spinning) > 0
            || compiling.into_iter().any(|pid| self.trails.is_busy(pid));
        let most_move = self.trails.most_show(Motion::Spinning);
        if is_blind || is_importing || most_move || (is_working && !is_waiting) {
            Sign::Progress
        } else if is_working {
            Sign::Work
        } else {
            Sign::Nothing
        }
    }
}

fn is_import(frame: &Frame) -> bool {
    frame.file.starts_with("<frozen importlib")
}

/// MindSpore's, which can stay in one line for minutes.
fn is_compiler(frame: &Frame) -> bool {
    frame.file.ends_with("mindspore/common/api.py") && frame.function.ends_with("compile")
}
