//! Joins the ranks' own descriptions of groups, and finds where they disagree.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use petgraph::unionfind::UnionFind;

use super::describe::{self, verb};
use super::index::Index;
use super::minority;
use crate::model::{GroupView, Job, Members, ranges, ranks_phrase};
use crate::report::Anchor;
use crate::{Code, Finding, Rank, Severity};

pub(super) type GroupId = usize;

pub(super) struct Group<'a> {
    /// The first rank's description of it.
    pub(super) view: &'a GroupView,
    /// In group order where `listed`; otherwise the ranks seen to use it.
    pub(super) members: Members,
    pub(super) sorted: Vec<Rank>,
    /// The member list is the producer's, not inferred.
    pub(super) listed: bool,
    /// The ranks that describe it so, sorted.
    pub(super) lanes: Vec<Lane>,
    /// Some member sent or received on it, so the members' counters differ.
    pub(super) carries_p2p: bool,
    /// Groups with the same value are rival descriptions of one group.
    pub(super) dispute: Option<usize>,
}

/// One rank's collectives on one group.
pub(super) struct Lane {
    pub(super) rank: Rank,
    pub(super) timeline: usize,
    pub(super) view: usize,
    /// Indices into the timeline's operations.
    pub(super) ops: Vec<u32>,
}

impl Lane {
    pub(super) fn anchor(&self, nth: usize) -> Option<Anchor> {
        self.ops.get(nth).map(|&op| Anchor { timeline: self.timeline, op: op as usize })
    }
}

impl<'a> Group<'a> {
    fn new(view: &'a GroupView, members: Members, listed: bool) -> Self {
        let mut sorted = members.to_vec();
        sorted.sort_unstable();
        Self { view, members, sorted, listed, lanes: Vec::new(), carries_p2p: false, dispute: None }
    }

    pub(super) fn lane(&self, rank: Rank) -> Option<&Lane> {
        self.lanes.binary_search_by_key(&rank, |lane| lane.rank).ok().map(|at| &self.lanes[at])
    }

    pub(super) fn contains(&self, rank: Rank) -> bool {
        self.sorted.binary_search(&rank).is_ok()
    }

    /// Groups of one kind, such as all tensor-parallel groups, share this.
    pub(super) fn kind(&self) -> (usize, &'a str) {
        (self.members.len(), &self.view.description)
    }
}

/// The job's groups with empty lanes, and for each timeline the group of each of its views.
pub(super) fn link(job: &Job) -> (Vec<Group<'_>>, Vec<Vec<GroupId>>) {
    let mut groups: Vec<Group<'_>> = Vec::new();
    let mut group_of: Vec<Vec<GroupId>> =
        job.timelines.iter().map(|t| vec![0; t.groups.len()]).collect();
    let views = || {
        let timelines = job.timelines.iter().enumerate();
        timelines.flat_map(|(t, timeline)| {
            timeline.groups.iter().enumerate().map(move |(v, view)| (t, v, view))
        })
    };

    // Readers share equal lists, so the address nearly always spares hashing a long one.
    let mut by_address: HashMap<(&str, *const Rank), GroupId> = HashMap::new();
    let mut by_content: HashMap<(&str, &[Rank]), GroupId> = HashMap::new();
    let mut by_name: HashMap<&str, Vec<GroupId>> = HashMap::new();
    for (t, v, view) in views() {
        let Some(members) = &view.members else { continue };
        group_of[t][v] = *by_address.entry((&view.name, members.as_ptr())).or_insert_with(|| {
            *by_content.entry((&view.name, members)).or_insert_with(|| {
                by_name.entry(&view.name).or_default().push(groups.len());
                groups.push(Group::new(view, Arc::clone(members), true));
                groups.len() - 1
            })
        });
    }

    let named = groups.iter().filter_map(|group| group.sorted.last().copied());
    let read = job.timelines.iter().map(|timeline| timeline.rank);
    let last_rank = named
        .chain(read)
        .chain(job.testimony.last_rank())
        .chain(job.problems.iter().filter_map(|problem| problem.rank))
        .max();
    let mut unlisted: HashMap<&str, GroupId> = HashMap::new();
    for (t, v, view) in views().filter(|(_, _, view)| view.members.is_none()) {
        let rank = job.timelines[t].rank;
        let mut namesakes = by_name.get(view.name.as_str()).into_iter().flatten().copied();
        group_of[t][v] = namesakes.find(|&id| groups[id].contains(rank)).unwrap_or_else(|| {
            *unlisted.entry(&view.name).or_insert_with(|| {
                let world_size =
                    last_rank.filter(|_| view.is_world).map_or(0, |last| last.get() + 1);
                groups.push(Group::new(
                    view,
                    (0..world_size).map(Rank::new).collect(),
                    view.is_world,
                ));
                groups.len() - 1
            })
        });
    }

    for (t, v, view) in views() {
        let (rank, group) = (job.timelines[t].rank, &mut groups[group_of[t][v]]);
        group.carries_p2p |= view.carries_p2p;
        if group.lanes.last().is_none_or(|lane| lane.rank != rank) {
            group.lanes.push(Lane { rank, timeline: t, view: v, ops: Vec::new() });
        }
    }
    for group in groups.iter_mut().filter(|group| !group.listed) {
        group.sorted = group.lanes.iter().map(|lane| lane.rank).collect();
        group.members = group.sorted.as_slice().into();
    }
    for namesakes in by_name.values().filter(|namesakes| namesakes.len() > 1) {
        mark_disputes(&mut groups, namesakes);
    }
    (groups, group_of)
}

/// Split groups may share a name. Two are rivals when one names a rank that knows only the other.
fn mark_disputes(groups: &mut [Group<'_>], namesakes: &[GroupId]) {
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

pub(super) fn disputes(index: &Index<'_>) -> Vec<Finding> {
    let mut rivals: BTreeMap<usize, Vec<GroupId>> = BTreeMap::new();
    for (id, group) in index.groups.iter().enumerate() {
        if let Some(dispute) = group.dispute {
            rivals.entry(dispute).or_default().push(id);
        }
    }
    rivals.values().map(|ids| dispute_finding(index, ids)).collect()
}

fn dispute_finding(index: &Index<'_>, ids: &[GroupId]) -> Finding {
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
