//! How the ranks' clocks differ, from calls that end together.

use std::collections::BTreeMap;

use super::matching::{Meeting, call};
use crate::Nanos;
use crate::model::Profile;

/// How far each rank's clock is ahead of the lowest rank's that it is connected with.
pub(super) fn offsets(ranks: &[Profile], meetings: &[Meeting]) -> Vec<Option<Nanos>> {
    // Collectives sort first: a buffered send can end long before its receive.
    let mut differences = BTreeMap::<_, Vec<Nanos>>::new();
    for meeting in meetings {
        let (first, first_end) = (meeting.0[0].0, call(ranks, meeting.0[0]).time.end);
        // An old communication file has no start times.
        let timed = meeting
            .calls(ranks)
            .all(|(_, own)| own.inside.is_none() || own.time.start != Nanos::ZERO);
        for (rank, own) in meeting.calls(ranks).skip(1).filter(|_| timed) {
            differences
                .entry((!meeting.is_collective(ranks), first, rank))
                .or_default()
                .push(own.time.end - first_end);
        }
    }
    // Each rank points towards the lowest of its cluster, with its offset from the rank it points to.
    let mut towards: Vec<Option<(usize, Nanos)>> = vec![None; ranks.len()];
    let mut connected = vec![false; ranks.len()];
    for ((_, low, high), mut samples) in differences {
        let middle = samples.len() / 2;
        let ahead = *samples.select_nth_unstable(middle).1;
        let ((low_root, low_offset), (high_root, high_offset)) =
            (root(&towards, low), root(&towards, high));
        let between_roots = low_offset + ahead - high_offset;
        if low_root < high_root {
            towards[high_root] = Some((low_root, between_roots));
        } else if high_root < low_root {
            towards[low_root] = Some((high_root, Nanos::ZERO - between_roots));
        }
        (connected[low], connected[high]) = (true, true);
    }
    (0..ranks.len()).map(|rank| connected[rank].then(|| root(&towards, rank).1)).collect()
}

fn root(towards: &[Option<(usize, Nanos)>], mut rank: usize) -> (usize, Nanos) {
    let mut offset = Nanos::ZERO;
    while let Some((next, ahead)) = towards[rank] {
        (rank, offset) = (next, offset + ahead);
    }
    (rank, offset)
}
