//! By how much a rank exceeds its peers, step by step, and whether that is more than noise.

use std::collections::BTreeMap;

use crate::model::{Profile, Step};

/// Turns a median deviation into a standard deviation.
const NORMAL_SPREAD: f64 = 1.4826;
/// Below these, no spread can be told from the steps or from the ranks.
const MIN_STEPS: usize = 3;
const MIN_RANKS: usize = 8;

#[derive(Clone)]
pub(super) struct Excess {
    pub(super) rank: usize,
    /// The mean of the rank's figure less its peers'.
    pub(super) mean: f64,
    /// The mean of its peers' figure.
    pub(super) peers: f64,
    pub(super) stands_out: bool,
    /// The steps that hold most of the excess, if they are a minority.
    pub(super) only_in: Vec<u64>,
}

fn sorted(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values
}

pub(super) fn lower_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let values = sorted(values);
    values.get(values.len().checked_sub(1)? / 2).copied()
}

pub(super) fn upper_median(values: impl Iterator<Item = f64>) -> Option<f64> {
    lower_median(values.map(|value| -value)).map(|value| -value)
}

/// Compares each member with the lower median of the others, which serves for two ranks, and
/// also when half of the ranks are slow.
pub(super) fn over_peers(
    ranks: &[Profile],
    members: &[usize],
    figure: impl Fn(&Step) -> f64,
) -> Vec<Excess> {
    let mut by_step = BTreeMap::<u64, Vec<(f64, usize)>>::new();
    for &rank in members {
        ranks[rank]
            .complete_steps()
            .for_each(|step| by_step.entry(step.number).or_default().push((figure(step), rank)));
    }
    let mut by_rank = BTreeMap::<usize, Vec<(u64, f64, f64)>>::new();
    for (step, mut values) in by_step.into_iter().filter(|(_, values)| values.len() > 1) {
        values.sort_by(|a, b| a.0.total_cmp(&b.0));
        let middle = (values.len() - 2) / 2;
        for (place, &(value, rank)) in values.iter().enumerate() {
            let peers = values[middle + usize::from(place <= middle)].0;
            by_rank.entry(rank).or_default().push((step, value - peers, peers));
        }
    }
    let deviations = by_rank.values().filter(|steps| steps.len() >= MIN_STEPS).flat_map(|steps| {
        let usual = lower_median(steps.iter().map(|step| step.1)).unwrap_or(0.0);
        steps.iter().map(move |step| (step.1 - usual).abs())
    });
    let step_noise = upper_median(deviations).unwrap_or(0.0) * NORMAL_SPREAD;
    let mean_of = |steps: &[(u64, f64, f64)]| {
        steps.iter().map(|step| step.1).sum::<f64>() / steps.len() as f64
    };
    // Only the fast half shows how much healthy ranks differ.
    let means = sorted(by_rank.values().map(|steps| mean_of(steps)));
    let rank_noise = match means.len() {
        count @ MIN_RANKS.. => (means[(count - 1) / 2] - means[(count - 1) / 4]) * NORMAL_SPREAD,
        _ => 0.0,
    };
    // Among more ranks, one strays further by chance.
    let margin = 2.5 + 0.5 * (members.len() as f64).ln();
    let excess = |(rank, steps): (usize, Vec<(u64, f64, f64)>)| {
        let (mean, count) = (mean_of(&steps), steps.len() as f64);
        let worst = steps.iter().map(|step| step.1).fold(0.0, f64::max);
        let mut only_in: Vec<u64> =
            steps.iter().filter(|step| step.1 * 4.0 > worst).map(|step| step.0).collect();
        if only_in.len() * 2 > steps.len() {
            only_in.clear();
        }
        let stands_out = mean > margin * rank_noise.max(step_noise / count.sqrt());
        Excess {
            rank,
            mean,
            peers: steps.iter().map(|step| step.2).sum::<f64>() / count,
            stands_out,
            only_in,
        }
    };
    by_rank.into_iter().map(excess).collect()
}

/// Groups ranks whose excess is at least half of their group's largest, which comes first.
pub(super) fn fold(mut culprits: Vec<Excess>) -> Vec<Vec<Excess>> {
    culprits.sort_by(|a, b| b.mean.total_cmp(&a.mean));
    let mut groups: Vec<Vec<Excess>> = Vec::new();
    for culprit in culprits {
        match groups.last_mut() {
            Some(group) if culprit.mean * 2.0 >= group[0].mean => group.push(culprit),
            _ => groups.push(vec![culprit]),
        }
    }
    groups
}

impl Excess {
    pub(super) fn steps_evidence(&self) -> Option<String> {
        let shown: Vec<String> = self.only_in.iter().take(8).map(u64::to_string).collect();
        let (plural, more) = (
            if shown.len() > 1 { "s" } else { "" },
            if self.only_in.len() > 8 { ", ..." } else { "" },
        );
        (!shown.is_empty())
            .then(|| format!("It happens only in step{plural} {}{more}.", shown.join(", ")))
    }
}
