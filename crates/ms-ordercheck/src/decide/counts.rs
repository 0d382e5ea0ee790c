//! Ranks that issue fewer or more operations than their partners.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::channels::Channel;
use super::describe::{self, count, verb};
use super::groups::{Group, GroupId, Lane};
use super::index::Index;
use super::minority::{self, sorted};
use crate::model::{State, ranks_phrase};
use crate::report::Anchor;
use crate::{Code, Evidence, Finding, Rank, Severity};

#[derive(Default)]
pub(super) struct Uneven {
    pub(super) findings: Vec<Finding>,
    /// Ranks whose operations on a group no longer line up with the others'.
    pub(super) shifted: HashSet<(GroupId, Rank)>,
}

/// A group's members by how many collectives they issue, fewest first.
struct Tally {
    group: GroupId,
    counts: Vec<usize>,
    sides: Vec<Vec<Rank>>,
}

/// Whether a rank is known to issue more than it should, or fewer.
type Excess = HashMap<Rank, bool>;

/// In a prediction every operation is listed, so unequal counts are a fault wherever they are.
pub(super) fn find(index: &Index<'_>) -> Uneven {
    let mut tallies: Vec<Tally> =
        (0..index.groups.len()).filter_map(|id| Tally::of(index, id)).collect();
    // Clear majorities first: they tell who is at fault in the pairs that tie.
    tallies.sort_by_key(|tally| minority::majority(&tally.sides).is_none());
    let (mut uneven, mut excess) = (Uneven::default(), Excess::default());
    for tally in tallies {
        let usual = tally.usual(&excess);
        let mut new = Vec::new();
        for (side, ranks) in tally.sides.iter().enumerate().filter(|&(side, _)| side != usual) {
            uneven.shifted.extend(ranks.iter().map(|&rank| (tally.group, rank)));
            if ranks.iter().filter(|&&rank| excess.insert(rank, side > usual).is_none()).count() > 0
            {
                new.push(side);
            }
        }
        uneven.findings.extend(new.into_iter().map(|side| tally.finding(index, side, usual)));
    }

    let mut reported = HashSet::default();
    for channel in index.channels.all.iter().filter(|channel| !channel.unchecked) {
        let Some((extra, absent)) = surplus(index, channel) else { continue };
        let is_echo =
            excess.get(&absent) == Some(&false) || excess.get(&index.rank(extra)) == Some(&true);
        if !is_echo && reported.insert(absent) {
            uneven.findings.push(unmatched(index, channel, extra, absent));
        }
    }
    uneven
}

impl Tally {
    fn of(index: &Index<'_>, id: GroupId) -> Option<Self> {
        let group = &index.groups[id];
        let length = |rank| group.lane(rank).map_or(0, |lane| lane.ops.len());
        let (whole, cut): (Vec<Rank>, Vec<Rank>) =
            group.sorted.iter().partition(|&&r| index.read_to_end(r).is_some());
        let most = whole.iter().map(|&rank| length(rank)).max()?;
        let mut by_count: BTreeMap<usize, Vec<Rank>> = BTreeMap::new();
        for rank in whole.into_iter().chain(cut.into_iter().filter(|&rank| length(rank) > most)) {
            by_count.entry(length(rank)).or_default().push(rank);
        }
        let (counts, sides): (Vec<_>, Vec<_>) = by_count.into_iter().unzip();
        (sides.len() > 1 && group.dispute.is_none()).then_some(Self { group: id, counts, sides })
    }

    /// The side with the right count: the majority; in a tie, the longest not known to issue extra.
    fn usual(&self, excess: &Excess) -> usize {
        let plausible =
            |&side: &usize| self.sides[side].iter().any(|rank| excess.get(rank) != Some(&true));
        let longest = (0..self.sides.len()).rev().find(plausible);
        minority::majority(&self.sides).or(longest).unwrap_or(0)
    }

    fn finding(&self, index: &Index<'_>, side: usize, usual: usize) -> Finding {
        let group = &index.groups[self.group];
        let culprits = &self.sides[side];
        let (odd, model) = (group.lane(culprits[0]), group.lane(self.sides[usual][0]));
        let nth = |lane: Option<&Lane>, n| lane?.anchor(n);
        let agree = |n| {
            nth(odd, n)
                .zip(nth(model, n))
                .is_some_and(|(a, b)| index.terms(a).conflict(index.terms(b)).is_none())
        };
        let common = self.counts[side].min(self.counts[usual]);
        let first = (0..common).find(|&n| !agree(n)).unwrap_or(common);
        let gap = self.counts[side].abs_diff(self.counts[usual]);

        let code =
            if first == common && gap > 1 { Code::UnevenSteps } else { Code::SkippedCollective };
        let message = format!(
            "{} {} {} {} than {} on {}, so {}. They part at #{}.",
            ranks_phrase(culprits),
            verb(culprits, "issues", "issue"),
            count(gap, "collective"),
            if side < usual { "fewer" } else { "more" },
            ranks_phrase(&self.sides[usual]),
            describe::group(group),
            if gap == 1 { "one never completes" } else { "some never complete" },
            first + 1,
        );
        let evidence = [(side, odd), (usual, model)].map(|(side, lane)| {
            let ranks = self.sides[side].clone();
            let subject = ranks_phrase(&ranks);
            match nth(lane, first) {
                Some(at) => {
                    let text = format!(
                        "{subject} {} {}",
                        verb(&ranks, "calls", "call"),
                        describe::call(index, at)
                    );
                    describe::evidence_at(index, ranks, text, at)
                }
                None => {
                    let text = format!(
                        "{subject} {} after {} on it",
                        verb(&ranks, "stops", "stop"),
                        count(first, "collective")
                    );
                    let timeline = index.timeline_of(ranks[0]).unwrap_or_default();
                    describe::evidence(
                        index,
                        ranks,
                        text,
                        timeline,
                        first.checked_sub(1).and_then(|n| nth(lane, n)),
                    )
                }
            }
        });
        Finding::new(code, Severity::Error, culprits.clone(), message).with_evidence(evidence).with_fix(
            "Give every rank the same number of steps, and move collectives out of branches that depend on the \
             rank or its data.",
        )
    }
}

