//! Putting each rank's cycles together.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::cycle::Cycle;
use crate::model::{Job, Profile, Totals};
use crate::{Gap, GapCode, Rank};

pub(super) fn into_job(cycles: Vec<Cycle>) -> Job {
    let taken: BTreeSet<Rank> = cycles.iter().filter_map(|cycle| cycle.rank).collect();
    let mut free = (0..).map(Rank::new).filter(|rank| !taken.contains(rank));
    let (mut by_rank, mut gaps) = (BTreeMap::<Rank, Vec<Cycle>>::new(), Vec::new());
    for mut cycle in cycles {
        let Profile { steps, calls, operators, .. } = &cycle.profile;
        let usable = !(steps.is_empty() && calls.is_empty() && operators.is_empty());
        if !usable && cycle.gaps.is_empty() {
            cycle.add_gap(
                GapCode::NoEvents,
                "holds no rank's recorded work; a raw profile must be analysed first",
            );
        } else if usable && cycle.rank.is_none() {
            cycle.rank = free.next();
            let rank = cycle.rank.unwrap_or_default();
            cycle.add_gap(
                GapCode::RankAssumed,
                &format!("states no rank, and is called rank {rank} here"),
            );
        }
        gaps.extend(cycle.gaps.drain(..).map(|gap| gap.about(cycle.rank)));
        if let Some(rank) = cycle.rank.filter(|_| usable) {
            by_rank.entry(rank).or_default().push(cycle);
        }
    }
    let mut ranks: Vec<Profile> =
        by_rank.into_iter().map(|(rank, cycles)| merge(rank, cycles, &mut gaps)).collect();
    complete_group_names(&mut ranks);
    Job { ranks, gaps }
}

fn merge(rank: Rank, mut cycles: Vec<Cycle>, gaps: &mut Vec<Gap>) -> Profile {
    cycles.sort_by(|a, b| (a.origin.start, &a.origin.path).cmp(&(b.origin.start, &b.origin.path)));
    for (number, cycle) in (0..).zip(cycles.iter_mut().filter(|cycle| !cycle.numbered)) {
        renumber(&mut cycle.profile, number);
    }
    let mut merged = Profile { rank, ..Profile::default() };
    let mut seen = BTreeSet::new();
    for Cycle { mut profile, origin, .. } in cycles.into_iter().rev() {
        // Saving in mid-step leaves that step in two folders, whole in neither.
        if let [.., _, last] = &profile.steps[..]
            && let Some(rest) = merged.steps.first_mut().filter(|first| first.number == last.number)
        {
            rest.complete = false;
            profile.calls.retain(|call| call.step != Some(rest.number));
            profile.steps.pop();
        }
        let numbers: BTreeSet<u64> = profile
            .steps
            .iter()
            .map(|step| step.number)
            .chain(profile.calls.iter().filter_map(|call| call.step))
            .collect();
        if !seen.is_disjoint(&numbers) {
            let message = format!(
                "{}: left out, as a newer profile has the same rank and steps",
                origin.path.display()
            );
            gaps.push(Gap::new(GapCode::Superseded, message).about([rank]));
            continue;
        }
        seen.extend(numbers);
        profile.operators.values().for_each(|times| merged.add_operator(times));
        merged.origins.insert(0, origin);
        merged.on_host |= profile.on_host;
        merged.steps.append(&mut profile.steps);
        merged.steps.sort_by_key(|step| step.number);
        merged.calls.append(&mut profile.calls);
        merged.links.append(&mut profile.links);
        let sum = |a: Totals, b: Totals| Totals { span: a.span + b.span, idle: a.idle + b.idle };
        merged.totals = merged.totals.into_iter().chain(profile.totals).reduce(sum);
        merged.world_size = merged.world_size.or(profile.world_size);
        merged.stage = merged.stage.or(profile.stage);
    }
    merged.calls.sort_by_key(|call| call.step);
    merged
}

/// Each cycle without step numbers counts as one step.
fn renumber(profile: &mut Profile, number: u64) {
    for step in &mut profile.steps {
        (step.number, step.times.step) = (number, Some(number));
    }
    profile.calls.iter_mut().for_each(|call| call.step = Some(number));
    profile.links.iter_mut().for_each(|link| link.step = number);
}

/// A rank without `communication.json` knows only the last three digits of a group's hash.
fn complete_group_names(ranks: &mut [Profile]) {
    let whole: HashSet<_> = ranks
        .iter()
        .flat_map(|rank| &rank.calls)
        .filter(|call| call.inside.is_some())
        .map(|call| call.group.clone())
        .collect();
    let mut by_ending = HashMap::default();
    for group in &whole {
        if let Some(ending) = group.get(group.len().saturating_sub(3)..) {
            by_ending.entry(ending).and_modify(|only| *only = None).or_insert(Some(group));
        }
    }
    for call in
        ranks.iter_mut().flat_map(|rank| &mut rank.calls).filter(|call| call.inside.is_none())
    {
        if let Some(&Some(group)) = by_ending.get(&*call.group) {
            call.group = group.clone();
        }
    }
}
