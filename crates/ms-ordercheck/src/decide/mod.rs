//! From a job to a report: plain functions over the model, the same for every format.
//!
//! Disagreements are found first, by comparing partners. Then the ranks are placed where they
//! wait (`replay` for a prediction, `standstill` for a dump), and the roots and cycles of the
//! wait-for graph name the culprits.

mod camp;
mod channels;
mod counts;
mod cycle;
mod describe;
mod disputes;
mod gaps;
mod graph;
mod groups;
mod habits;
mod index;
mod left_over;
mod minority;
mod mismatch;
mod replay;
mod roots;
mod standstill;
mod terms;
mod testimony;
mod unread;
mod verdict;

use crate::Report;
use crate::model::{Basis, Job};
use index::Index;

/// With `partial`, ranks that left no input are not held against the job.
pub(crate) fn judge(job: &Job, partial: bool) -> Report {
    let index = Index::new(job);
    let mut findings = disputes::findings(&index);
    let uneven = match job.basis {
        Basis::Prediction => counts::find(&index),
        Basis::Dump | Basis::Log => counts::Uneven::default(),
    };
    let mismatches = mismatch::find(&index, &uneven.shifted);
    findings.extend(uneven.findings);
    findings.extend(mismatches.findings);

    let camps = match job.basis {
        Basis::Prediction => replay::stuck_camps(&index),
        Basis::Dump | Basis::Log => standstill::camps(&index, &mismatches.splits),
    };
    let graph = graph::WaitGraph::new(&index, camps, &verdict::culprits(&findings));
    findings.extend(cycle::findings(&index, &graph));
    findings.extend(roots::findings(&index, &graph, partial));
    if job.basis == Basis::Dump && findings.is_empty() {
        findings.extend(left_over::findings(&index));
    }
    let testimony = &job.testimony;
    if job.basis == Basis::Log
        && findings.is_empty()
        && testimony.alarms.is_empty()
        && !testimony.has_ended
    {
        findings.extend(cycle::suspected(&index));
    }
    findings.extend(gaps::findings(&index, &findings, partial));
    testimony::add(&index, &mut findings);
    verdict::report(&index, &graph, findings)
}
