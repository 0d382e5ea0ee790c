//! Reads from dumps where each rank waits (`front`), and why that operation does not finish
//! (`collective`, `transfer`).

mod collective;
mod front;
mod transfer;

use std::collections::BTreeMap;
use std::ops::Range;

use super::camp::Camp;
use super::groups::GroupId;
use super::index::Index;
use super::mismatch::Splits;
use crate::Rank;
use crate::model::State;
use crate::report::Anchor;

/// How far a partner has got with an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Completed,
    Entered,
    /// Issued, but behind an earlier operation that the partner waits in.
    Queued,
    Absent,
    Unread,
}

struct Standstill<'i, 'a> {
    index: &'i Index<'a>,
    splits: &'i Splits,
    /// Per timeline, the operation or batch that it waits in.
    fronts: Vec<Option<Range<usize>>>,
}

pub(super) fn camps(index: &Index<'_>, splits: &Splits) -> Vec<Camp> {
    let standstill = Standstill { index, splits, fronts: front::of_each_timeline(index) };

    let mut camps = Vec::new();
    // By group, number, and side in a disagreement.
    let mut collectives: BTreeMap<(GroupId, u32, Option<usize>), Vec<Anchor>> = BTreeMap::new();
    for (timeline, front) in standstill.fronts.iter().enumerate() {
        let Some(front) = front else { continue };
        let at = Anchor { timeline, op: front.start };
        match (index.group_id(at), index.op(at).seq) {
            (_, 0) => camps.push(standstill.batch_camp(timeline, front.clone())),
            (group, seq) => collectives
                .entry((group, seq, splits.side(group, index.rank(at))))
                .or_default()
                .push(at),
        }
    }
    camps.extend(
        collectives
            .into_values()
            .map(|waiters| Camp { cause: standstill.collective_cause(&waiters), waiters }),
    );
    camps
}

impl Standstill<'_, '_> {
    fn standing_of(&self, entry: Anchor) -> Standing {
        match (self.index.op(entry).state, &self.fronts[entry.timeline]) {
            (State::Completed, _) => Standing::Completed,
            // A launch that was logged proves nothing about a process that then failed.
            (State::Issued, None)
                if self.index.job.testimony.failure(self.index.rank(entry)).is_some() =>
            {
                Standing::Absent
            }
            (_, Some(front)) if front.end <= entry.op => Standing::Queued,
            _ => Standing::Entered,
        }
    }

    /// For a partner whose dump does not have the operation.
    fn standing_without_entry(&self, rank: Rank) -> Standing {
        match self.index.timeline_of(rank) {
            Some(t) if !self.index.job.timelines[t].lacks_tail => Standing::Absent,
            Some(t) if self.fronts[t].is_some() => Standing::Queued,
            _ => Standing::Unread,
        }
    }
}
