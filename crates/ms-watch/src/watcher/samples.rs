//! Where a rank usually stands. One look may catch a rank that polls between two of its sleeps.

use ms_evidence::log::{Frame, ThreadState};

#[derive(Clone, Default)]
pub(super) struct Samples {
    pub(super) states: Vec<ThreadState>,
    pub(super) stacks: Vec<Vec<Frame>>,
}

impl Samples {
    pub(super) fn usual_state(&self) -> Option<ThreadState> {
        // Any read from a disk passes through the kernel, so that counts only if the rank stays there.
        most_common(&self.states, |&state| state != ThreadState::Kernel).copied()
    }

    pub(super) fn usual_stack(&self) -> Vec<Frame> {
        most_common(&self.stacks, |stack| !stack.is_empty()).cloned().unwrap_or_default()
    }
}

/// Of the telling samples, if there are any.
fn most_common<T: PartialEq>(samples: &[T], is_telling: impl Fn(&T) -> bool) -> Option<&T> {
    samples
        .iter()
        .max_by_key(|&one| (is_telling(one), samples.iter().filter(|&it| it == one).count()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passing_state_is_not_the_usual_one() {
        use ThreadState::{Kernel, Running, Sleeping};
        let usual =
            |states: &[_]| Samples { states: states.to_vec(), stacks: vec![] }.usual_state();
        assert_eq!(usual(&[Running, Sleeping, Sleeping, Sleeping, Running]), Some(Sleeping));
        assert_eq!(usual(&[Kernel, Running, Kernel]), Some(Running));
        assert_eq!(usual(&[Kernel, Kernel]), Some(Kernel));
        assert_eq!(usual(&[]), None);
    }
}
