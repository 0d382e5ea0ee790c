//! Which ranks should do the same work.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

use super::matching::Meeting;
use crate::model::Profile;

/// Each stage's number and members: from the metadata, or else from the sends and receives.
pub(super) fn of(ranks: &[Profile], meetings: &[Meeting]) -> Vec<(u32, Vec<usize>)> {
    let stated: Option<Vec<u32>> = ranks.iter().map(|rank| rank.stage).collect();
    let mut stages = BTreeMap::<u32, Vec<usize>>::new();
    for (place, stage) in
        stated.unwrap_or_else(|| inferred(ranks, meetings)).into_iter().enumerate()
    {
        stages.entry(stage).or_default().push(place);
    }
    stages.into_iter().collect()
}

/// Ranks that pass messages form a pipeline, in the order of their numbers. One that is in none,
/// as when its neighbour is missing, joins the stage of the ranks that it has most collectives with.
fn inferred(ranks: &[Profile], meetings: &[Meeting]) -> Vec<u32> {
    let mut pipelines = UnionFind::new(ranks.len());
    let mut in_pipeline = vec![false; ranks.len()];
    for Meeting(pair) in meetings.iter().filter(|meeting| !meeting.is_collective(ranks)) {
        pipelines.union(pair[0].0, pair[1].0);
        (in_pipeline[pair[0].0], in_pipeline[pair[1].0]) = (true, true);
    }
    let mut lengths = vec![0; ranks.len()];
    let mut stages: Vec<u32> = (0..ranks.len())
        .map(|rank| {
            let length = &mut lengths[pipelines.find_mut(rank)];
            *length += 1;
            ranks[rank].stage.unwrap_or(*length - 1)
        })
        .collect();

    let mut votes = vec![BTreeMap::<u32, usize>::new(); ranks.len()];
    for Meeting(members) in meetings {
        let mut placed =
            members.iter().filter(|member| in_pipeline[member.0]).map(|member| stages[member.0]);
        if let Some(stage) = placed.next().filter(|first| placed.all(|stage| stage == *first)) {
            let unplaced = members
                .iter()
                .filter(|member| !in_pipeline[member.0] && ranks[member.0].stage.is_none());
            unplaced.for_each(|member| *votes[member.0].entry(stage).or_default() += 1);
        }
    }
    for (stage, votes) in stages.iter_mut().zip(votes) {
        *stage =
            votes.into_iter().max_by_key(|&(_, count)| count).map_or(*stage, |(voted, _)| voted);
    }
    stages
}
