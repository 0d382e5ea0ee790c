//! The ends of the chains of waiting: ranks that others wait for and that wait for nobody.

use foldhash::HashSet;

use super::camp::{Camp, Cause};
use super::describe::{self, verb};
use super::graph::WaitGraph;
use super::index::Index;
use super::minority::sorted;
use super::terms::elements;
use crate::model::{Family, ProblemKind, ranks_phrase};
use crate::report::Anchor;
use crate::{Code, Finding, Rank, Severity};

pub(super) const LOOK_AT_THE_RANK: &str = "Read that rank's log and take its stack (py-spy dump --pid PID). It is \
    stuck outside communication (loading data, saving, compiling), has failed, or has left the loop early.";

pub(super) fn findings(index: &Index<'_>, graph: &WaitGraph, partial: bool) -> Vec<Finding> {
    let camps_where = |test: &dyn Fn(&Camp) -> bool| -> Vec<usize> {
        (0..graph.camps.len()).filter(|&camp| test(&graph.camps[camp])).collect()
    };
    let mut findings =
        not_arrived(index, graph, &camps_where(&|camp| graph.idle_awaited(camp).next().is_some()));
    findings.extend(left_behind(
        index,
        graph,
        &camps_where(&|camp| matches!(camp.cause, Cause::LeftBehind(_))),
    ));
    findings.extend(graph.camps.iter().filter_map(|camp| overtaken(index, camp)));
    findings.extend(unread(
        index,
        graph,
        &camps_where(&|camp| matches!(camp.cause, Cause::Unread(_))),
        partial,
    ));
    findings.extend(all_entered(
        index,
        graph,
        &camps_where(&|camp| camp.cause == Cause::AllEntered),
    ));
    findings.extend(unknown_partner(
        index,
        graph,
        &camps_where(&|camp| matches!(camp.cause, Cause::OneOf(_))),
    ));
    findings
}

/// The camps in `direct`, largest first, and then those that wait for them.
fn chain<'g>(graph: &'g WaitGraph, direct: &[usize]) -> impl Iterator<Item = &'g Camp> + use<'g> {
    let mut direct = direct.to_vec();
    direct.sort_by_key(|&camp| std::cmp::Reverse(graph.camps[camp].waiters.len()));
    graph.behind(&direct).into_iter().map(|camp| &graph.camps[camp])
}

fn not_arrived(index: &Index<'_>, graph: &WaitGraph, direct: &[usize]) -> Vec<Finding> {
    let Some(first) = chain(graph, direct).next() else { return Vec::new() };
    let idle = sorted(direct.iter().flat_map(|&camp| graph.idle_awaited(&graph.camps[camp])));
    let waiting: usize = chain(graph, direct).map(|camp| camp.waiters.len()).sum();
    let place = match first.awaited() == idle {
        true if index.op(first.at()).seq > 0 => describe::operation(index, first.at()),
        _ => "the next operation".to_owned(),
    };
    let (subject, it) = (ranks_phrase(&idle), verb(&idle, "it", "them"));
    let mut message = format!(
        "{subject} never arrived at {place}, and {} {} for {it}.",
        describe::count(waiting, "rank"),
        if waiting == 1 { "waits" } else { "wait" },
    );
    if direct.iter().all(|camp| graph.inferred.contains(camp)) {
        message += &format!(
            " The input does not name the awaited rank; no other candidate is free, which leaves {it}."
        );
    }
    let mut fix = LOOK_AT_THE_RANK.to_owned();
    if waiting < idle.len() && index.op(first.at()).seq > 0 {
        let few = ranks_phrase(&first.ranks(index));
        fix += &format!(" If all of them had finished, the call is one too many on {few}.");
    }
    let last_seen = index
        .timeline_of(idle[0])
        .map(|timeline| describe::last_seen(index, idle.clone(), timeline));
    let finding = Finding::new(Code::RankNotArrived, Severity::Error, idle, message)
        .with_evidence(last_seen)
        .with_evidence(chain(graph, direct).map(|camp| camp.waiting(index)))
        .with_fix(fix);
    let p2p =
        direct.iter().map(|&camp| &graph.camps[camp]).find(|camp| index.op(camp.at()).seq == 0);
    [finding]
        .into_iter()
        .chain(p2p.map(|camp| unmatched_note(index, camp, graph.idle_awaited(camp).collect())))
        .collect()
}

/// A dump cannot tell a peer that is late from one whose program lacks the call, so both are said.
pub(super) fn unmatched_note(index: &Index<'_>, camp: &Camp, absent: Vec<Rank>) -> Finding {
    let message = format!(
        "rank {}'s {} has no counterpart. If {} never meant to issue one, the peer or the count is wrong.",
        index.rank(camp.at()),
        describe::operation(index, camp.at()),
        ranks_phrase(&absent),
    );
    Finding::new(Code::UnmatchedP2p, Severity::Note, absent, message)
}

