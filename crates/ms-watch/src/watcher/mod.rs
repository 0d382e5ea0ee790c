//! The watching itself: `job` knows the ranks, `progress` sees them get on, `stall` and `slow` look
//! for their trouble, `verdicts` tells people, and `run` ticks them all.

mod job;
mod samples;
mod trails;
mod verdicts;

mod progress;
mod slow;
mod stall;

mod run;

pub(crate) use job::{Job, copy_logs};
pub(crate) use run::{Shared, run};
pub(crate) use trails::Trails;
pub(crate) use verdicts::Verdicts;
