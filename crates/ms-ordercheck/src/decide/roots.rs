//! The ends of the chains of waiting: ranks that others wait for and that wait for nobody.

use super::camp::{Camp, Cause};
use super::describe::{self, verb};
use super::graph::WaitGraph;
use super::index::Index;
use super::terms::elements;
use super::testimony::RECORD_MORE;
use crate::model::{Basis, Family, ranks_phrase, sorted};
use crate::{Code, Finding, Rank, Severity};

pub(super) const LOOK_AT_THE_RANK: &str = "Read that rank's log and take its stack (py-spy dump \
    --pid PID). It is stuck outside communication (loading data, saving, compiling), has failed, \
    or has left the loop early.";
const LOOK_AT_THE_DEVICE: &str = "Check that rank's device and log for a hardware or kernel error \
    (nvidia-smi, npu-smi, dmesg), and whether the process is frozen.";
const LOOK_AT_THE_LINKS: &str = "If the job was really standing still, test the links and devices \
    of these ranks (ms-comm probe, nccl-tests, dmesg). Roots, reduce operators, splits and, in \
    logs, types may be unrecorded, so compare those in the code.";
const LOOK_AT_IDLE_RANKS: &str = "Take the stacks of the ranks that wait for nobody (py-spy dump \
    --pid PID). A current PyTorch records members and peers in its dumps.";

pub(super) fn findings(index: &Index<'_>, graph: &WaitGraph, partial: bool) -> Vec<Finding> {
    let camps_where = |test: &dyn Fn(&Camp) -> bool| -> Vec<usize> {
        (0..graph.camps.len()).filter(|&camp| test(&graph.camps[camp])).collect()
    };
    let for_idle = camps_where(&|camp| graph.idle_awaited(camp).next().is_some());
    let stalled = camps_where(&|camp| matches!(camp.cause, Cause::LeftBehind(_)));
    let for_unread = camps_where(&|camp| matches!(camp.cause, Cause::Unread(_)));
    let complete = camps_where(&|camp| camp.cause == Cause::AllEntered);
    let for_unknown = camps_where(&|camp| matches!(camp.cause, Cause::OneOf(_)));

    let mut findings = not_arrived(index, graph, &for_idle);
    findings.extend(left_behind(index, graph, &stalled));
    findings.extend(graph.camps.iter().filter_map(|camp| overtaken(index, camp)));
    findings.extend(super::unread::findings(index, graph, &for_unread, partial));
    findings.extend(all_entered(index, graph, &complete));
    findings.extend(unknown_partner(index, graph, &for_unknown));
    findings
}

/// The camps in `direct`, largest first, and then those that wait for them.
pub(super) fn chain<'g>(
    graph: &'g WaitGraph,
    direct: &[usize],
) -> impl Iterator<Item = &'g Camp> + use<'g> {
    let mut direct = direct.to_vec();
    direct.sort_by_key(|&camp| std::cmp::Reverse(graph.camps[camp].waiters.len()));
    graph.behind(&direct).into_iter().map(|camp| &graph.camps[camp])
}

fn not_arrived(index: &Index<'_>, graph: &WaitGraph, direct: &[usize]) -> Vec<Finding> {
    let Some(first) = chain(graph, direct).next() else { return Vec::new() };
    let idle = sorted(direct.iter().flat_map(|&camp| graph.idle_awaited(&graph.camps[camp])));
    let waiting: usize = chain(graph, direct).map(|camp| camp.waiters.len()).sum();
    let inferred = direct.iter().filter(|camp| graph.inferred.contains(camp)).count();
    let place = if first.awaited() == idle && index.op(first.at()).seq > 0 && inferred < 2 {
        describe::operation(index, first.at())
    } else {
        "the next operation".to_owned()
    };
    let (subject, it) = (ranks_phrase(&idle), verb(&idle, "it", "them"));
    let mut message = format!(
        "{subject} never arrived at {place}, and {} {} for {it}.",
        describe::count(waiting, "rank"),
        if waiting == 1 { "waits" } else { "wait" },
    );
    if inferred == direct.len() {
        message += " This is by elimination: every other candidate is waiting too.";
    }
    let mut fix = LOOK_AT_THE_RANK.to_owned();
    if waiting < idle.len() && index.op(first.at()).seq > 0 {
        let few = ranks_phrase(&first.ranks(index));
        fix += &format!(" If all of them had finished, the call is one too many on {few}.");
    }
    let last_seen = index
        .timeline_of(idle[0])
        .map(|timeline| describe::last_seen(index, idle.clone(), timeline));
    let evidence = chain(graph, direct).map(|camp| match graph.camp_of(index.rank(camp.at())) {
        Some(number) if graph.inferred.contains(&number) => {
            camp.evidence(index, ", waiting for a partner that is not named")
        }
        _ => camp.waiting(index),
    });
    let finding = Finding::new(Code::RankNotArrived, Severity::Error, idle, message)
        .with_evidence(last_seen)
        .with_evidence(evidence)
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
        Finding::new(Code::RankNotArrived, Severity::Error, stalled, message)
            .with_evidence(evidence)
            .with_fix(LOOK_AT_THE_DEVICE)
    })
}

fn overtaken(index: &Index<'_>, camp: &Camp) -> Option<Finding> {
    let Cause::Overtaken(ahead) = &camp.cause else { return None };
    let message = format!(
        "{} got past {}, which the others cannot finish, so {} on another sequence from there.",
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
        let evidence = chain(graph, &plain).map(|camp| camp.waiting(index));
        findings.push(finding.with_evidence(evidence).with_fix(LOOK_AT_THE_LINKS));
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
    let fix = "Exchange the splits first: what rank i sends to j must equal what j expects from i.";
    let finding = Finding::new(Code::SizeMismatch, Severity::Error, pair, message);
    Some(finding.with_evidence(evidence).with_fix(fix))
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
    let evidence = chain(graph, direct).map(|camp| camp.waiting(index));
    let fix = if index.job.basis == Basis::Log { RECORD_MORE } else { LOOK_AT_IDLE_RANKS };
    Some(finding.with_evidence(evidence).with_fix(fix))
}
