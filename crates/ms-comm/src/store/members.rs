//! An ordered list of ranks that stays small on the wire.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Rank;

/// Runs of evenly spaced ranks, so that n members of a regular group send O(n) bytes in all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Members(Vec<Run>);

/// The first rank, the step and the count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Run(u32, i32, u32);

impl Run {
    fn at(self, place: u32) -> i64 {
        i64::from(self.0) + i64::from(self.1) * i64::from(place)
    }
}

impl Members {
    pub(crate) fn new(ranks: &[Rank]) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        for rank in ranks.iter().map(|rank| rank.get()) {
            match runs.last_mut() {
                Some(run @ Run(_, _, 1)) => *run = Run(run.0, rank.wrapping_sub(run.0) as i32, 2),
                Some(run) if run.at(run.2) == i64::from(rank) => run.2 += 1,
                _ => runs.push(Run(rank, 1, 1)),
            }
        }
        Self(runs)
    }

    pub(crate) fn world(size: u32) -> Self {
        Self(vec![Run(0, 1, size)])
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Rank> {
        self.0.iter().flat_map(|run| (0..run.2).map(|place| Rank::new(run.at(place) as u32)))
    }

    /// Whether a list from the wire can be walked: it is no longer than the world, and inside it.
    pub(super) fn fit(&self, world_size: u32) -> bool {
        let world = 0..i64::from(world_size);
        self.0.iter().map(|run| u64::from(run.2)).sum::<u64>() <= world_size.into()
            && self.0.iter().all(|run| {
                run.2 > 0 && world.contains(&run.at(0)) && world.contains(&run.at(run.2 - 1))
            })
    }
}

impl fmt::Display for Members {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        let shown: Vec<_> = self.iter().take(SHOWN).map(|rank| rank.to_string()).collect();
        match self.iter().count() {
            ..=SHOWN => write!(f, "[{}]", shown.join(", ")),
            count => write!(f, "[{}, ... {count} in all]", shown.join(", ")),
        }
    }
}
