//! Charging each wait to the rank that came last.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Facts;
use super::meeting::Meeting;
use crate::model::Profile;
use crate::{Nanos, words};

/// A rank is named as waiting from this share of the longest wait.
const NAMED_WAIT: f64 = 0.1;

/// Totals over all steps.
pub(super) struct Waits {
    /// By the rank that waited and the rank that it waited for.
    pub(super) pairs: HashMap<(usize, usize), Nanos>,
    /// For each rank, how long it held calls up, where no computing filled the time.
    pub(super) delay_caused: Vec<f64>,
    pub(super) matched_calls: Vec<usize>,
}

impl Waits {
    pub(super) fn of(ranks: &[Profile], meetings: &[Meeting]) -> Self {
        let mut waits = Self {
            pairs: HashMap::default(),
            delay_caused: vec![0.0; ranks.len()],
            matched_calls: vec![0; ranks.len()],
        };
        for meeting in meetings {
            let (last, shortest) = meeting.last(ranks);
            for (rank, call) in meeting.calls(ranks) {
                waits.matched_calls[rank] += 1;
                if call.time.length() > shortest.time.length() {
                    *waits.pairs.entry((rank, last)).or_default() +=
                        call.time.length() - shortest.time.length();
                }
            }
            waits.delay_caused[last] +=
                delays(meeting, ranks).map(|(_, delay)| delay).fold(0.0, f64::max);
        }
        waits
    }
}

/// Each member's wait, as far as no computing filled it.
pub(super) fn delays<'a>(
    meeting: &'a Meeting,
    ranks: &'a [Profile],
) -> impl Iterator<Item = (usize, f64)> {
    let shortest = meeting.last(ranks).1.duration();
    meeting.calls(ranks).map(move |(rank, call)| {
        (rank, (call.duration() - shortest).min(call.exposed.get() as f64))
    })
}

/// A sentence on who waits for the culprits, and in which operator most.
pub(super) fn evidence(facts: &Facts<'_>, culprits: &[usize]) -> Option<String> {
    let mut is_culprit = vec![false; facts.ranks.len()];
    culprits.iter().for_each(|&rank| is_culprit[rank] = true);
    let (mut by_waiter, mut by_op) = (BTreeMap::<usize, f64>::new(), BTreeMap::<&str, f64>::new());
    for meeting in &facts.meetings {
        let (last, shortest) = meeting.last(facts.ranks);
        for (rank, call) in
            meeting.calls(facts.ranks).filter(|&(rank, _)| is_culprit[last] && !is_culprit[rank])
        {
            *by_waiter.entry(rank).or_default() += call.duration() - shortest.duration();
            *by_op.entry(&call.op).or_default() += call.duration() - shortest.duration();
        }
    }
    let (op, _) = by_op.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let longest = by_waiter.values().copied().fold(0.0, f64::max);
    by_waiter.retain(|_, wait| *wait >= longest * NAMED_WAIT);
    let waiters = facts.numbers(&by_waiter.into_keys().collect::<Vec<_>>());
    Some(format!(
        "{} waited up to {} a step for {}, mostly in {op}.",
        words::capitalised(&words::ranks(&waiters)),
        words::time(longest / facts.step_count),
        words::ranks(&facts.numbers(culprits)),
    ))
}
