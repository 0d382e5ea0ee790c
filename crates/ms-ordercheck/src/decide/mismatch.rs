//! Compares partners' arguments and reports the first divergence, not its echoes.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

use super::channels::Channel;
use super::describe::{self, count, verb};
use super::groups::{Group, GroupId};
use super::index::Index;
use super::minority::{self, sorted};
use super::terms::{Aspect, elements};
use crate::model::{Basis, Family, SignatureId, State, ranks_phrase};
use crate::report::Anchor;
use crate::{Code, Finding, Rank, Severity};

pub(super) struct Mismatches {
    pub(super) findings: Vec<Finding>,
    pub(super) splits: Splits,
}

/// Where ranks are out of step, so that their waiting for each other needs no other explanation.
#[derive(Default)]
pub(super) struct Splits {
    /// Per group, each party's side in the first divergence that can block.
    sides: HashMap<GroupId, HashMap<Rank, usize>>,
    /// The operations that disagree.
    ops: BTreeSet<Anchor>,
}

impl Splits {
    pub(super) fn side(&self, group: GroupId, rank: Rank) -> Option<usize> {
        self.sides.get(&group)?.get(&rank).copied()
    }

    pub(super) fn disagrees(&self, at: Anchor) -> bool {
        self.ops.contains(&at)
    }
}

/// Partners that fall into sides, largest side first.
struct Divergence {
    sides: Vec<Vec<Anchor>>,
    aspect: Aspect,
    culprits: Vec<Rank>,
    tie: bool,
    /// The culprits' later operations fit the others' if this one is left out.
    skipped: bool,
    echoes: usize,
}

/// `shifted` are the ranks already known to be out of step on a group; they are not compared.
pub(super) fn find(index: &Index<'_>, shifted: &HashSet<(GroupId, Rank)>) -> Mismatches {
    let groups = index.groups.par_iter().enumerate().filter(|(_, group)| group.dispute.is_none());
    let mut all: Vec<Divergence> =
        groups.flat_map_iter(|(id, group)| in_group(index, id, group, shifted)).collect();
    all.par_extend(index.channels.all.par_iter().filter_map(|channel| in_channel(index, channel)));

    let mut splits = Splits::default();
    for divergence in &all {
        splits.ops.extend(divergence.sides.iter().flatten());
        let first = divergence.sides[0][0];
        if divergence.aspect != Aspect::Dtype && index.op(first).seq > 0 {
            let sides = divergence.sides.iter().enumerate();
            let parties =
                sides.flat_map(|(n, side)| side.iter().map(move |&at| (index.rank(at), n)));
            splits.sides.entry(index.group_id(first)).or_insert_with(|| parties.collect());
        }
    }
    let findings =
        without_echoes(index, all).iter().map(|divergence| finding(index, divergence)).collect();
    Mismatches { findings, splits }
}

fn in_group(
    index: &Index<'_>,
    id: GroupId,
    group: &Group<'_>,
    shifted: &HashSet<(GroupId, Rank)>,
) -> Vec<Divergence> {
    let lanes = || group.lanes.iter().filter(|lane| !shifted.contains(&(id, lane.rank)));
    let mut model: HashMap<u32, (SignatureId, Anchor)> = HashMap::new();
    let mut suspect = BTreeSet::new();
    for lane in lanes() {
        let ops = &index.job.timelines[lane.timeline].ops;
        for &op in &lane.ops {
            let (at, op) = (Anchor { timeline: lane.timeline, op: op as usize }, &ops[op as usize]);
            let known = model.entry(op.seq).or_insert((op.signature, at));
            if known.0 == op.signature {
                continue;
            }
            if index.terms(known.1).conflict(index.terms(at)).is_some() {
                suspect.insert(op.seq);
            } else if index.terms(at).detail() > index.terms(known.1).detail() {
                *known = (op.signature, at);
            }
        }
    }

    let mut found: Vec<Divergence> = Vec::new();
    let mut blamed = HashSet::default();
    for seq in suspect {
        let entries: Vec<Anchor> = lanes().filter_map(|lane| index.entry(lane, seq)).collect();
        if may_be_all_to_all(index, &entries) {
            continue;
        }
        let innocent: Vec<Anchor> =
            entries.into_iter().filter(|&at| !blamed.contains(&index.rank(at))).collect();
        match (Divergence::among(index, sides(index, &innocent)), found.last_mut()) {
            (Some(divergence), _) => {
                blamed.extend(divergence.culprits.iter().copied());
                found.push(divergence);
            }
            (None, Some(earlier)) => earlier.echoes += 1,
            (None, None) => {}
        }
    }
    found
}

