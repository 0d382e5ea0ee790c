//! One meeting: ranks arrive with their terms, and all leave with the same verdict.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Members;
use super::wire::{Arrival, Minutes, Reply};
use crate::rank::name_ranks;
use crate::{Error, ErrorKind, Rank};

pub(super) struct Meeting {
    camps: Vec<Camp>,
    present: BTreeMap<Rank, Arrival>,
    /// Named by some arrival, and not here yet.
    awaited: HashSet<Rank>,
    limit: Duration,
    pub(super) deadline: Instant,
}

/// The ranks that came with the same request.
struct Camp {
    members: Members,
    terms: String,
    ranks: Vec<Rank>,
}

impl Meeting {
    pub(super) fn new(limit: Duration, deadline: Instant) -> Self {
        Self { camps: vec![], present: BTreeMap::new(), awaited: HashSet::new(), limit, deadline }
    }

    /// Disjoint groups may meet under one topic at the same time, so the members must overlap.
    pub(super) fn concerns(&self, rank: Rank, members: &Members) -> bool {
        !self.present.contains_key(&rank)
            && (self.awaited.contains(&rank)
                || members.iter().any(|member| self.present.contains_key(&member)))
    }

    pub(super) fn admit(&mut self, rank: Rank, arrival: &Arrival) {
        let Arrival { members, terms, .. } = arrival;
        match self.camps.iter_mut().find(|c| c.members == *members && c.terms == *terms) {
            Some(camp) => camp.ranks.push(rank),
            None => {
                self.awaited.extend(members.iter().filter(|m| !self.present.contains_key(m)));
                let (members, terms) = (members.clone(), terms.clone());
                self.camps.push(Camp { members, terms, ranks: vec![rank] });
            }
        }
        self.awaited.remove(&rank);
        self.present.insert(rank, arrival.clone());
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        self.awaited.is_empty() || now >= self.deadline
    }

    /// The reply for each rank that came, with the id of its arrival.
    pub(super) fn conclude(mut self, serial: u64) -> Vec<(Rank, u64, Reply)> {
        if let Some(error) = self.disagreement().or_else(|| self.absence()) {
            let fail = |(rank, a): (&Rank, &Arrival)| (*rank, a.id, Reply::Failed(error.clone()));
            return self.present.iter().map(fail).collect();
        }
        let notes: Arc<[_]> =
            self.present.iter_mut().filter_map(|(r, a)| Some((*r, a.note.take()?))).collect();
        let mut on_host: HashMap<&str, Vec<(Rank, u64)>> = HashMap::new();
        for rank in self.camps.iter().flat_map(|camp| camp.members.iter()) {
            if let Some(arrival) = self.present.get(&rank) {
                on_host.entry(&arrival.host).or_default().push((rank, arrival.id));
            }
        }
        let mut replies = Vec::new();
        for neighbours in on_host.values() {
            for (&(rank, id), local_rank) in neighbours.iter().zip(0..) {
                let (local_size, notes) = (neighbours.len() as u32, Arc::clone(&notes));
                replies.push((
                    rank,
                    id,
                    Reply::Met(Minutes { serial, local_rank, local_size, notes }),
                ));
            }
        }
        replies
    }

    fn disagreement(&mut self) -> Option<Error> {
        const CAMPS_SHOWN: usize = 4;
        self.camps
            .sort_by_key(|c| (std::cmp::Reverse(c.ranks.len()), c.ranks.iter().min().copied()));
        let [largest, second, ..] = &self.camps[..] else { return None };
        let lists_differ = self.camps.iter().any(|camp| camp.members != largest.members);
        let terms_differ = self.camps.iter().any(|camp| camp.terms != largest.terms);
        let describe = |camp: &Camp| {
            let members = lists_differ.then(|| format!("the members {}", camp.members));
            let terms = if camp.terms.is_empty() { "no options" } else { &camp.terms };
            let terms = terms_differ.then(|| terms.chars().take(400).collect());
            let given: Vec<String> = members.into_iter().chain(terms).collect();
            format!("{} gave {}", name_ranks(camp.ranks.clone()), given.join(" with "))
        };
        let odd: Vec<_> = self.camps[1..].iter().take(CAMPS_SHOWN).map(describe).collect();
        let text = format!("{}, but {}", odd.join(" and "), describe(largest));
        // With no majority, nothing tells which side is wrong.
        let spared = usize::from(largest.ranks.len() > second.ranks.len());
        let blamed = self.camps[spared..].iter().flat_map(|camp| camp.ranks.iter().copied());
        Some(Error::new(ErrorKind::Disagreement, text).blaming(blamed))
    }

    fn absence(&self) -> Option<Error> {
        let absent = || self.awaited.iter().copied();
        absent().next()?;
        let text = format!("{} did not come within {:.1?}", name_ranks(absent()), self.limit);
        Some(Error::new(ErrorKind::Timeout, text).blaming(absent()))
    }
}