/// The first operation beyond the other side's last, and that side, if it was read to its end.
fn surplus(index: &Index<'_>, channel: &Channel) -> Option<(Anchor, Rank)> {
    let send = channel.sends.get(channel.receives.len()).map(|&at| (at, channel.destination));
    let receive = channel.receives.get(channel.sends.len()).map(|&at| (at, channel.source));
    send.or(receive).filter(|&(_, absent)| index.read_to_end(absent).is_some())
}

fn unmatched(index: &Index<'_>, channel: &Channel, extra: Anchor, absent: Rank) -> Finding {
    let rank = index.rank(extra);
    let (has, lacks) =
        if rank == channel.source { ("send", "receive") } else { ("receive", "send") };
    let (short, long) = if rank == channel.source {
        (&channel.receives, &channel.sends)
    } else {
        (&channel.sends, &channel.receives)
    };
    // With different sizes, the first pair that disagrees shows which one was left out.
    let conflict = |&n: &usize| index.terms(short[n]).conflict(index.terms(long[n])).is_some();
    let nth = (0..short.len()).find(conflict).unwrap_or(short.len());
    let message = format!(
        "rank {absent} has no {lacks} for a {has} of rank {rank} on {}: {} against {}.",
        describe::group(&index.groups[channel.group]),
        count(short.len(), lacks),
        count(long.len(), has),
    );
    let text = format!("rank {rank} calls {}", describe::call(index, long[nth]));
    let lacking = format!("rank {absent} has {} for rank {rank}", count(short.len(), lacks));
    let timeline = index.timeline_of(absent).unwrap_or_default();
    Finding::new(Code::UnmatchedP2p, Severity::Error, vec![absent], message)
        .with_evidence([
            describe::evidence_at(index, vec![rank], text, long[nth]),
            describe::evidence(
                index,
                vec![absent],
                lacking,
                timeline,
                short.get(nth).or(short.last()).copied(),
            ),
        ])
        .with_fix(format!(
            "Add the {lacks} on rank {absent}, or correct the peer of the {has} on rank {rank}."
        ))
}

/// For dumps in which nobody waits: operations that completed although a partner never issued them.
pub(super) fn left_over(index: &Index<'_>) -> Vec<Finding> {
    let channels =
        index.channels.all.iter().filter(|channel| channel.numbered && !channel.unchecked);
    let unreceived = channels.filter_map(|channel| {
        let (extra, absent) = surplus(index, channel)?;
        // A small send completes into a buffer. A receive cannot complete without its send.
        Some(match index.rank(extra) == channel.source {
            true => unmatched(index, channel, extra, absent),
            false => out_of_step(vec![absent], completed(index, extra)),
        })
    });
    let mut reported = HashSet::default();
    let findings =
        index.groups.iter().filter_map(|group| completed_alone(index, group)).chain(unreceived);
    findings.filter(|finding| reported.insert(finding.ranks.clone())).collect()
}

fn completed_alone(index: &Index<'_>, group: &Group<'_>) -> Option<Finding> {
    let issued = |rank| index.issued_in_all(group, rank);
    let least = group.sorted.iter().filter_map(|&rank| issued(rank)).min()?;
    let behind = sorted(group.sorted.iter().copied().filter(|&rank| issued(rank) == Some(least)));
    let beyond = |lane: &Lane| {
        index
            .entry(lane, least.checked_add(1)?)
            .filter(|&at| index.op(at).state == State::Completed)
    };
    let at = group.lanes.iter().find_map(beyond)?;
    if !index.signature(at).family.is_rooted() {
        return Some(out_of_step(behind, completed(index, at)));
    }
    let message = format!(
        "{} never issued {}. It can complete without every member, but the next collective will not.",
        ranks_phrase(&behind),
        describe::operation(index, at),
    );
    let finding = Finding::new(Code::RankNotArrived, Severity::Error, behind, message);
    Some(finding.with_evidence([completed(index, at)]).with_fix(super::roots::LOOK_AT_THE_RANK))
}

fn completed(index: &Index<'_>, at: Anchor) -> Evidence {
    let text = format!("rank {} completed {}", index.rank(at), describe::operation(index, at));
    describe::evidence_at(index, vec![index.rank(at)], text, at)
}

fn out_of_step(behind: Vec<Rank>, evidence: Evidence) -> Finding {
    let message = format!(
        "the dump of {} lacks an operation that could not have completed without it, so it is older than the others.",
        ranks_phrase(&behind)
    );
    Finding::new(Code::DumpsOutOfStep, Severity::Warning, behind, message)
        .with_evidence([evidence])
        .with_fix(
            "Remove the dumps of earlier runs, and dump all ranks while the job stands still.",
        )
}
