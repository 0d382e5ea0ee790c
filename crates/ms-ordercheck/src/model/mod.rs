//! One model of a job for every input format. Readers fill it; `decide` only reads it.

mod rank;
mod signature;
mod tables;
mod testimony;
mod timeline;

use std::path::PathBuf;

pub use rank::Rank;
pub(crate) use rank::{MAX_RANKS, ranges, ranks_phrase, sorted};
pub(crate) use signature::{Family, Peer, Signature, Tensors};
pub(crate) use tables::{Members, SignatureId, SiteId, Tables};
pub(crate) use testimony::{Statement, Testimony};
pub(crate) use timeline::{Counter, GroupView, LogLine, Op, State, Timeline};

/// What the timelines of a job can prove.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// Every operation that the ranks will issue, with no states.
    Prediction,
    /// What the ranks had issued and finished when the job stood still.
    Dump,
    /// As much of that as the ranks printed.
    Log,
}

/// Everything that was read.
#[derive(Debug)]
pub(crate) struct Job {
    pub(crate) basis: Basis,
    /// Sorted by rank, one per rank.
    pub(crate) timelines: Vec<Timeline>,
    /// Indexed by [`SignatureId`].
    pub(crate) signatures: Vec<Signature>,
    /// Call sites such as `train.py:12 in step`, indexed by [`SiteId`].
    pub(crate) sites: Vec<String>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) testimony: Testimony,
}

/// Input that was not read, in whole or in part.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    pub(crate) kind: ProblemKind,
    pub(crate) rank: Option<Rank>,
    pub(crate) path: PathBuf,
    /// Where in the file, and what was expected there. It does not repeat the path.
    pub(crate) cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ProblemKind {
    /// The file ends early; what came before is in the rank's timeline.
    Truncated,
    /// A table lacks the columns that say what its rows are.
    BadHeader,
    /// The file cannot be opened, is damaged, or exceeds a limit.
    Unreadable,
}
