//! Reads from dumps where each rank waits, and why that operation does not finish.

use std::collections::BTreeMap;
use std::ops::Range;

use super::camp::{Camp, Cause};
use super::groups::{Group, GroupId};
use super::index::Index;
use super::minority::sorted;
use super::mismatch::Splits;
use crate::Rank;
use crate::model::{Basis, Peer, State, Timeline};
use crate::report::Anchor;

/// A counter this high cannot match another group's by chance.
const DISTINCTIVE_COUNT: i64 = 1000;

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
    let issued_by_all: Vec<u32> =
        index.groups.iter().map(|group| issued_by_all(index, group)).collect();
    let fronts = (0..index.job.timelines.len())
        .map(|timeline| front(index, timeline, &issued_by_all))
        .collect();
    let standstill = Standstill { index, splits, fronts };

    let mut camps = Vec::new();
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

/// The highest collective number that no member is known to lack.
fn issued_by_all(index: &Index<'_>, group: &Group<'_>) -> u32 {
    let issued = group
        .sorted
        .iter()
        .filter(|_| !group.view.is_sparse)
        .filter_map(|&rank| index.issued_in_all(group, rank));
    issued.min().unwrap_or(u32::MAX)
}

/// The oldest unfinished operation, with the rest of its batch.
fn front(index: &Index<'_>, timeline: usize, issued_by_all: &[u32]) -> Option<Range<usize>> {
    let owner = &index.job.timelines[timeline];
    let mut never_awaited = None;
    let waits_in = |&op: &usize| {
        let (at, entry) = (Anchor { timeline, op }, &owner.ops[op]);
        let paired = || index.channels.partner(index, at).is_some();
        match entry.state {
            State::Completed => {
                never_awaited = None;
                false
            }
            // Such an entry looks finished even after a time-out; only an absent partner tells.
            State::Issued if entry.seq > 0 => entry.seq > issued_by_all[index.group_id(at)],
            State::Issued => {
                let numbered = index.channels.of(index, at).is_some_and(|channel| channel.numbered)
                    && !index.group(at).view.is_sparse;
                numbered
                    && !paired()
                    && index.peer(at).is_some_and(|peer| index.read_to_end(peer).is_some())
            }
            // Once both sides are posted the data moves, whether or not the program has asked yet.
            State::Unfinished if entry.seq == 0 && owner.lazy_p2p && paired() => {
                never_awaited.get_or_insert(op);
                false
            }
            State::Unfinished => true,
        }
    };
    let start = (0..owner.ops.len()).find(waits_in).or(never_awaited)?;
    Some(
        start..start + 1 + owner.ops[start + 1..].iter().take_while(|op| op.joins_previous).count(),
    )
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

    fn collective_standing(&self, at: Anchor, rank: Rank) -> Standing {
        let (index, seq) = (self.index, self.index.op(at).seq);
        let lane = index.group(at).lane(rank);
        if let Some(entry) = lane.and_then(|lane| index.entry(lane, seq)) {
            return self.standing_of(entry);
        }
        let dropped_after_completing = match lane.map_or(0, |lane| index.issued(lane)) {
            0 => index
                .timeline_of(rank)
                .is_some_and(|t| counter_passed(index, at, &index.job.timelines[t])),
            issued => issued >= seq,
        };
        if dropped_after_completing {
            Standing::Completed
        } else {
            self.standing_without_entry(rank)
        }
    }

    fn collective_cause(&self, waiters: &[Anchor]) -> Cause {
        let (index, at) = (self.index, waiters[0]);
        let (id, group) = (index.group_id(at), index.group(at));
        if group.dispute.is_some() {
            return Cause::Explained;
        }
        let own_side = self.splits.side(id, index.rank(at));
        let opposes = |rank| {
            own_side.zip(self.splits.side(id, rank)).is_some_and(|(own, other)| own != other)
        };
        let standings: Vec<(Rank, Standing)> =
            group.sorted.iter().map(|&rank| (rank, self.collective_standing(at, rank))).collect();
        let with = |wanted: Standing| -> Vec<Rank> {
            standings
                .iter()
                .filter(|&&(rank, standing)| standing == wanted && !opposes(rank))
                .map(|s| s.0)
                .collect()
        };
        let [absent, queued, completed, unread] =
            [Standing::Absent, Standing::Queued, Standing::Completed, Standing::Unread].map(with);

        // Absent ranks come first: on gloo, what is merely queued runs as soon as they arrive.
        if !absent.is_empty() {
            return Cause::Absent(absent);
        }
        if self.splits.disagrees(at) || group.sorted.iter().any(|&rank| opposes(rank)) {
            return Cause::Explained;
        }
        // An operation without a root completes on one member only after all have entered it.
        let all_entered = !completed.is_empty() && !index.signature(at).family.is_rooted();
        if !all_entered {
            if !queued.is_empty() {
                return Cause::Absent(queued);
            }
            if !unread.is_empty() {
                return Cause::Unread(unread);
            }
        }
        if !completed.is_empty() {
            // A member that died halfway has served some partners only, and leaves no dump.
            let died_in_it =
                index.job.basis != Basis::Log && (1..=waiters.len()).contains(&unread.len());
            return match self.after_completion(waiters, completed) {
                Cause::LeftBehind(_) if died_in_it => Cause::Unread(unread),
                cause => cause,
            };
        }
        let size_is_known = index.job.basis != Basis::Log
            || group.view.members.is_some()
            || (index.job.testimony.world_size.is_some() && !group.view.has_unseen_member);
        match self.possible_members(at) {
            candidates if candidates.is_empty() && size_is_known => Cause::AllEntered,
            candidates => Cause::OneOf(candidates),
        }
    }

    /// A few ranks that complete what most never issued are on another sequence, not ahead.
    fn after_completion(&self, waiters: &[Anchor], completed: Vec<Rank>) -> Cause {
        let (index, group) = (self.index, self.index.group(waiters[0]));
        let issued = |rank| group.lane(rank).map_or(0, |lane| index.issued(lane));
        let next =
            waiters.iter().map(|&at| issued(index.rank(at))).max().unwrap_or(0).saturating_add(1);
        let completed_next =
            |&rank: &Rank| match group.lane(rank).and_then(|lane| index.entry(lane, next)) {
                Some(entry) => index.op(entry).state == State::Completed,
                None => issued(rank) > next,
            };
        // A log does not show what the few completed, so there they are the side that differs.
        let is_log = index.job.basis == Basis::Log;
        let (are_fewer, went_on) =
            (completed.len() < waiters.len(), completed.iter().all(completed_next));
        if (are_fewer && (went_on || is_log))
            || (is_log && went_on && completed.len() == waiters.len())
        {
            Cause::Overtaken(completed)
        } else {
            Cause::LeftBehind(completed)
        }
    }

    /// Ranks that may belong to a group whose members were inferred from who used it.
    fn possible_members(&self, at: Anchor) -> Vec<Rank> {
        let (index, group) = (self.index, self.index.group(at));
        if group.listed {
            return Vec::new();
        }
        // After an earlier collective, every member with a whole dump has shown itself.
        let could_hide =
            |rank| index.op(at).seq <= 1 || index.read_to_end(rank).is_none_or(|t| t.lacks_history);
        index
            .all_ranks
            .iter()
            .copied()
            .filter(|&rank| !group.contains(rank) && could_hide(rank))
            .collect()
    }

    /// The camp of one rank in a send, a receive or a batch of them.
    fn batch_camp(&self, timeline: usize, batch: Range<usize>) -> Camp {
        let index = self.index;
        let ops: Vec<Anchor> = batch.map(|op| Anchor { timeline, op }).collect();
        let camp = |at, cause| Camp { waiters: vec![at], cause };
        if let Some(&at) =
            ops.iter().find(|&&at| self.splits.disagrees(at) || index.group(at).dispute.is_some())
        {
            return camp(at, Cause::Explained);
        }
        let partners: Vec<(Anchor, Rank, Standing)> = ops
            .iter()
            .filter_map(|&at| match index.channels.partner(index, at) {
                Some(partner) => Some((at, index.rank(partner), self.standing_of(partner))),
                None => {
                    let peer = index.peer(at).filter(|&peer| peer != index.rank(at))?;
                    Some((at, peer, self.standing_without_entry(peer)))
                }
            })
            .collect();
        let with = |wanted: Standing| {
            let matching = || partners.iter().filter(|partner| partner.2 == wanted);
            Some((matching().next()?.0, sorted(matching().map(|partner| partner.1))))
        };
        if let Some((at, absent)) = with(Standing::Absent) {
            // A batch stays unfinished as a whole, so a peer that lacks its part may be done with it.
            let unsure = absent.len() > 1
                && index.channels.of(index, at).is_some_and(|channel| !channel.numbered);
            return camp(at, if unsure { Cause::OneOf(absent) } else { Cause::Absent(absent) });
        }
        let peerless = |&&at: &&Anchor| {
            index.peer(at).is_none() && index.channels.partner(index, at).is_none()
        };
        if let Some((at, queued)) = with(Standing::Queued) {
            camp(at, Cause::Absent(queued))
        } else if let Some(&at) = ops.iter().find(peerless) {
            camp(at, Cause::OneOf(self.possible_peers(at)))
        } else if let Some((at, unread)) = with(Standing::Unread) {
            camp(at, Cause::Unread(unread))
        } else if let (Some((at, completed)), None) =
            (with(Standing::Completed), with(Standing::Entered))
        {
            camp(at, Cause::LeftBehind(completed))
        } else {
            camp(ops[0], Cause::AllEntered)
        }
    }

    /// Of the ranks that a receive from any source may wait for, those that sent it least.
    fn possible_peers(&self, at: Anchor) -> Vec<Rank> {
        let (index, group, rank) = (self.index, self.index.group(at), self.index.rank(at));
        let members = if group.listed { &group.sorted } else { &index.all_ranks };
        let others: Vec<Rank> = members.iter().copied().filter(|&member| member != rank).collect();
        if index.signature(at).peer != Some(Peer::Any) {
            return others;
        }
        let id = index.group_id(at);
        let since_collective = |from| {
            let Some(timeline) = index.timeline_of(from) else { return 0 };
            let ops =
                (0..index.job.timelines[timeline].ops.len()).map(|op| Anchor { timeline, op });
            let seq = group.lane(rank).map_or(0, |lane| index.issued(lane));
            let recent = ops.rev().take_while(|&at| {
                index.group_id(at) != id || !(1..=seq).contains(&index.op(at).seq)
            });
            recent
                .filter(|&at| index.group_id(at) == id && index.peer(at) == Some(rank))
                .filter(|&at| index.is_send(at))
                .count()
        };
        let sent: Vec<usize> = others.iter().map(|&from| since_collective(from)).collect();
        let least = sent.iter().copied().min().unwrap_or(0);
        others
            .into_iter()
            .zip(sent)
            .filter(|&(_, sent)| sent == least)
            .map(|(from, _)| from)
            .collect()
    }
}

/// Whether `partner`, which has no entry on the group, completed the operation `at`.
///
/// Only entries tie a counter to a group. So look for one that stands between what the waiter
/// has completed and what it has issued.
fn counter_passed(index: &Index<'_>, at: Anchor, partner: &Timeline) -> bool {
    let waiter = index.timeline(at);
    let view = &waiter.groups[index.op(at).group as usize];
    let Some(own) = waiter.counters.iter().find(|counter| Some(counter.id) == view.counter_id)
    else {
        return false;
    };
    // Ids count a process's groups in the order of creation, which their names follow.
    let made_before = |timeline: &Timeline| {
        timeline
            .groups
            .iter()
            .filter(|other| (other.name.len(), &other.name) < (view.name.len(), &view.name))
            .count()
    };
    let same_place = made_before(waiter) == made_before(partner);
    let untied = |id| partner.groups.iter().all(|view| view.counter_id != Some(id));
    partner.lacks_history
        && !index.group(at).carries_p2p
        && partner.counters.iter().any(|theirs| {
            ((theirs.id == own.id && same_place) || own.completed >= DISTINCTIVE_COUNT)
                && theirs.completed > own.completed
                && theirs.completed <= own.enqueued
                && untied(theirs.id)
        })
}
