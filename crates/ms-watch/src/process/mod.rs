//! The job's processes, seen from outside.

mod procfs;

mod effort;
mod ranks;
mod stacks;
mod stop;

pub(crate) use effort::Effort;
pub(crate) use procfs::{error_log, ignored_signals, main_thread_state, parent};
pub(crate) use ranks::{RankProcess, launcher_of, ranks_below};
pub(crate) use stacks::Stacks;
pub(crate) use stop::end_all_below;
