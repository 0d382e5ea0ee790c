//! Comparing the operators of two sets of ranks.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::Change;
use crate::model::Profile;

/// Calls and time for each rank and step, by type.
pub(super) struct Usage<'a>(BTreeMap<&'a str, (f64, f64)>);

impl<'a> Usage<'a> {
    pub(super) fn of(ranks: impl Iterator<Item = &'a Profile>) -> Self {
        let known: Vec<&Profile> = ranks
            .filter(|rank| !rank.operators.is_empty() && rank.complete_steps().next().is_some())
            .collect();
        let mut usage = BTreeMap::<&str, (f64, f64)>::new();
        for rank in &known {
            let weight = 1.0 / (rank.steps.len() * known.len()) as f64;
            for times in rank.operators.values() {
                let (calls, time) = usage.entry(&times.op_type).or_default();
                *calls += times.count as f64 * weight;
                *time += times.total.get() as f64 * weight;
            }
        }
        Self(usage)
    }

    pub(super) fn is_known(&self) -> bool {
        !self.0.is_empty()
    }

    fn get(&self, name: &str) -> (f64, f64) {
        self.0.get(name).copied().unwrap_or_default()
    }

    fn total(&self) -> f64 {
        self.0.values().map(|usage| usage.1).sum()
    }

    /// Every type, by growth. Empty if either side's operators are unknown.
    pub(super) fn changes_since(&self, before: &Self) -> Vec<Change> {
        if !self.is_known() || !before.is_known() {
            return Vec::new();
        }
        let names: BTreeSet<&str> = self.0.keys().chain(before.0.keys()).copied().collect();
        let mut changes: Vec<Change> = names
            .into_iter()
            .map(|name| Change::new(name, before.get(name).1, self.get(name).1))
            .collect();
        changes.sort_by_key(|change| Reverse(change.growth()));
        changes
    }

    /// Whether further calls, rather than longer ones, explain most of the growth.
    pub(super) fn grew_by_calls(&self, before: &Self) -> bool {
        let further = |(name, &(calls, time)): (&&str, &(f64, f64))| {
            (calls - before.get(name).0) * time / calls.max(1e-9)
        };
        before.is_known()
            && self.0.iter().map(further).sum::<f64>() * 2.0
                > (self.total() - before.total()).max(0.0)
    }

    /// Whether the calls are the same and all weighty types slowed alike, as on a throttled device.
    pub(super) fn slowed_throughout(&self, before: &Self) -> bool {
        let (total, growth) = (self.total(), self.total() / before.total() - 1.0);
        let mut weighty = self.0.iter().filter(|(_, usage)| usage.1 >= total * 0.02).peekable();
        weighty.peek().is_some()
            && weighty.all(|(name, &(calls, time))| {
                let (calls_before, time_before) = before.get(name);
                (calls - calls_before).abs() <= calls * 0.02
                    && time >= time_before * (1.0 + growth / 2.0)
            })
    }
}
