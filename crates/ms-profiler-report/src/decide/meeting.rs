//! Calls on different ranks that belong together.

use crate::model::{Call, Profile, Role};

/// One call, by its rank's place in the job and its own place on that rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Member {
    pub(super) rank: usize,
    pub(super) place: usize,
}

impl Member {
    /// Every call of the job, rank by rank.
    pub(super) fn all(ranks: &[Profile]) -> impl Iterator<Item = Self> {
        let of_rank = |(rank, profile): (usize, &Profile)| {
            (0..profile.calls.len()).map(move |place| Self { rank, place })
        };
        ranks.iter().enumerate().flat_map(of_rank)
    }

    pub(super) fn call(self, ranks: &[Profile]) -> &Call {
        &ranks[self.rank].calls[self.place]
    }
}

/// Calls that waited for each other.
pub(super) struct Meeting {
    /// In the order of the ranks, and never empty.
    pub(super) members: Vec<Member>,
}

impl Meeting {
    pub(super) fn ranks(&self) -> impl Iterator<Item = usize> {
        self.members.iter().map(|member| member.rank)
    }

    pub(super) fn calls<'a>(
        &self,
        ranks: &'a [Profile],
    ) -> impl Iterator<Item = (usize, &'a Call)> {
        self.members.iter().map(|member| (member.rank, member.call(ranks)))
    }

    /// Members finish together, so the shortest call began last. No clocks are compared.
    pub(super) fn last<'a>(&self, ranks: &'a [Profile]) -> (usize, &'a Call) {
        let shortest = self.members.iter().min_by_key(|member| member.call(ranks).time.length());
        let shortest = shortest.unwrap_or(&self.members[0]);
        (shortest.rank, shortest.call(ranks))
    }

    pub(super) fn is_collective(&self, ranks: &[Profile]) -> bool {
        self.members[0].call(ranks).role == Role::Collective
    }
}
