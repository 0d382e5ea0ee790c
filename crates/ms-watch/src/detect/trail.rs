//! Whether a rank gets on, from its stacks. A rank that polls changes its stack too, and a stack
//! that is read while its process runs can be torn, so a change alone is no move.

use ms_evidence::log::{Frame, ThreadState};
use ms_evidence::operations::Family;

/// A step passes through these, and a loop that polls does not.
const TRAINING_CODE: [&str; 8] = [
    "torch/nn/",
    "torch/autograd/",
    "torch/optim/",
    "torch/distributed/fsdp/",
    "mindspore/nn/",
    "mindspore/ops/",
    "mindspore/mint/",
    "mindspore/common/",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Motion {
    #[default]
    Still,
    /// It is busy in a few lines, which may be work or a wait.
    Spinning,
    Onward,
}

#[derive(Default)]
pub(crate) struct Trail {
    last: Vec<Frame>,
    /// Where it was last found twice in a row, and off the processor.
    rest: Vec<Frame>,
    /// The most that it has been seen to do.
    pub(crate) motion: Motion,
}

impl Trail {
    pub(crate) fn last(&self) -> &[Frame] {
        &self.last
    }

    pub(crate) fn follow(&mut self, stack: Vec<Frame>, state: ThreadState, is_busy: bool) {
        if stack.is_empty() {
            return;
        }
        if stack != self.last {
            self.motion = self.motion.max(passing(&self.last, &stack, is_busy));
            self.last = stack;
        } else if state != ThreadState::Running {
            let has_left = Frame::fork(&self.rest, &stack).is_some();
            if has_left && !Frame::share_a_short_loop(&self.rest, &stack) {
                self.motion = Motion::Onward;
            }
            self.rest = stack;
        }
    }
}

/// What two looks say, either of which may have caught the rank in passing.
fn passing(from: &[Frame], to: &[Frame], is_busy: bool) -> Motion {
    // A torn stack lacks its outer frames.
    let fork = Frame::fork(from, to).filter(|_| from[0].is_in_function_of(&to[0]));
    let Some(branches) = fork else { return Motion::Still };
    match is_busy {
        _ if branches.into_iter().any(trains) => Motion::Onward,
        false => Motion::Still,
        true if Frame::share_a_short_loop(from, to) => Motion::Spinning,
        true => Motion::Onward,
    }
}

fn trains(frames: &[Frame]) -> bool {
    frames.iter().any(|frame| TRAINING_CODE.iter().any(|folder| frame.file.contains(folder)))
        || Frame::operation(frames).is_some_and(|name| Family::of(name) != Family::Other)
}

#[cfg(test)]
mod tests {
    use ThreadState::{Running, Sleeping};

    use super::*;

    /// Each stack is like `train:5 file#function:9`.
    fn motion(stacks: &[&str], state: ThreadState, is_busy: bool) -> Motion {
        let frame = |text: &str| {
            let (name, line) = text.split_once(':').unwrap();
            let (file, function) = name.split_once('#').unwrap_or((name, name));
            Frame { file: file.into(), line: line.parse().unwrap(), function: function.into() }
        };
        let mut trail = Trail::default();
        for stack in stacks {
            trail.follow(stack.split_whitespace().map(frame).collect(), state, is_busy);
        }
        trail.motion
    }

    const ASLEEP: &str = "main:1 torch/nn/module:9 wait:12";

    #[test]
    fn a_rank_that_polls_is_still_wherever_it_is_caught() {
        for caught in [
            "",
            "main:1 torch/nn/module:9 wait:12 exists:3",
            "main:1 torch/nn/module:9 wait:10 exists:3",
            "main:1 torch/nn/module:9 wait:90 log:3",
            "torn:10 exists:3",
        ] {
            let stacks = [ASLEEP, ASLEEP, caught, ASLEEP, ASLEEP];
            assert_eq!(motion(&stacks, Sleeping, false), Motion::Still, "{caught}");
        }
    }

    #[test]
    fn a_poll_s_check_may_be_slow_or_lose_the_processor() {
        let check = "main:1 torch/nn/module:9 wait:10 request:3";
        assert_eq!(motion(&[ASLEEP, ASLEEP, check, check], Sleeping, false), Motion::Still);
        let far = "main:1 torch/nn/module:9 wait:90";
        assert_eq!(motion(&[ASLEEP, ASLEEP, far, far], Running, false), Motion::Still);
        assert_eq!(motion(&[ASLEEP, ASLEEP, far, far], Sleeping, false), Motion::Onward);
    }

    #[test]
    fn one_look_at_a_step_is_enough() {
        let after = |caught| motion(&["train:5", "train:5", caught], Sleeping, false);
        assert_eq!(after("train:6 torch/optim/sgd:9"), Motion::Onward);
        assert_eq!(after("train:6 distributed_c10d.py#all_reduce:9"), Motion::Onward);
        assert_eq!(after("train:6 distributed_c10d.py#get_rank:9"), Motion::Still);
    }

    #[test]
    fn a_busy_rank_gets_on_unless_it_keeps_to_a_few_lines() {
        let busy = |other| motion(&["main:1 f:5", other], Running, true);
        assert_eq!(busy("main:1 f:5 g:1"), Motion::Still);
        assert_eq!(busy("torn:4 g:1"), Motion::Still);
        assert_eq!(busy("main:1 f:4 g:1"), Motion::Spinning);
        assert_eq!(busy("main:1 f:50"), Motion::Onward);
        assert_eq!(busy("main:2 g:5"), Motion::Onward);
    }
}
