//! What the job as a whole lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::Facts;
use crate::model::{Job, Profile};
use crate::{Gap, GapCode, Rank, words};

/// A rank number or world size from the input must not size a list.
const MAX_WORLD: u32 = 1 << 20;

pub(super) fn missing_ranks(ranks: &[Profile]) -> Vec<Rank> {
    let size = |profile: &Profile| profile.rank.get().max(profile.world_size.unwrap_or(0));
    let world = ranks.iter().map(size).max().unwrap_or(0).min(MAX_WORLD);
    (0..world)
        .map(Rank::new)
        .filter(|rank| ranks.binary_search_by_key(rank, |profile| profile.rank).is_err())
        .collect()
}

pub(super) fn step_numbers(ranks: &[Profile]) -> BTreeSet<u64> {
    let of_calls = ranks
        .iter()
        .flat_map(|rank| rank.calls.chunk_by(|a, b| a.step == b.step))
        .filter_map(|calls| calls[0].step);
    ranks.iter().flat_map(|rank| &rank.steps).map(|step| step.number).chain(of_calls).collect()
}

/// The readers' gaps and the job's, with equal ones folded, the gravest first.
pub(super) fn all(facts: &Facts<'_>, from_reading: &[Gap], baseline: Option<&Job>) -> Vec<Gap> {
    let mut gaps = from_reading.to_vec();
    let in_baseline =
        baseline.iter().flat_map(|baseline| &baseline.gaps).filter(|gap| gap.code.makes_partial());
    gaps.extend(
        in_baseline.map(|gap| Gap::new(gap.code, format!("in the baseline, {}", gap.message))),
    );
    gaps.extend(unread(facts));
    let has_company = facts.ranks.len() > 1;
    for (profile, &matched) in facts.ranks.iter().zip(&facts.waits.matched_calls) {
        let Profile { steps, calls, links, .. } = profile;
        let lacks = [
            (
                steps.is_empty(),
                GapCode::NoEvents,
                "there is no trace, kernel table or step table to measure steps from",
            ),
            (
                !steps.is_empty() && (steps.len() as f64) < facts.step_count,
                GapCode::UnequalSteps,
                "some of the job's steps were not recorded",
            ),
            (
                has_company && matched == 0,
                GapCode::UnmatchedCalls,
                "no communication call was matched with another rank's, so waiting is unknown",
            ),
            (
                matched > 0 && calls.iter().any(|call| call.group.is_empty()),
                GapCode::UnmatchedCalls,
                "the calls name no group, so they were matched by their order, as if all ranks took part",
            ),
            (
                !profile.on_host && !calls.is_empty() && links.is_empty(),
                GapCode::NoBandwidth,
                "there are no bandwidth figures, so single links were not judged",
            ),
        ];
        gaps.extend(
            lacks
                .into_iter()
                .filter(|lack| lack.0)
                .map(|(_, code, message)| Gap::new(code, message).about([profile.rank])),
        );
    }
    let mut folded = BTreeMap::<_, BTreeSet<Rank>>::new();
    gaps.into_iter()
        .for_each(|gap| folded.entry((gap.code, gap.message)).or_default().extend(gap.ranks));
    folded
        .into_iter()
        .map(|((code, message), ranks)| Gap::new(code, message).about(ranks))
        .collect()
}

fn unread(facts: &Facts<'_>) -> Option<Gap> {
    if !facts.missing.is_empty() {
        return Some(
            Gap::new(GapCode::MissingRanks, "missing from the profiles that could be read")
                .about(facts.missing.iter().copied()),
        );
    }
    let ends = facts.ranks.iter().flat_map(|rank| &rank.links).filter_map(|link| link.ends);
    let size =
        ends.map(|(source, destination)| source.max(destination).get() as usize + 1).max()?;
    let message = format!(
        "the links show a group of at least {size} ranks, and the profiles cover {}",
        words::count(facts.ranks.len(), "rank")
    );
    (size > facts.ranks.len()).then(|| Gap::new(GapCode::MissingRanks, message))
}
