//! What reading one file gives: what was understood, and why the reader stopped early.

use std::io;
use std::path::PathBuf;

use crate::model::{Problem, ProblemKind, Rank, Timeline};

#[derive(Debug)]
pub(super) struct Outcome {
    pub(super) timeline: Option<Timeline>,
    pub(super) fault: Option<Fault>,
}

impl Outcome {
    /// Keeps the timeline of a faulty file only if it says something.
    pub(super) fn new(mut timeline: Timeline, fault: Option<Fault>) -> Self {
        timeline.lacks_tail = fault.is_some();
        timeline.ops.shrink_to_fit();
        let is_usable = fault.is_none() || !timeline.ops.is_empty() || !timeline.groups.is_empty();
        Self { timeline: is_usable.then_some(timeline), fault }
    }

    pub(super) fn nothing(fault: Fault) -> Self {
        Self { timeline: None, fault: Some(fault) }
    }
}

/// A [`Problem`] before it is tied to its file.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) kind: ProblemKind,
    pub(super) cause: String,
}

impl Fault {
    pub(super) fn truncated(cause: impl Into<String>) -> Self {
        Self { kind: ProblemKind::Truncated, cause: cause.into() }
    }

    pub(super) fn bad_header(cause: impl Into<String>) -> Self {
        Self { kind: ProblemKind::BadHeader, cause: cause.into() }
    }

    pub(super) fn unreadable(cause: impl Into<String>) -> Self {
        Self { kind: ProblemKind::Unreadable, cause: cause.into() }
    }

    pub(super) fn in_file(self, path: PathBuf, rank: Option<Rank>) -> Problem {
        Problem { kind: self.kind, rank, path, cause: self.cause }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                Self::truncated("the compressed or encoded data ends early")
            }
            _ => Self::unreadable(error.to_string()),
        }
    }
}

/// Text from the input, quoted and short enough for a message.
pub(super) fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 40;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