/// Without names, unequal sizes count only if they block and fit no all-to-all.
fn may_be_all_to_all(index: &Index<'_>, entries: &[Anchor]) -> bool {
    let regular = |&at: &Anchor| {
        let (signature, members) = (index.signature(at), index.group(at).members.len() as i128);
        let (input, output) =
            (elements(&signature.input.shapes), elements(&signature.output.shapes));
        input == output
            || input.saturating_mul(members) == output
            || output.saturating_mul(members) == input
    };
    let size_differs =
        |&at: &Anchor| index.terms(entries[0]).conflict(index.terms(at)) == Some(Aspect::Size);
    entries.iter().all(|&at| index.signature(at).family == Family::Unnamed)
        && entries.iter().any(size_differs)
        && (entries.iter().all(|&at| index.op(at).state == State::Completed)
            || !entries.iter().all(regular))
}

/// Entries that agree, together. One that would fit several sides, being dynamic, takes none.
fn sides(index: &Index<'_>, entries: &[Anchor]) -> Vec<Vec<Anchor>> {
    let mut alike: HashMap<_, Vec<Anchor>> = HashMap::new();
    entries.iter().for_each(|&at| alike.entry(index.terms(at)).or_default().push(at));
    let mut alike: Vec<Vec<Anchor>> = alike.into_values().collect();
    alike.sort_by_key(|entries| (Reverse(index.terms(entries[0]).detail()), entries[0]));

    let mut sides: Vec<Vec<Anchor>> = Vec::new();
    for entries in alike {
        let fits =
            |&side: &usize| index.terms(sides[side][0]).conflict(index.terms(entries[0])).is_none();
        match (0..sides.len()).filter(fits).take(2).collect::<Vec<_>>()[..] {
            [] => sides.push(entries),
            [side] => sides[side].extend(entries),
            _ => {}
        }
    }
    sides.sort_by_key(|side| (Reverse(side.len()), side[0]));
    sides
}

impl Divergence {
    fn among(index: &Index<'_>, sides: Vec<Vec<Anchor>>) -> Option<Self> {
        let usual = index.terms(sides.first()?[0]);
        let aspect =
            sides[1..].iter().filter_map(|side| usual.conflict(index.terms(side[0]))).min()?;
        let ranks: Vec<Vec<Rank>> = sides.iter().map(|side| ranks_of(index, side)).collect();
        let tie = minority::majority(&ranks).is_none();
        let mut divergence = Self {
            culprits: minority::outside_majority(&ranks),
            sides,
            aspect,
            tie,
            skipped: false,
            echoes: 0,
        };
        // A prediction shows a skip in the counts; a dump shows it only as a shift.
        if let ([a, b], Basis::Dump | Basis::Log) = (&divergence.sides[..], index.job.basis) {
            let ahead = match (runs_ahead(index, a[0], b[0]), runs_ahead(index, b[0], a[0])) {
                (true, false) if tie => Some(0),
                (false, true) => Some(1),
                _ => None,
            };
            if let Some(side) = ahead {
                (divergence.culprits, divergence.tie, divergence.skipped) =
                    (ranks[side].clone(), false, true);
            }
        }
        Some(divergence)
    }

    fn culprit_entry(&self, index: &Index<'_>) -> Anchor {
        let mut entries = self.sides.iter().flatten().copied();
        entries.find(|&at| index.rank(at) == self.culprits[0]).unwrap_or(self.sides[0][0])
    }
}

/// Whether the collectives from `ahead` on are those that follow `behind`.
fn runs_ahead(index: &Index<'_>, ahead: Anchor, behind: Anchor) -> bool {
    const ENOUGH: usize = 2;
    const LOOKAHEAD: usize = 32;
    let from = |at: Anchor| {
        let lane = index.group(at).lane(index.rank(at))?;
        let place = index.place(lane, index.op(at).seq)?;
        Some((place..).map_while(move |nth| lane.anchor(nth)))
    };
    let (Some(ahead), Some(behind)) = (from(ahead), from(behind)) else { return false };
    let pairs: Vec<_> = ahead.zip(behind.skip(1)).take(LOOKAHEAD).collect();
    pairs.len() >= ENOUGH
        && pairs.iter().all(|&(a, b)| index.terms(a).conflict(index.terms(b)).is_none())
}

fn in_channel(index: &Index<'_>, channel: &Channel) -> Option<Divergence> {
    let whole =
        [channel.source, channel.destination].iter().all(|&end| index.read_to_end(end).is_some());
    let shifted = index.job.basis == Basis::Prediction
        && whole
        && channel.sends.len() != channel.receives.len();
    if channel.unchecked || shifted {
        return None;
    }
    let pairs = || channel.sends.iter().copied().zip(channel.receives.iter().copied());
    // A batch stays unfinished as a whole, so without numbers its members may pair with others.
    let batched =
        |at: Anchor| index.timeline(at).ops[at.op..].iter().take(2).any(|op| op.joins_previous);
    let mut conflicts = pairs().filter(|&(send, receive)| {
        index.terms(send).conflict(index.terms(receive)).is_some()
            && (channel.numbered || !(batched(send) || batched(receive)))
    });
    let (send, receive) = conflicts.next()?;
    if index.job.basis == Basis::Dump && reordered_by_tags(index, channel) {
        return None;
    }
    let divergence = Divergence::among(index, vec![vec![send], vec![receive]])?;
    Some(Divergence { echoes: conflicts.count(), ..divergence })
}

