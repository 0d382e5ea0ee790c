//! One rank's operations, as that rank saw them.

use std::path::PathBuf;

use super::{Members, Rank, SignatureId, SiteId};

#[derive(Debug)]
pub(crate) struct Timeline {
    pub(crate) rank: Rank,
    /// `None` for operations that came from memory.
    pub(crate) path: Option<PathBuf>,
    /// Every group that the rank declares or uses.
    pub(crate) groups: Vec<GroupView>,
    /// In the order of issue.
    pub(crate) ops: Vec<Op>,
    pub(crate) counters: Vec<Counter>,
    /// Earlier or completed operations are absent: a wrapped ring, or `onlyActive`.
    pub(crate) lacks_history: bool,
    /// The input is cut off or damaged, so the rank may have issued more.
    pub(crate) lacks_tail: bool,
    /// The producer records no sends or receives.
    pub(crate) hides_p2p: bool,
    /// A send or receive reads as unfinished until the program waits for it, as on gloo.
    pub(crate) lazy_p2p: bool,
}

impl Timeline {
    pub(crate) fn new(rank: Rank, path: Option<PathBuf>) -> Self {
        Self {
            rank,
            path,
            groups: Vec::new(),
            ops: Vec::new(),
            counters: Vec::new(),
            lacks_history: false,
            lacks_tail: false,
            hides_p2p: false,
            lazy_p2p: false,
        }
    }
}

/// A group as one rank describes it.
#[derive(Clone, Debug, Default)]
pub(crate) struct GroupView {
    /// The same on all members.
    pub(crate) name: String,
    /// The user's label, such as `tp`; may be empty.
    pub(crate) description: String,
    /// `None` when the producer does not say. Never empty, and no rank twice.
    pub(crate) members: Option<Members>,
    /// The group of all ranks.
    pub(crate) is_world: bool,
    /// The highest collective number that the rank is known to have issued; 0 for none.
    pub(crate) issued: u32,
    /// The [`Counter::id`] of this group, where an entry links the two.
    pub(crate) counter_id: Option<u32>,
    /// The rank has sent or received on it, so its counter is not a count of collectives.
    pub(crate) carries_p2p: bool,
    /// The text log that the group's operations were read from, and the line that first names it.
    pub(crate) log: Option<LogLine>,
    /// Its operations are only compared: a member without one is not absent.
    pub(crate) is_sparse: bool,
    /// `members` is unknown, and there are more than the ranks seen to use it.
    pub(crate) has_unseen_member: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct LogLine {
    pub(crate) path: PathBuf,
    pub(crate) line: u32,
}

/// A group's progress under a number that only this rank knows; -1 is none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counter {
    pub(crate) id: u32,
    pub(crate) enqueued: i64,
    pub(crate) completed: i64,
}

/// Kept small: a large job has tens of millions.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Op {
    /// Index into [`Timeline::groups`].
    pub(crate) group: u32,
    /// A collective's number in its group, from 1 and strictly rising; 0 for a send or receive.
    pub(crate) seq: u32,
    pub(crate) signature: SignatureId,
    pub(crate) site: SiteId,
    /// The line of a text file, or the `record_id` of a dump.
    pub(crate) position: u32,
    pub(crate) state: State,
    /// A send or receive that runs in one batch with the operation before it.
    pub(crate) joins_previous: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Completed,
    Unfinished,
    /// Predicted, or recorded by a producer that does not tell finished from timed out.
    Issued,
}
