//! Sums the findings up into a report.

use super::describe::{self, count};
use super::graph::WaitGraph;
use super::index::Index;
use super::minority::sorted;
use crate::model::{Basis, State, ranks_phrase};
use crate::report::{Anchor, Row, Wait};
use crate::{Code, Finding, Rank, Report, Severity, Verdict};

/// How much of the side-by-side view is prepared: findings, ranks in each, operations each way.
const SHOWN_FINDINGS: usize = 10;
const SHOWN_RANKS: usize = 6;
const SHOWN_AROUND: usize = 4;

pub(super) fn culprits(findings: &[Finding]) -> Vec<Rank> {
    sorted(
        findings
            .iter()
            .filter(|f| f.severity == Severity::Error)
            .flat_map(|f| f.ranks.iter().copied()),
    )
}

pub(super) fn report(index: &Index<'_>, graph: &WaitGraph, mut findings: Vec<Finding>) -> Report {
    findings.sort_by_key(|finding| finding.severity);
    for finding in findings.iter_mut().take(SHOWN_FINDINGS) {
        for evidence in finding.evidence.iter_mut().take(SHOWN_RANKS) {
            evidence.context = evidence.anchor.map(|at| context(index, at)).unwrap_or_default();
        }
    }
    let timelines = &index.job.timelines;
    let operations = timelines.iter().map(|timeline| timeline.ops.len()).sum();
    let (verdict, culprit_ranks) = (verdict(index, &findings), culprits(&findings));
    let summary = summary(index, verdict, &findings, &culprit_ranks, operations);
    let waits = waits(index, graph, &findings);

    let mut report = Report::new(verdict, summary, findings, waits);
    report.victim_ranks = sorted(graph.camps.iter().flat_map(|camp| camp.ranks(index)));
    report.victim_ranks.retain(|rank| culprit_ranks.binary_search(rank).is_err());
    report.culprit_ranks = culprit_ranks;
    report.unseen_ranks = index.unseen_ranks();
    (report.ranks_read, report.operations_read) = (timelines.len(), operations);
    report
}

fn verdict(index: &Index<'_>, findings: &[Finding]) -> Verdict {
    let mut faults =
        findings.iter().filter(|finding| finding.severity == Severity::Error).peekable();
    if index.job.timelines.is_empty() && index.job.basis != Basis::Log {
        Verdict::BadInput
    } else if faults.peek().is_some() {
        let only_arguments =
            faults.all(|fault| matches!(fault.code, Code::SizeMismatch | Code::DtypeMismatch));
        if only_arguments { Verdict::Mismatch } else { Verdict::Hang }
    } else if findings.iter().any(|finding| finding.severity == Severity::Warning) {
        Verdict::Inconclusive
    } else {
        Verdict::Healthy
    }
}

fn summary(
    index: &Index<'_>,
    verdict: Verdict,
    findings: &[Finding],
    culprits: &[Rank],
    operations: usize,
) -> String {
    let read = format!(
        "{} of {}",
        count(operations, "operation"),
        count(index.job.timelines.len(), "rank")
    );
    let faults = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    match (verdict, findings.first()) {
        (Verdict::BadInput, _) => "No rank's operations could be read.".to_owned(),
        (Verdict::Healthy, _) | (_, None) => format!("No fault in {read}."),
        _ if faults > 1 => format!("{faults} independent faults, on {}.", ranks_phrase(culprits)),
        (_, Some(first)) => first.message.clone(),
    }
}

fn context(index: &Index<'_>, at: Anchor) -> Vec<Row> {
    let end = index.timeline(at).ops.len().min(at.op + SHOWN_AROUND + 1);
    let row = |op: usize| {
        let here = Anchor { op, ..at };
        Row {
            offset: op as isize - at.op as isize,
            operation: describe::operation(index, here),
            arguments: describe::arguments(index, here),
            unfinished: index.op(here).state == State::Unfinished,
        }
    };
    (at.op.saturating_sub(SHOWN_AROUND)..end).map(row).collect()
}

fn waits(index: &Index<'_>, graph: &WaitGraph, findings: &[Finding]) -> Vec<Wait> {
    let camps = graph.camps.iter().map(|camp| Wait {
        ranks: camp.ranks(index),
        operation: describe::operation(index, camp.at()),
        awaited: camp.awaited().to_vec(),
    });
    // The replay runs past a missing operation, so there the finding says who would wait.
    let predicted = findings
        .iter()
        .filter(|_| graph.camps.is_empty() && index.job.basis == Basis::Prediction)
        .take(1);
    let sides = predicted.flat_map(|finding| &finding.evidence).filter_map(|evidence| {
        let culprits = &findings[0].ranks;
        let is_culprit = evidence.ranks.iter().any(|rank| culprits.contains(rank));
        Some(Wait {
            ranks: evidence.ranks.clone(),
            operation: describe::operation(index, evidence.anchor?),
            awaited: if is_culprit { Vec::new() } else { culprits.clone() },
        })
    });
    camps.chain(sides).collect()
}
