//! Ranks that disagree on the members of a group.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashMapExt};
use petgraph::unionfind::UnionFind;

use super::describe::{self, verb};
use super::groups::{Group, GroupId};
use super::index::Index;
use super::minority;
use crate::model::{ranges, ranks_phrase};
use crate::report::Anchor;
use crate::{Code, Finding, Rank, Severity};

/// Split groups may share a name. Two are rivals when one names a rank that knows only the other.
pub(super) fn mark(groups: &mut [Group<'_>], namesakes: &[GroupId]) {
    let mut known_to: HashMap<Rank, usize> = HashMap::new();
    for (n, &id) in namesakes.iter().enumerate() {
        known_to.extend(groups[id].lanes.iter().map(|lane| (lane.rank, n)));
    }
    let mut rivals = UnionFind::<usize>::new(namesakes.len());
    let mut disputed = vec![false; namesakes.len()];
    for (n, &id) in namesakes.iter().enumerate() {
        let strangers = groups[id].members.iter().filter(|&&rank| groups[id].lane(rank).is_none());
        for &other in strangers.filter_map(|rank| known_to.get(rank)) {
            rivals.union(n, other);
            (disputed[n], disputed[other]) = (true, true);
        }
    }
    for (n, &id) in namesakes.iter().enumerate().filter(|&(n, _)| disputed[n]) {
        groups[id].dispute = Some(namesakes[rivals.find(n)]);
    }
}

pub(super) fn findings(index: &Index<'_>) -> Vec<Finding> {
    let mut rivals: BTreeMap<usize, Vec<GroupId>> = BTreeMap::new();
    for (id, group) in index.groups.iter().enumerate() {
        if let Some(dispute) = group.dispute {
            rivals.entry(dispute).or_default().push(id);
        }
    }
    rivals.values().map(|ids| finding(index, ids)).collect()
}

fn finding(index: &Index<'_>, ids: &[GroupId]) -> Finding {
    let sides: Vec<Vec<Rank>> = ids
        .iter()
        .map(|&id| index.groups[id].lanes.iter().map(|lane| lane.rank).collect())
        .collect();
    let culprits = minority::outside_majority(&sides);
    let evidence = ids.iter().zip(sides).map(|(&id, ranks)| {
        let group = &index.groups[id];
        let lists = verb(&ranks, "lists", "list");
        let text =
            format!("{} {lists} the members {}", ranks_phrase(&ranks), ranges(&group.members));
        let timeline = group.lanes[0].timeline;
        let ops = 0..index.job.timelines[timeline].ops.len();
        let first_use = ops.map(|op| Anchor { timeline, op }).find(|&at| index.group_id(at) == id);
        describe::evidence(index, ranks, text, timeline, first_use)
    });
    let message = format!(
        "{} {} on the members of {}.",
        ranks_phrase(&culprits),
        verb(&culprits, "disagrees with the others", "disagree"),
        describe::group(&index.groups[ids[0]]),
    );
    Finding::new(Code::GroupMismatch, Severity::Error, culprits, message)
        .with_evidence(evidence)
        .with_fix("Create the group with the same ranks, in the same order, on every member.")
}