fn left_behind(index: &Index<'_>, graph: &WaitGraph, direct: &[usize]) -> Option<Finding> {
    let stalled = sorted(direct.iter().flat_map(|&camp| graph.camps[camp].ranks(index)));
    let message = format!(
        "{} never finished an operation that {} partners completed, and got no further.",
        ranks_phrase(&stalled),
        verb(&stalled, "its", "their"),
    );
    let evidence = chain(graph, direct).map(|camp| match &camp.cause {
        Cause::LeftBehind(done) => {
            camp.evidence(index, &format!(", which {} completed", ranks_phrase(done)))
        }
        _ => camp.waiting(index),
    });
    (!direct.is_empty()).then(|| {
        Finding::new(Code::RankNotArrived, Severity::Error, stalled, message).with_evidence(evidence).with_fix(
            "Check that rank's device and log for a hardware or kernel error (nvidia-smi, npu-smi, dmesg), and \
             whether the process is frozen.",
        )
    })
}

fn overtaken(index: &Index<'_>, camp: &Camp) -> Option<Finding> {
    let Cause::Overtaken(ahead) = &camp.cause else { return None };
    let message = format!(
        "{} got past {} and further collectives that no other member issued, so {} on another sequence from there.",
        ranks_phrase(ahead),
        describe::operation(index, camp.at()),
        verb(ahead, "it is", "they are"),
    );
    let finding = Finding::new(Code::OpMismatch, Severity::Error, ahead.clone(), message);
    let last_seen = index
        .timeline_of(ahead[0])
        .map(|timeline| describe::last_seen(index, ahead.clone(), timeline));
    Some(finding.with_evidence([camp.evidence(index, "")]).with_evidence(last_seen).with_fix(
        "Look for collectives in a branch that only these ranks take, such as logging or evaluation.",
    ))
}

/// Ranks without a whole dump are blamed only where no readable rank explains the wait.
fn unread(index: &Index<'_>, graph: &WaitGraph, direct: &[usize], partial: bool) -> Vec<Finding> {
    let mut excused = HashSet::default();
    for camp in direct.iter().map(|&camp| &graph.camps[camp]) {
        for &rank in camp.awaited() {
            if !excused.contains(&rank) && may_be_held_up(index, graph, rank, camp.at()) {
                excused.insert(rank);
            }
        }
    }
    let unexplained =
        |&camp: &usize| !graph.camps[camp].awaited().iter().any(|rank| excused.contains(rank));
    let direct: Vec<usize> = direct.iter().copied().filter(unexplained).collect();
    let awaited = sorted(direct.iter().flat_map(|&camp| graph.camps[camp].awaited()).copied());
    let damage = |rank| {
        index
            .job
            .problems
            .iter()
            .find(|problem| problem.rank == Some(rank))
            .map(|problem| problem.kind)
    };
    let code_of = |rank| match damage(rank) {
        Some(ProblemKind::Truncated) => Code::TruncatedDump,
        None if partial => Code::TooFewRanks,
        _ => Code::MissingDump,
    };
    let finding = |code| {
        let ranks: Vec<Rank> =
            awaited.iter().copied().filter(|&rank| code_of(rank) == code).collect();
        let subject = ranks_phrase(ranks.first().map(|_| &ranks[..])?);
        let (severity, state, fix) = match code {
            Code::TooFewRanks => {
                (Severity::Warning, "which this check leaves out", "Add those ranks to the input.")
            }
            Code::TruncatedDump => (Severity::Error, "whose dump is cut off", LOOK_AT_THE_RANK),
            _ => (Severity::Error, "which left no readable dump", READ_THE_LOG),
        };
        let message =
            format!("the others wait for {subject}, {state}. No readable rank explains the wait.");
        let evidence = chain(graph, &direct).map(|camp| camp.waiting(index));
        Some(Finding::new(code, severity, ranks, message).with_evidence(evidence).with_fix(fix))
    };
    [Code::MissingDump, Code::TruncatedDump, Code::TooFewRanks]
        .into_iter()
        .filter_map(finding)
        .collect()
}

const READ_THE_LOG: &str = "Read that rank's log: a process that crashed, was killed or froze writes no dump. Check \
    also that its file was collected.";

