//! What logs say about a job besides its operations.

use std::path::PathBuf;

use super::Rank;

#[derive(Debug, Default)]
pub(crate) struct Testimony {
    /// The job's size, where a line states or implies it.
    pub(crate) world_size: Option<u32>,
    /// Ranks per host, where the launcher or the files show it.
    pub(crate) host_size: Option<u32>,
    /// Ranks whose output is known to be in the input, so that their silence means something. Sorted.
    pub(crate) heard: Vec<Rank>,
    /// Ranks that a time-out names as the one that it waited for. Sorted.
    pub(crate) awaited: Vec<Rank>,
    /// Ranks' own errors, as opposed to errors from waiting. Sorted by rank, one each.
    pub(crate) failures: Vec<(Rank, Statement)>,
    /// Lines that prove that something went wrong.
    pub(crate) alarms: Vec<Statement>,
    /// Devices that the library itself suspects.
    pub(crate) suspects: Vec<Statement>,
    /// A launcher dropped lines that resemble this one.
    pub(crate) folded: Option<Statement>,
    /// Lines about operations whose rank or group could not be told.
    pub(crate) unplaced: Option<Statement>,
    /// A communicator was closed in good order.
    pub(crate) has_ended: bool,
    /// Other runs in the same input, which were not judged.
    pub(crate) other_attempts: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) path: PathBuf,
    pub(crate) line: u32,
    pub(crate) text: String,
}

impl Testimony {
    /// The highest rank that the job is known to have.
    pub(crate) fn last_rank(&self) -> Option<Rank> {
        let by_size = self.world_size.and_then(|size| size.checked_sub(1)).map(Rank::new);
        by_size.max(self.heard.last().copied()).max(self.failures.last().map(|failure| failure.0))
    }

    pub(crate) fn failure(&self, rank: Rank) -> Option<&Statement> {
        let at = self.failures.binary_search_by_key(&rank, |failure| failure.0).ok()?;
        Some(&self.failures[at].1)
    }
}
