//! Timelines from Python stacks: the tracebacks of time-outs, as on gloo and MindSpore, and py-spy's.
//!
//! A stack shows the kind of operation, but neither its group nor its number.

use std::collections::BTreeMap;

use ms_evidence::Rank;
use ms_evidence::log::{
    Concern, Frame, Observation, Symptom, ThreadState, WaitsIn, What, symptom_of,
};
use ms_evidence::operations::{Family, GroupView, Peer, Signature, State};

use super::builder::{self, Builder, Said};

const SAME_PLACE: &str = "the same place";

struct Stack<'a> {
    said: Said<'a>,
    frames: &'a [Frame],
    /// Its process gave up waiting. Otherwise it was only seen there, or lost a peer that gave up.
    has_timed_out: bool,
    is_live: bool,
    seen: Option<&'a Observation>,
}

pub(super) fn add(builder: &mut Builder<'_>) {
    if builder.timelines.values().any(|timeline| !timeline.ops.is_empty()) {
        return;
    }
    let world = GroupView { is_anonymous: true, ..builder::world(String::new()) };
    for said in builder.events() {
        if let (&What::WaitedFor(peer), Some(rank)) = (&said.event.what, said.rank)
            && !builder.timelines.contains_key(&rank)
        {
            let receive =
                Signature { peer: Some(Peer::Global(peer)), ..Signature::named("receive") };
            builder.facts.awaited.push(peer);
            builder.push(rank, &world, said, 0, receive, State::Unfinished);
        }
    }
    let stacks = stacks(builder);
    if !builder.timelines.is_empty()
        || !stacks.values().any(|stack| stack.has_timed_out || stack.is_live)
    {
        return;
    }
    let operations: BTreeMap<Rank, Option<&str>> =
        stacks.iter().map(|(&rank, it)| (rank, it.operation())).collect();
    let odd = odd_one(&stacks).filter(|_| operations.values().all(Option::is_none));
    let is_waiting = |rank: &Rank| {
        !stacks[rank].is_live || operations[rank].is_some() || odd.is_some_and(|odd| odd != *rank)
    };
    if !stacks.keys().any(is_waiting) {
        return;
    }
    let is_compared = stacks.len() == builder.least_size() as usize && one_differs(&operations);
    for (&rank, stack) in &stacks {
        builder.view(rank, &world, stack.said.log, stack.said.event.line);
        let site = Frame::users_own(stack.frames).map(Frame::to_string);
        if !is_waiting(&rank) {
            let place =
                site.or_else(|| stack.frames.last().map(Frame::to_string)).unwrap_or_default();
            builder.facts.busy.insert(rank, stack.said.quote(format!("rank {rank} is at {place}")));
            continue;
        }
        let guess = if stack.is_live { SAME_PLACE } else { "" };
        let mut signature = Signature::named(operations[&rank].unwrap_or(guess));
        if !is_compared {
            signature.family = Family::Unnamed;
        }
        builder.push(rank, &world, stack.said, 1, signature, State::Unfinished);
        builder.set_last_site(rank, site);
    }
}

/// Each rank's first time-out or lost connection, or else its last stack.
fn stacks<'a>(builder: &Builder<'a>) -> BTreeMap<Rank, Stack<'a>> {
    let mut stacks: BTreeMap<Rank, Stack<'a>> = BTreeMap::new();
    for said in builder.events() {
        let Some(rank) = said.rank.filter(|rank| !builder.failures.contains_key(rank)) else {
            continue;
        };
        let stack = match &said.event.what {
            What::Stack(frames) => {
                Stack { said, frames, has_timed_out: false, is_live: true, seen: None }
            }
            What::Observed(seen) if matches!(seen.concern, Concern::Stalled { .. }) => Stack {
                said,
                frames: &seen.frames,
                has_timed_out: false,
                is_live: true,
                seen: Some(seen),
            },
            What::Exception(exception) => match symptom_of(&exception.chain[0].text) {
                Some(symptom @ (Symptom::TimedOut | Symptom::LostPeer))
                    if exception.is_uncaught =>
                {
                    Stack {
                        said,
                        frames: &exception.chain[0].frames,
                        has_timed_out: symptom == Symptom::TimedOut,
                        is_live: false,
                        seen: None,
                    }
                }
                _ => continue,
            },
            _ => continue,
        };
        if stacks.get(&rank).is_none_or(|known| known.is_live) {
            stacks.insert(rank, stack);
        }
    }
    stacks
}

impl<'a> Stack<'a> {
    fn is_frozen(&self) -> bool {
        self.seen.is_some_and(|seen| seen.state.is_frozen())
    }

    /// One that its recorder shows in no operation may still poll, as for another rank's file.
    fn may_wait(&self) -> bool {
        self.seen.is_none_or(|it| it.waits_in.is_none() || it.state == ThreadState::Sleeping)
    }

    /// Ranks that spin in one loop are caught at any of its lines.
    fn stands_with(&self, other: &Self) -> bool {
        let spins = |stack: &Self| stack.seen.is_some_and(|it| it.state == ThreadState::Running);
        self.frames.last() == other.frames.last()
            || (spins(self) && spins(other) && Frame::share_a_short_loop(self.frames, other.frames))
    }

    /// A recorder knows better than a stack, as a GPU's collectives return before they finish.
    fn operation(&self) -> Option<&'a str> {
        match self.seen.and_then(|seen| seen.waits_in.as_ref()) {
            _ if self.is_frozen() => None,
            Some(WaitsIn::Operation(name)) => Some(name),
            Some(WaitsIn::Nothing) => None,
            None => Frame::operation(self.frames),
        }
    }
}

/// Where no stack shows an operation, the one rank that is frozen, or that is not where all others are.
fn odd_one(stacks: &BTreeMap<Rank, Stack<'_>>) -> Option<Rank> {
    let only = |is_odd: &dyn Fn(&Stack<'_>) -> bool| {
        let mut ranks = stacks.iter().filter(|(_, stack)| is_odd(stack)).map(|(&rank, _)| rank);
        ranks.next().filter(|_| ranks.next().is_none())
    };
    let is_seen = |stack: &Stack<'_>| stack.is_live && !stack.frames.is_empty();
    let can_compare = stacks.len() > 2 && stacks.values().all(is_seen);
    let mut usual = stacks.values().take(2).filter(|usual| can_compare && usual.may_wait());
    only(&|stack| stack.is_frozen())
        .or_else(|| usual.find_map(|usual| only(&|stack| !stack.stands_with(usual))))
}

/// Whether all ranks but one are in one kind of collective. Several that differ may be a subgroup
/// that is stuck for another reason.
fn one_differs(operations: &BTreeMap<Rank, Option<&str>>) -> bool {
    let mut kinds: BTreeMap<String, usize> = BTreeMap::new();
    for operation in operations.values() {
        match operation.map(|name| (name, Family::of(name))) {
            Some((name, Family::Other)) => *kinds.entry(name.to_owned()).or_default() += 1,
            Some((_, family)) if family.is_collective() => {
                *kinds.entry(format!("{family:?}")).or_default() += 1
            }
            _ => return false,
        }
    }
    kinds.len() == 2 && kinds.values().any(|&ranks| ranks == 1)
}