/// Whether the unread `rank`, awaited at `waiter`, may itself be waiting for a known fault.
fn may_be_held_up(index: &Index<'_>, graph: &WaitGraph, rank: Rank, waiter: Anchor) -> bool {
    if index.op(waiter).seq == 0 {
        let channels = index.channels.all.iter();
        let mut peers = channels.filter_map(|c| {
            [(c.source, c.destination), (c.destination, c.source)]
                .into_iter()
                .find(|ends| ends.0 == rank)
        });
        if peers.any(|(_, peer)| graph.is_held_up(peer)) {
            return true;
        }
    }
    // The waiter got here through its own group of some kind. If a member of the unread rank's
    // group of that kind is held up short of the same count, the unread rank cannot have passed.
    let own_groups =
        index.group_of[waiter.timeline].iter().filter(|&&id| id != index.group_id(waiter));
    own_groups.map(|&id| &index.groups[id]).any(|own| {
        let passed = own.lane(index.rank(waiter)).map_or(0, |lane| {
            let earlier = lane.ops.partition_point(|&op| (op as usize) < waiter.op);
            earlier.checked_sub(1).and_then(|nth| lane.anchor(nth)).map_or(0, |at| index.op(at).seq)
        });
        let mut alike =
            index.groups.iter().filter(|group| group.kind() == own.kind() && group.contains(rank));
        passed > 0
            && alike.any(|group| {
                let used = group.lanes.iter().filter(|lane| index.issued(lane) > 0 || passed == 1);
                used.into_iter()
                    .any(|lane| graph.is_held_up(lane.rank) && index.issued(lane) < passed)
            })
    })
}

fn all_entered(index: &Index<'_>, graph: &WaitGraph, direct: &[usize]) -> Vec<Finding> {
    let (mut findings, mut plain) = (Vec::new(), Vec::new());
    for &camp in direct {
        match unbalanced_all_to_all(index, &graph.camps[camp]) {
            Some(finding) => findings.push(finding),
            None => plain.push(camp),
        }
    }
    if let Some(first) = chain(graph, &plain).next() {
        let ranks = sorted(plain.iter().flat_map(|&camp| graph.camps[camp].ranks(index)));
        let message = format!(
            "every member entered {}, nothing recorded differs, and it does not finish. That points to the network, \
             a device or the library, not to a rank's program.",
            describe::operation(index, first.at()),
        );
        let finding = Finding::new(Code::AllRanksEntered, Severity::Warning, ranks, message);
        findings.push(finding.with_evidence(chain(graph, &plain).map(|camp| camp.waiting(index))).with_fix(
            "If the job was really standing still, test the links and devices of these ranks (ms-comm probe, \
             nccl-tests, dmesg). Roots, reduce operators and splits are not recorded, so compare those in the code.",
        ));
    }
    findings
}

/// Sizes may differ in an all-to-all, but what all send must equal what all expect.
fn unbalanced_all_to_all(index: &Index<'_>, camp: &Camp) -> Option<Finding> {
    let signatures = || camp.waiters.iter().map(|&at| index.signature(at));
    let group = index.group(camp.at());
    let recorded = signatures().all(|s| {
        s.family == Family::AllToAll && !s.input.shapes.is_empty() && !s.output.shapes.is_empty()
    });
    let sent = signatures().map(|s| elements(&s.input.shapes)).fold(0, i128::saturating_add);
    let expected = signatures().map(|s| elements(&s.output.shapes)).fold(0, i128::saturating_add);
    if !recorded || !group.listed || camp.waiters.len() < group.members.len() || sent == expected {
        return None;
    }
    let (pair, whom) = match camp.waiters.len() {
        2 => (camp.ranks(index), ""),
        _ => (Vec::new(), " The input lacks the splits, so it cannot show which pair disagrees."),
    };
    let operation = describe::operation(index, camp.at());
    let message = format!(
        "in {operation} the ranks send {sent} elements in all but expect {expected}.{whom}"
    );
    let evidence = camp.waiters.iter().map(|&at| {
        let text = format!("rank {} passes {}", index.rank(at), describe::arguments(index, at));
        describe::evidence_at(index, vec![index.rank(at)], text, at)
    });
    Some(Finding::new(Code::SizeMismatch, Severity::Error, pair, message).with_evidence(evidence).with_fix(
        "Exchange the splits first: what rank i sends to j must equal what j expects from i.",
    ))
}

fn unknown_partner(index: &Index<'_>, graph: &WaitGraph, direct: &[usize]) -> Option<Finding> {
    let first = chain(graph, direct).next()?;
    let Cause::OneOf(candidates) = &first.cause else { return None };
    let free: Vec<Rank> =
        candidates.iter().copied().filter(|&rank| graph.camp_of(rank).is_none()).collect();
    let suspects = match &free[..] {
        [] => String::new(),
        free => format!(" It may be any of {}.", ranks_phrase(free)),
    };
    let ranks = first.ranks(index);
    let message = format!(
        "{} {} in {}, but the input does not say for whom.{suspects}",
        ranks_phrase(&ranks),
        verb(&ranks, "waits", "wait"),
        describe::operation(index, first.at()),
    );
    let finding = Finding::new(Code::TooFewRanks, Severity::Warning, ranks, message);
    Some(finding.with_evidence(chain(graph, direct).map(|camp| camp.waiting(index))).with_fix(
        "Take the stacks of the ranks that wait for nobody (py-spy dump --pid PID). A current PyTorch records \
         members and peers in its dumps.",
    ))
}