/// Tags are not recorded. If the same messages completed in another order, tags matched them.
fn reordered_by_tags(index: &Index<'_>, channel: &Channel) -> bool {
    let mut balance: HashMap<_, i64> = HashMap::new();
    for (ops, weight) in [(&channel.sends, 1), (&channel.receives, -1)] {
        for &at in ops {
            if index.op(at).state != State::Completed {
                return false;
            }
            *balance.entry(index.terms(at)).or_default() += weight;
        }
    }
    balance.values().all(|&surplus| surplus == 0)
}

/// One divergence per set of culprits and aspect: the earliest. A tie with a known culprit on one
/// side is that culprit's fault again.
fn without_echoes(index: &Index<'_>, all: Vec<Divergence>) -> Vec<Divergence> {
    let certain: HashSet<Rank> =
        all.iter().filter(|d| !d.tie).flat_map(|d| d.culprits.iter().copied()).collect();
    let mut first: BTreeMap<(Vec<Rank>, Aspect), Divergence> = BTreeMap::new();
    for mut divergence in all {
        if divergence.tie {
            let known =
                |side: &&Vec<Anchor>| side.iter().all(|&at| certain.contains(&index.rank(at)));
            let (guilty, rest): (Vec<_>, Vec<_>) = divergence.sides.iter().partition(known);
            if !guilty.is_empty() && rest.len() == 1 {
                divergence.culprits =
                    sorted(guilty.into_iter().flatten().map(|&at| index.rank(at)));
                divergence.tie = false;
            }
        }
        let key = (divergence.culprits.clone(), divergence.aspect);
        if let Some(mut other) = first.remove(&key) {
            if other.culprit_entry(index) < divergence.culprit_entry(index) {
                std::mem::swap(&mut other, &mut divergence);
            }
            divergence.echoes += other.echoes + 1;
        }
        first.insert(key, divergence);
    }
    first.into_values().collect()
}

fn ranks_of(index: &Index<'_>, side: &[Anchor]) -> Vec<Rank> {
    sorted(side.iter().map(|&at| index.rank(at)))
}

fn finding(index: &Index<'_>, divergence: &Divergence) -> Finding {
    let Divergence { sides, aspect, culprits, .. } = divergence;
    let at = divergence.culprit_entry(index);
    let (subject, noun, fix) = (ranks_phrase(culprits), noun(*aspect), fix(*aspect));
    let place = match (index.op(at).seq, aspect) {
        (seq @ 1.., Aspect::Operation) => {
            format!("collective #{seq} on {}", describe::group(index.group(at)))
        }
        (0, _) => format!("a send and its receive on {}", describe::group(index.group(at))),
        _ => describe::operation(index, at),
    };
    let (code, mut message) = if divergence.skipped {
        (Code::SkippedCollective, format!("{subject} left out {place} and went on with the next."))
    } else if divergence.tie {
        (
            aspect.code(),
            format!("{subject} disagree on the {noun} of {place}, and no side is the majority."),
        )
    } else {
        let differs = verb(culprits, "differs", "differ");
        (aspect.code(), format!("{subject} {differs} from the others in the {noun} of {place}."))
    };
    if divergence.echoes > 0 {
        message +=
            &format!(" It is followed by {}.", count(divergence.echoes, "similar difference"));
    }
    let evidence = sides.iter().map(|side| {
        let ranks = ranks_of(index, side);
        let calls = verb(&ranks, "calls", "call");
        let text = format!("{} {calls} {}", ranks_phrase(&ranks), describe::call(index, side[0]));
        describe::evidence_at(index, ranks, text, side[0])
    });
    let fix = if divergence.skipped { self::fix(Aspect::Operation) } else { fix };
    Finding::new(code, Severity::Error, culprits.clone(), message)
        .with_evidence(evidence)
        .with_fix(fix)
}

fn noun(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Operation => "kind",
        Aspect::Root => "root",
        Aspect::Size => "size",
        Aspect::Dtype => "element type",
    }
}

fn fix(aspect: Aspect) -> &'static str {
    match aspect {
        Aspect::Operation => {
            "Look for a branch that depends on the rank or its data, or a loop that ends early on some ranks. \
             Every member must issue the same collectives in the same order."
        }
        Aspect::Root => {
            "Pass the same root on every member, and check whether the call takes a global or a group rank."
        }
        Aspect::Size => {
            "Pad the tensors to one shape or exchange sizes first. If the sides come from different call sites, \
             a rank has skipped or reordered a call."
        }
        Aspect::Dtype => {
            "Cast to one type before the call. Types of equal width complete and give wrong numbers."
        }
    }
}
