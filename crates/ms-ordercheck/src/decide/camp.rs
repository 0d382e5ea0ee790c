//! Ranks that wait in one operation for the same ranks. The graph is built from camps, not
//! ranks, so that half a job waiting for the other half is one edge.

use super::describe::{self, verb};
use super::index::Index;
use crate::model::ranks_phrase;
use crate::report::Anchor;
use crate::{Evidence, Rank};

pub(super) struct Camp {
    /// Where each rank waits, sorted by rank.
    pub(super) waiters: Vec<Anchor>,
    pub(super) cause: Cause,
}

/// Why a camp's operation does not finish. Rank lists are sorted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// These ranks have not reached it.
    Absent(Vec<Rank>),
    /// At least one of these ranks has not reached it; the input does not say which.
    OneOf(Vec<Rank>),
    /// Every readable partner is in it, and these partners left no account.
    Unread(Vec<Rank>),
    /// These partners completed it.
    LeftBehind(Vec<Rank>),
    /// These few partners completed it and later ones too, which nobody else issued.
    Overtaken(Vec<Rank>),
    /// Every partner is in it.
    AllEntered,
    /// A disagreement that has its own finding.
    Explained,
}

impl Camp {
    pub(super) fn at(&self) -> Anchor {
        self.waiters[0]
    }

    pub(super) fn ranks(&self, index: &Index<'_>) -> Vec<Rank> {
        self.waiters.iter().map(|&at| index.rank(at)).collect()
    }

    pub(super) fn awaited(&self) -> &[Rank] {
        match &self.cause {
            Cause::Absent(ranks) | Cause::Unread(ranks) | Cause::Overtaken(ranks) => ranks,
            _ => &[],
        }
    }

    /// "ranks 0-2 are in X" and then `ending`.
    pub(super) fn evidence(&self, index: &Index<'_>, ending: &str) -> Evidence {
        let ranks = self.ranks(index);
        let operation = describe::operation(index, self.at());
        let text = format!(
            "{} {} in {operation}{ending}",
            ranks_phrase(&ranks),
            verb(&ranks, "is", "are")
        );
        describe::evidence_at(index, ranks, text, self.at())
    }

    pub(super) fn waiting(&self, index: &Index<'_>) -> Evidence {
        match self.awaited() {
            [] => self.evidence(index, ""),
            awaited => self.evidence(index, &format!(", waiting for {}", ranks_phrase(awaited))),
        }
    }
}
