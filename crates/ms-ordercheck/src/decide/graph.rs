//! The wait-for graph: an edge leads from a camp to the camps of the ranks that it waits for.

use foldhash::{HashMap, HashSet};
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, Reversed};

use super::camp::{Camp, Cause};
use super::index::Index;
use crate::Rank;
use crate::model::Basis;

pub(super) struct WaitGraph {
    pub(super) camps: Vec<Camp>,
    camp_of: HashMap<Rank, usize>,
    /// Node `n` is camp `n`.
    edges: DiGraph<(), ()>,
    /// Camps whose awaited ranks were found by elimination.
    pub(super) inferred: HashSet<usize>,
    /// Ranks that a fault in the readable input holds up, its culprits included.
    held_up: HashSet<Rank>,
}

impl WaitGraph {
    pub(super) fn new(index: &Index<'_>, camps: Vec<Camp>, known_culprits: &[Rank]) -> Self {
        let waiters = camps
            .iter()
            .enumerate()
            .flat_map(|(n, camp)| camp.waiters.iter().map(move |&at| (at, n)));
        let camp_of = waiters.map(|(at, camp)| (index.rank(at), camp)).collect();
        let mut graph = Self {
            camps,
            camp_of,
            edges: DiGraph::new(),
            inferred: HashSet::default(),
            held_up: HashSet::default(),
        };
        graph.connect(index, known_culprits);
        let open = graph.camps.iter().enumerate().filter_map(|(n, camp)| match &camp.cause {
            Cause::OneOf(candidates) => Some((n, graph.eliminate(index, camp, candidates)?)),
            _ => None,
        });
        let settled: Vec<(usize, Cause)> = open.collect();
        if !settled.is_empty() {
            for (n, cause) in settled {
                graph.camps[n].cause = cause;
                graph.inferred.insert(n);
            }
            graph.connect(index, known_culprits);
        }
        graph
    }

    pub(super) fn camp_of(&self, rank: Rank) -> Option<usize> {
        self.camp_of.get(&rank).copied()
    }

    pub(super) fn is_held_up(&self, rank: Rank) -> bool {
        self.held_up.contains(&rank)
    }

    pub(super) fn successors(&self, camp: usize) -> impl Iterator<Item = usize> {
        self.edges.neighbors(NodeIndex::new(camp)).map(NodeIndex::index)
    }

    /// The sets of camps that wait for each other, each sorted.
    pub(super) fn cycles(&self) -> Vec<Vec<usize>> {
        // Kosaraju's search is petgraph's iterative one.
        let components =
            kosaraju_scc(&self.edges).into_iter().filter(|component| component.len() > 1);
        let mut cycles: Vec<Vec<usize>> =
            components.map(|nodes| nodes.iter().map(|node| node.index()).collect()).collect();
        cycles.iter_mut().for_each(|cycle| cycle.sort_unstable());
        cycles.sort_unstable();
        cycles
    }

    /// The readable ranks that `camp` waits for and that themselves wait for nobody.
    pub(super) fn idle_awaited<'s>(&'s self, camp: &'s Camp) -> impl Iterator<Item = Rank> + 's {
        let absent = if matches!(camp.cause, Cause::Absent(_)) { camp.awaited() } else { &[] };
        absent.iter().copied().filter(|&rank| self.camp_of(rank).is_none())
    }

    /// `starts`, then every camp that waits for one of them, directly or through others.
    pub(super) fn behind(&self, starts: &[usize]) -> Vec<usize> {
        let reversed = Reversed(&self.edges);
        let mut search = Dfs::empty(reversed);
        search.stack.extend(starts.iter().map(|&camp| NodeIndex::new(camp)));
        let first: HashSet<usize> = starts.iter().copied().collect();
        let reached = std::iter::from_fn(|| search.next(reversed)).map(NodeIndex::index);
        starts.iter().copied().chain(reached.filter(|camp| !first.contains(camp))).collect()
    }

