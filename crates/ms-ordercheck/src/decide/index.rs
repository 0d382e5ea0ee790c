//! The job arranged for look-up: who takes part in what, and in which place.

use rayon::prelude::*;

use super::channels::Channels;
use super::groups::{self, Group, GroupId, Lane};
use super::terms::Terms;
use crate::Rank;
use crate::model::{Basis, Family, Job, Op, Peer, Signature, Timeline, sorted};
use crate::report::Anchor;

pub(super) struct Index<'a> {
    pub(super) job: &'a Job,
    pub(super) groups: Vec<Group<'a>>,
    /// For each timeline, the group of each of its views.
    pub(super) group_of: Vec<Vec<GroupId>>,
    pub(super) channels: Channels,
    /// Every rank that the input has or names, sorted.
    pub(super) all_ranks: Vec<Rank>,
    /// For each signature, what partners must agree on.
    terms: Vec<Terms<'a>>,
}

impl<'a> Index<'a> {
    pub(super) fn new(job: &'a Job) -> Self {
        let (mut groups, group_of) = groups::link(job);
        let mut collectives: Vec<Vec<Vec<u32>>> =
            job.timelines.par_iter().map(collectives_by_view).collect();
        for lane in groups.iter_mut().flat_map(|group| &mut group.lanes) {
            lane.ops = std::mem::take(&mut collectives[lane.timeline][lane.view]);
        }
        let terms = job.signatures.iter().map(Terms::of).collect();
        let named = groups.iter().flat_map(|group| group.sorted.iter().copied());
        let read = job.timelines.iter().map(|timeline| timeline.rank);
        let logged = job
            .testimony
            .last_rank()
            .filter(|_| job.basis == Basis::Log)
            .into_iter()
            .flat_map(|last| (0..=last.get()).map(Rank::new));
        let read = read.chain(logged);
        let all_ranks =
            sorted(named.chain(read).chain(job.problems.iter().filter_map(|problem| problem.rank)));
        let mut index =
            Self { job, groups, group_of, channels: Channels::default(), all_ranks, terms };
        index.channels = Channels::new(&index);
        index
    }

    pub(super) fn timeline_of(&self, rank: Rank) -> Option<usize> {
        self.job.timelines.binary_search_by_key(&rank, |timeline| timeline.rank).ok()
    }

    /// The rank's timeline, if all that it issued up to the end was read.
    pub(super) fn read_to_end(&self, rank: Rank) -> Option<&'a Timeline> {
        self.timeline_of(rank)
            .map(|t| &self.job.timelines[t])
            .filter(|timeline| !timeline.lacks_tail)
    }

    pub(super) fn timeline(&self, at: Anchor) -> &'a Timeline {
        &self.job.timelines[at.timeline]
    }

    pub(super) fn rank(&self, at: Anchor) -> Rank {
        self.timeline(at).rank
    }

    pub(super) fn op(&self, at: Anchor) -> &'a Op {
        &self.timeline(at).ops[at.op]
    }

    pub(super) fn signature(&self, at: Anchor) -> &'a Signature {
        &self.job.signatures[self.op(at).signature.0 as usize]
    }

    pub(super) fn terms(&self, at: Anchor) -> &Terms<'a> {
        &self.terms[self.op(at).signature.0 as usize]
    }

    pub(super) fn group_id(&self, at: Anchor) -> GroupId {
        self.group_of[at.timeline][self.op(at).group as usize]
    }

    pub(super) fn group(&self, at: Anchor) -> &Group<'a> {
        &self.groups[self.group_id(at)]
    }

    /// The global rank on the other side of a send or receive, where that is known.
    pub(super) fn peer(&self, at: Anchor) -> Option<Rank> {
        let group = self.group(at);
        match self.signature(at).peer? {
            Peer::Global(rank) => Some(rank),
            Peer::InGroup(place) if group.listed => group.members.get(place as usize).copied(),
            Peer::InGroup(_) | Peer::Any => None,
        }
    }

    /// Where in the lane the collective numbered `seq` is.
    pub(super) fn place(&self, lane: &Lane, seq: u32) -> Option<usize> {
        let ops = &self.job.timelines[lane.timeline].ops;
        lane.ops.binary_search_by_key(&seq, |&op| ops[op as usize].seq).ok()
    }

    pub(super) fn entry(&self, lane: &Lane, seq: u32) -> Option<Anchor> {
        lane.anchor(self.place(lane, seq)?)
    }

    /// The highest collective number that the lane's rank is known to have issued.
    pub(super) fn issued(&self, lane: &Lane) -> u32 {
        let timeline = &self.job.timelines[lane.timeline];
        let last_entry = lane.ops.last().map_or(0, |&op| timeline.ops[op as usize].seq);
        last_entry.max(timeline.groups[lane.view].issued)
    }

    /// Like [`Self::issued`], but `None` where the input cannot tell that the rank issued no more.
    pub(super) fn issued_in_all(&self, group: &Group<'_>, rank: Rank) -> Option<u32> {
        let lacks_history = self.read_to_end(rank)?.lacks_history;
        Some(group.lane(rank).map_or(0, |lane| self.issued(lane)))
            .filter(|&issued| issued > 0 || !lacks_history)
    }

    pub(super) fn is_send(&self, at: Anchor) -> bool {
        self.signature(at).family == Family::Send
    }

    pub(super) fn unseen_ranks(&self) -> Vec<Rank> {
        self.all_ranks.iter().copied().filter(|&rank| self.timeline_of(rank).is_none()).collect()
    }
}

fn collectives_by_view(timeline: &Timeline) -> Vec<Vec<u32>> {
    let collectives = || timeline.ops.iter().zip(0..).filter(|(op, _)| op.seq > 0);
    let mut counts = vec![0; timeline.groups.len()];
    collectives().for_each(|(op, _)| counts[op.group as usize] += 1);
    let mut lanes: Vec<Vec<u32>> = counts.into_iter().map(Vec::with_capacity).collect();
    collectives().for_each(|(op, at)| lanes[op.group as usize].push(at));
    lanes
}
