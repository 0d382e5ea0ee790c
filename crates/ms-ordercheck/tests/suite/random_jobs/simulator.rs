//! The reference: runs a job one blocking operation at a time. It shares no code with the crate and builds no graph.

use super::job::{Action, Job, Step};

/// A job that was run until no rank could move.
pub(super) struct Standstill<'a> {
    job: &'a Job,
    completed: Vec<usize>,
}

/// What the rules for culprits settle about a job in which one known rank was changed.
#[derive(Debug)]
pub(super) enum Blame {
    OnlyThatRank,
    ThatRankAmongOthers,
    /// The rank stands with others in its operation, so it may well be in the majority.
    Open,
}

impl<'a> Standstill<'a> {
    pub(super) fn of(job: &'a Job) -> Self {
        let mut state = Self { job, completed: vec![0; job.programs.len()] };
        while let Some(rank) = state.ranks().find(|&rank| state.can_complete(rank)) {
            for party in state.parties(rank) {
                state.completed[party as usize] += 1;
            }
        }
        state
    }

    pub(super) fn all_finished(&self) -> bool {
        self.ranks().all(|rank| self.current(rank).is_none())
    }

    pub(super) fn completed_steps(&self, rank: u32) -> usize {
        self.completed[rank as usize]
    }

    /// All other ranks agree on one order, so every cycle and every disagreement includes `changed`.
    pub(super) fn blame(&self, changed: u32) -> Blame {
        if self.current(changed).is_none() {
            return Blame::OnlyThatRank;
        }
        let (parties, present) = (self.parties(changed).len(), self.present(changed).len());
        if present == parties && parties > 2 {
            Blame::OnlyThatRank
        } else if present == parties || present == 1 {
            Blame::ThatRankAmongOthers
        } else {
            Blame::Open
        }
    }

    fn ranks(&self) -> std::ops::Range<u32> {
        0..self.job.programs.len() as u32
    }

    fn current(&self, rank: u32) -> Option<Step> {
        self.job.programs[rank as usize].get(self.completed_steps(rank)).copied()
    }

    /// The ranks that the current step of `rank` needs, itself included.
    fn parties(&self, rank: u32) -> Vec<u32> {
        let Some(step) = self.current(rank) else { return Vec::new() };
        match step.action {
            Action::Send { to: peer } | Action::Receive { from: peer } => vec![rank, peer],
            Action::AllReduce | Action::Broadcast { .. } => self.job.groups[step.group].clone(),
        }
    }

    /// The steps of the parties that have come to the same operation as `rank`.
    fn present(&self, rank: u32) -> Vec<Step> {
        let Some(own) = self.current(rank) else { return Vec::new() };
        let meets = |party: u32, theirs: &Step| match own.action {
            _ if party == rank => true,
            _ if theirs.group != own.group => false,
            Action::Send { .. } => theirs.action == Action::Receive { from: rank },
            Action::Receive { .. } => theirs.action == Action::Send { to: rank },
            _ => is_collective(theirs),
        };
        let parties = self.parties(rank).into_iter();
        parties
            .filter_map(|party| self.current(party).filter(|theirs| meets(party, theirs)))
            .collect()
    }

    fn can_complete(&self, rank: u32) -> bool {
        let Some(own) = self.current(rank) else { return false };
        let agrees = |theirs: &Step| {
            (theirs.elements, theirs.half_precision) == (own.elements, own.half_precision)
                && (!is_collective(&own) || theirs.action == own.action)
        };
        let present = self.present(rank);
        present.len() == self.parties(rank).len() && present.iter().all(agrees)
    }
}

fn is_collective(step: &Step) -> bool {
    matches!(step.action, Action::AllReduce | Action::Broadcast { .. })
}