    fn connect(&mut self, index: &Index<'_>, known_culprits: &[Rank]) {
        self.edges = DiGraph::with_capacity(self.camps.len(), self.camps.len());
        for _ in &self.camps {
            self.edges.add_node(());
        }
        for (from, camp) in
            self.camps.iter().enumerate().filter(|(_, camp)| matches!(camp.cause, Cause::Absent(_)))
        {
            let mut targets: Vec<usize> =
                camp.awaited().iter().filter_map(|&rank| self.camp_of(rank)).collect();
            targets.sort_unstable();
            targets.dedup();
            self.edges.extend_with_edges(
                targets.into_iter().map(|to| (NodeIndex::new(from), NodeIndex::new(to))),
            );
        }

        let mut held_up: HashSet<Rank> = known_culprits.iter().copied().collect();
        let mut faults: Vec<usize> = self.cycles().into_iter().flatten().collect();
        for (n, camp) in self.camps.iter().enumerate() {
            let idle: Vec<Rank> = self.idle_awaited(camp).collect();
            if !idle.is_empty()
                || matches!(
                    camp.cause,
                    Cause::LeftBehind(_) | Cause::Overtaken(_) | Cause::Explained
                )
            {
                faults.push(n);
            }
            held_up.extend(idle);
        }
        held_up.extend(
            self.behind(&faults).into_iter().flat_map(|camp| self.camps[camp].ranks(index)),
        );
        self.held_up = held_up;
    }

    /// Narrows "one of these" down, where the state of the candidates allows it.
    fn eliminate(&self, index: &Index<'_>, camp: &Camp, candidates: &[Rank]) -> Option<Cause> {
        let those = |test: &dyn Fn(Rank) -> bool| -> Vec<Rank> {
            candidates.iter().copied().filter(|&r| test(r)).collect()
        };
        let free = |rank| self.camp_of(rank).is_none();
        let idle = those(&|rank| free(rank) && index.read_to_end(rank).is_some());
        let unread = those(&|rank| free(rank) && index.read_to_end(rank).is_none());
        if candidates.iter().any(|&rank| self.is_held_up(rank)) {
            return Some(Cause::Explained);
        }
        let failed = those(&|rank| free(rank) && index.job.testimony.failure(rank).is_some());
        if let Some(&first) = failed.first() {
            return Some(if idle.contains(&first) {
                Cause::Absent(failed)
            } else {
                Cause::Unread(failed)
            });
        }
        // Any idle peer could release a send or receive; an idle rank need not be in the group.
        let any_would_do = index.op(camp.at()).seq == 0 && index.group(camp.at()).listed;
        match (idle.len(), unread.len()) {
            (1, 0) => Some(Cause::Absent(idle)),
            (2.., 0) if any_would_do => Some(Cause::Absent(idle)),
            (0, 1) => Some(Cause::Unread(unread)),
            // Unless a member is known to be missing, a log may show groups that are simply stuck.
            (0, 0)
                if index.job.basis == Basis::Log
                    && !any_would_do
                    && !index.group(camp.at()).view.has_unseen_member =>
            {
                None
            }
            (0, 0) => {
                let ranks = self.waiting_back(index, camp, candidates);
                (!ranks.is_empty()).then_some(Cause::Absent(ranks))
            }
            _ => None,
        }
    }

    /// The candidates that themselves wait, or may wait, for a rank of `camp`.
    fn waiting_back(&self, index: &Index<'_>, camp: &Camp, candidates: &[Rank]) -> Vec<Rank> {
        let ranks = camp.ranks(index);
        // Two sends or receives of unknown direction may well be each other's partners.
        let is_known = index.signature(camp.at()).peer.is_some() || index.op(camp.at()).seq > 0;
        let waits_back = |&candidate: &Rank| {
            let Some(other) = self.camp_of(candidate).map(|other| &self.camps[other]) else {
                return false;
            };
            let (Cause::Absent(theirs) | Cause::OneOf(theirs)) = &other.cause else { return false };
            (is_known || index.op(other.at()).seq > 0)
                && ranks.iter().any(|rank| theirs.binary_search(rank).is_ok())
        };
        candidates.iter().copied().filter(waits_back).collect()
    }
}
