//! What grew since another run.

use std::cmp::Reverse;

use super::operators::Usage;
use crate::model::{Profile, Step};
use crate::{Change, Comparison, words};

/// The summary names what grew by more than this share of the step.
const NOTICEABLE: f64 = 0.005;

/// `None` if either side has no complete step.
pub(super) fn compare(before: &[Profile], after: &[Profile]) -> Option<Comparison> {
    let twin = |rank: &Profile| {
        before.binary_search_by_key(&rank.rank, |other| other.rank).ok().map(|place| &before[place])
    };
    let pairs: Vec<(&Profile, &Profile)> =
        after.iter().filter_map(|rank| Some((twin(rank)?, rank))).collect();
    // Two runs are compared on their common ranks. With none, it is one rank against another.
    let (before, after): (Vec<_>, Vec<_>) = if pairs.is_empty() || before.len() == 1 {
        (before.iter().collect(), after.iter().collect())
    } else {
        pairs.iter().copied().unzip()
    };
    let change = |name, figure: fn(&Step) -> f64| {
        Some(Change::new(name, mean(&before, figure)?, mean(&after, figure)?))
    };
    let step = change("step", Step::length)?;
    let mut parts = vec![
        change("computing", Step::computing)?,
        change("exposed communication", Step::exposed_communication)?,
        change("free", Step::free)?,
    ];
    let of_rank = |(old, new): &(&Profile, &Profile)| {
        Some(Change::new(
            format!("rank {}", new.rank),
            old.mean(Step::computing)?,
            new.mean(Step::computing)?,
        ))
    };
    let mut ranks: Vec<Change> = pairs.iter().filter_map(of_rank).collect();
    for list in [&mut parts, &mut ranks] {
        list.sort_by_key(|change| Reverse(change.growth()));
    }
    let operators = Usage::of(after.into_iter()).changes_since(&Usage::of(before.into_iter()));
    let summary = summary(&step, &parts, &operators);
    Some(Comparison { summary, step, parts, ranks, operators })
}

fn summary(step: &Change, parts: &[Change], operators: &[Change]) -> String {
    let mut summary = format!(
        "A step takes {}, against {} in the baseline.",
        words::nanos(step.after),
        words::nanos(step.before)
    );
    let noticeable = step.before.get() as f64 * NOTICEABLE;
    for (what, list) in [("Of its parts", parts), ("Of the operators", operators)] {
        if let Some(first) = list.first().filter(|first| first.growth().get() as f64 > noticeable) {
            summary +=
                &format!(" {what}, {} grew most, by {}.", first.name, words::nanos(first.growth()));
        }
    }
    summary
}

fn mean(ranks: &[&Profile], figure: fn(&Step) -> f64) -> Option<f64> {
    let means: Vec<f64> = ranks.iter().filter_map(|rank| rank.mean(figure)).collect();
    (!means.is_empty()).then(|| means.iter().sum::<f64>() / means.len() as f64)
}
