//! Giving each group one name on all its ranks, and no two groups the same.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::Rank;
use crate::model::{Names, Profile};

/// How many digits of its group's hash an Ascend operator's name has.
const DIGITS_IN_NAMES: usize = 3;

/// A rank without `communication.json` knows only the last digits of a group's hash.
pub(super) fn complete_hashes(ranks: &mut [Profile]) {
    let calls = ranks.iter().flat_map(|rank| &rank.calls);
    let whole: HashSet<Arc<str>> =
        calls.filter(|call| call.inside.is_some()).map(|call| call.group.clone()).collect();
    // `None` where several hashes end alike.
    let mut by_ending = HashMap::default();
    for group in &whole {
        if let Some(ending) = group.get(group.len().saturating_sub(DIGITS_IN_NAMES)..) {
            by_ending.entry(ending).and_modify(|only| *only = None).or_insert(Some(group));
        }
    }
    for call in ranks.iter_mut().flat_map(|rank| &mut rank.calls) {
        if call.inside.is_none()
            && let Some(&Some(group)) = by_ending.get(&*call.group)
        {
            call.group = group.clone();
        }
    }
}

/// A job may call each of its data-parallel groups `dp`. The ranks' metadata tells them apart.
pub(super) fn separate_namesakes(ranks: &mut [Profile]) {
    let mut first_leaders = HashMap::<&str, Rank>::default();
    let mut shared = HashSet::<String>::default();
    for (name, leader) in ranks.iter().flat_map(|rank| &rank.group_leaders) {
        if first_leaders.entry(name).or_insert(*leader) != leader {
            shared.insert(name.clone());
        }
    }
    let mut names = Names::default();
    for Profile { calls, group_leaders, .. } in ranks {
        for call in calls.iter_mut().filter(|call| shared.contains(&*call.group)) {
            if let Some(leader) = group_leaders.get(&*call.group) {
                call.group = names.shared(&format!("{} of rank {leader}", call.group));
            }
        }
    }
}
