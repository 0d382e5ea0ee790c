//! Comparing the operators of two sets of ranks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::Change;
use crate::model::Profile;

/// A type is weighty from this share of the time.
const WEIGHTY: f64 = 0.02;
/// Counts of calls within this share are the same.
const SAME_CALLS: f64 = 0.02;

/// One type's mean, for each rank and step.
#[derive(Clone, Copy, Default)]
struct Use {
    calls: f64,
    time: f64,
}

/// The operators of a set of ranks, by type.
pub(super) struct Usage<'a>(BTreeMap<&'a str, Use>);

impl<'a> Usage<'a> {
    pub(super) fn of(ranks: impl Iterator<Item = &'a Profile>) -> Self {
        let known: Vec<&Profile> = ranks
            .filter(|rank| !rank.operators.is_empty() && rank.complete_steps().next().is_some())
            .collect();
        let mut usage = BTreeMap::<&str, Use>::new();
        for rank in &known {
            let weight = 1.0 / (rank.steps.len() * known.len()) as f64;
            for times in rank.operators.values() {
                let Use { calls, time } = usage.entry(&times.op_type).or_default();
                *calls += times.count as f64 * weight;
                *time += times.total.get() as f64 * weight;
            }
        }
        Self(usage)
    }

    pub(super) fn is_known(&self) -> bool {
        !self.0.is_empty()
    }

    fn get(&self, name: &str) -> Use {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn total(&self) -> f64 {
        self.0.values().map(|usage| usage.time).sum()
    }

    /// Every type, by growth. Empty if either side's operators are unknown.
    pub(super) fn changes_since(&self, before: &Self) -> Vec<Change> {
        if !self.is_known() || !before.is_known() {
            return Vec::new();
        }
        let names: BTreeSet<&str> = self.0.keys().chain(before.0.keys()).copied().collect();
        let mut changes: Vec<Change> = names
            .into_iter()
            .map(|name| Change::new(name, before.get(name).time, self.get(name).time))
            .collect();
        changes.sort_by_key(|change| Reverse(change.growth()));
        changes
    }

    /// Whether further calls, rather than longer ones, explain most of the growth.
    pub(super) fn grew_by_calls(&self, before: &Self) -> bool {
        let in_further_calls = |(name, now): (&&str, &Use)| {
            (now.calls - before.get(name).calls) * now.time / now.calls.max(f64::EPSILON)
        };
        let explained: f64 = self.0.iter().map(in_further_calls).sum();
        let growth = (self.total() - before.total()).max(0.0);
        before.is_known() && explained > growth / 2.0
    }

    /// Whether the calls are the same and all weighty types slowed alike, as on a throttled device.
    pub(super) fn slowed_throughout(&self, before: &Self) -> bool {
        let (total, growth) = (self.total(), self.total() / before.total() - 1.0);
        let mut weighty =
            self.0.iter().filter(|(_, usage)| usage.time >= total * WEIGHTY).peekable();
        weighty.peek().is_some()
            && weighty.all(|(name, now)| {
                let then = before.get(name);
                (now.calls - then.calls).abs() <= now.calls * SAME_CALLS
                    && now.time >= then.time * (1.0 + growth / 2.0)
            })
    }
}
