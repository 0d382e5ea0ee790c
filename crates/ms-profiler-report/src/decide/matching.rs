//! Finding the calls on different ranks that belong together.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::clocks;
use crate::Nanos;
use crate::model::{Call, Profile, Role};

/// How far apart the ends of a send and its receive may lie on aligned clocks.
const SAME_END: Nanos = Nanos::new(200_000);

/// A rank's place and the place of one of its calls.
pub(super) type Member = (usize, usize);

/// Calls of two or more ranks that waited for each other, in the order of the ranks.
pub(super) struct Meeting(pub(super) Vec<Member>);

pub(super) fn call(ranks: &[Profile], (rank, call): Member) -> &Call {
    &ranks[rank].calls[call]
}

impl Meeting {
    pub(super) fn calls<'a>(
        &'a self,
        ranks: &'a [Profile],
    ) -> impl Iterator<Item = (usize, &'a Call)> {
        self.0.iter().map(|&member| (member.0, call(ranks, member)))
    }

    /// Members finish together, so the shortest call began last. No clocks are compared.
    pub(super) fn last<'a>(&self, ranks: &'a [Profile]) -> (usize, &'a Call) {
        let shortest = self
            .0
            .iter()
            .min_by_key(|&&member| call(ranks, member).time.length())
            .unwrap_or(&self.0[0]);
        (shortest.0, call(ranks, *shortest))
    }

    pub(super) fn is_collective(&self, ranks: &[Profile]) -> bool {
        call(ranks, self.0[0]).role == Role::Collective
    }
}

/// A series of calls that is the same on each of its ranks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Series<'a> {
    /// An operator, and its number if the profile has one.
    Collective(&'a str, Option<u64>),
    /// From one rank to another.
    Messages(usize, usize),
    Exchanges(usize, usize),
}

pub(super) fn meetings(ranks: &[Profile]) -> Vec<Meeting> {
    let all = || {
        (0..ranks.len()).flat_map(|rank| (0..ranks[rank].calls.len()).map(move |call| (rank, call)))
    };
    let mut talkers = HashMap::<&str, BTreeSet<usize>>::default();
    for member in all().filter(|&member| call(ranks, member).role != Role::Collective) {
        talkers.entry(&call(ranks, member).group).or_default().insert(member.0);
    }
    let (mut series, mut loose) = (BTreeMap::<_, Vec<Member>>::new(), Vec::new());
    for member @ (rank, _) in all() {
        let own = call(ranks, member);
        let peer = match own.peer {
            Some(peer) => ranks.binary_search_by_key(&peer, |profile| profile.rank).ok(),
            None => talkers
                .get(&*own.group)
                .filter(|two| two.len() == 2)
                .and_then(|two| two.iter().copied().find(|other| *other != rank)),
        };
        let key = match (own.role, peer) {
            (Role::Collective, _) => Series::Collective(&own.op, own.seq),
            (Role::Send, Some(peer)) => Series::Messages(rank, peer),
            (Role::Receive, Some(peer)) => Series::Messages(peer, rank),
            (Role::Exchange, Some(peer)) => Series::Exchanges(rank.min(peer), rank.max(peer)),
            (_, None) => {
                loose.extend(Some(member).filter(|_| own.peer.is_none()));
                continue;
            }
        };
        series.entry((own.step, &*own.group, key)).or_default().push(member);
    }
    let mut meetings = Vec::new();
    for ((_, _, key), members) in series {
        let found = pair_in_order(ranks, &members);
        if found.is_empty() && !matches!(key, Series::Collective(..)) {
            loose.extend(members);
        }
        meetings.extend(found);
    }
    let offsets = clocks::offsets(ranks, &meetings);
    meetings.extend(pair_loose(ranks, loose, &offsets));
    meetings
}

/// The nth call of each rank. A rank with another count may have lost calls anywhere, so it is left out.
fn pair_in_order(ranks: &[Profile], members: &[Member]) -> Vec<Meeting> {
    let mut by_rank: Vec<Vec<Member>> =
        members.chunk_by(|a, b| a.0 == b.0).map(<[Member]>::to_vec).collect();
    let mut votes = BTreeMap::<usize, usize>::new();
    by_rank.iter().for_each(|calls| *votes.entry(calls.len()).or_default() += 1);
    let Some((count, 2..)) = votes.into_iter().max_by_key(|&(_, votes)| votes) else {
        return Vec::new();
    };
    by_rank.retain(|calls| calls.len() == count);
    by_rank.iter_mut().for_each(|calls| calls.sort_by_key(|&member| call(ranks, member).seq));
    (0..count).map(|nth| Meeting(by_rank.iter().map(|calls| calls[nth]).collect())).collect()
}

/// Sends and receives that name no peer: by ends that coincide, and what is left by its number.
fn pair_loose(
    ranks: &[Profile],
    mut loose: Vec<Member>,
    offsets: &[Option<Nanos>],
) -> Vec<Meeting> {
    let end = |member: Member| call(ranks, member).time.end - offsets[member.0].unwrap_or_default();
    let fit = |a: Member, b: Member| {
        let (one, other) = (call(ranks, a), call(ranks, b));
        a.0 != b.0
            && one.group == other.group
            && (one.role != other.role || one.role == Role::Exchange)
    };
    loose.sort_by_key(|&member| (&call(ranks, member).group, end(member)));
    let mut candidates = Vec::new();
    for (place, &a) in loose.iter().enumerate() {
        let near = loose[place + 1..]
            .iter()
            .take(16)
            .filter(|&&b| fit(a, b) && end(b) - end(a) <= SAME_END);
        candidates.extend(near.map(|&b| (end(b) - end(a), a, b)));
    }
    candidates.sort();

    let numbered = |&member: &Member| {
        (&call(ranks, member).group, call(ranks, member).step, call(ranks, member).seq)
    };
    loose.sort_by_key(numbered);
    for same in loose.chunk_by(|a, b| numbered(a) == numbered(b)) {
        if let &[a, b] = same
            && fit(a, b)
            && call(ranks, a).seq.is_some()
        {
            candidates.push((Nanos::ZERO, a, b));
        }
    }
    let mut paired = HashSet::default();
    let mut is_free = |a, b| !paired.contains(&a) && paired.insert(b) && paired.insert(a);
    candidates
        .into_iter()
        .filter(|&(_, a, b)| is_free(a, b))
        .map(|(_, a, b)| Meeting(vec![a.min(b), a.max(b)]))
        .collect()
}
