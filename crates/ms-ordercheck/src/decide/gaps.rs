//! What the input does not show: unread files, unseen ranks, and the limits of its producer.

use super::describe::{count, verb};
use super::index::Index;
use super::minority::sorted;
use crate::model::{Basis, Problem, ProblemKind, Timeline, ranks_phrase};
use crate::{Code, Evidence, Finding, Rank, Severity};

pub(super) fn findings(index: &Index<'_>, so_far: &[Finding], partial: bool) -> Vec<Finding> {
    let kinds = [ProblemKind::BadHeader, ProblemKind::Unreadable, ProblemKind::Truncated];
    let mut findings: Vec<Finding> =
        kinds.into_iter().filter_map(|kind| damaged(&index.job.problems, kind)).collect();
    // In logs most ranks are silent for good reasons, and the other findings weigh that.
    if index.job.basis != Basis::Log || so_far.is_empty() {
        findings.extend(missing(index, &super::verdict::culprits(so_far), partial));
    }
    findings.extend(limits(index));
    findings
}

fn damaged(problems: &[Problem], kind: ProblemKind) -> Option<Finding> {
    let mut problems: Vec<&Problem> =
        problems.iter().filter(|problem| problem.kind == kind).collect();
    problems.sort_by_key(|problem| (problem.rank, &problem.path));
    let ranks = sorted(problems.iter().filter_map(|problem| problem.rank));
    let (code, state, fix) = match kind {
        ProblemKind::Truncated => {
            (Code::TruncatedDump, "cut off", "Copy it again, or give the writer time to finish.")
        }
        ProblemKind::BadHeader => {
            (Code::BadHeader, "without a usable header", "Use the file as MindSpore wrote it.")
        }
        ProblemKind::Unreadable => {
            (Code::UnreadableDump, "unreadable", "Use the file as its producer wrote it.")
        }
    };
    let whose =
        if ranks.is_empty() { String::new() } else { format!(" ({})", ranks_phrase(&ranks)) };
    let is = if problems.len() == 1 { "is" } else { "are" };
    let message = format!(
        "{} {is} {state}{whose}; the rest of what was issued there is unknown.",
        count(problems.len(), "file")
    );
    let evidence = problems.iter().map(|problem| Evidence {
        file: Some(problem.path.clone()),
        ..Evidence::new(problem.rank.into_iter().collect(), problem.cause.clone())
    });
    (!problems.is_empty()).then(|| {
        Finding::new(code, Severity::Warning, ranks, message).with_evidence(evidence).with_fix(fix)
    })
}

fn missing(index: &Index<'_>, blamed: &[Rank], partial: bool) -> Option<Finding> {
    let damaged = sorted(index.job.problems.iter().filter_map(|problem| problem.rank));
    let mut ranks = index.unseen_ranks();
    ranks
        .retain(|rank| damaged.binary_search(rank).is_err() && blamed.binary_search(rank).is_err());
    if ranks.is_empty() {
        return None;
    }
    let subject = ranks_phrase(&ranks);
    Some(if partial {
        let message =
            format!("{subject} {} not given and not judged.", verb(&ranks, "was", "were"));
        Finding::new(Code::RanksNotSeen, Severity::Note, ranks, message)
    } else {
        let message = format!(
            "{subject} {} to the job but left no record.",
            verb(&ranks, "belongs", "belong")
        );
        Finding::new(Code::MissingDump, Severity::Warning, ranks, message)
            .with_fix("Collect the files of all hosts into one folder, or pass --partial to judge only these ranks.")
    })
}

fn limits(index: &Index<'_>) -> Vec<Finding> {
    let ranks_where = |test: fn(&Timeline) -> bool| -> Vec<Rank> {
        index
            .job
            .timelines
            .iter()
            .filter(|timeline| test(timeline))
            .map(|timeline| timeline.rank)
            .collect()
    };
    let note = |code, ranks: Vec<Rank>, text: &str| {
        let message = format!("{}: {text}", ranks_phrase(&ranks));
        (!ranks.is_empty()).then(|| Finding::new(code, Severity::Note, ranks, message))
    };
    let assumption = (index.job.basis == Basis::Prediction && !index.job.timelines.is_empty())
        .then(|| {
            let message =
                "this is a prediction. It takes every operation as blocking, Isend and Irecv too.";
            Finding::new(Code::BlockingAssumed, Severity::Note, Vec::new(), message.to_owned())
        });
    let notes = [
        note(
            Code::UncheckedOperations,
            sorted(index.channels.peerless.iter().map(|&(_, rank)| rank)),
            "batched or unnamed sends and receives record no peers and were not checked.",
        ),
        note(
            Code::UncheckedOperations,
            ranks_where(|timeline| timeline.hides_p2p),
            "this version of gloo records no send or receive, so a hang in one of them cannot be seen.",
        ),
        note(
            Code::PartialHistory,
            ranks_where(|timeline| timeline.lacks_history && timeline.groups.iter().any(|group| group.log.is_none())),
            "only the latest or the unfinished operations were dumped. A divergence before them cannot be seen.",
        ),
        assumption,
(index.job.basis == Basis::Log && index.job.timelines.iter().any(|timeline| !timeline.lacks_history)).then(|| {
let message = "NCCL logs launches and no completions, so equal launches do not prove that all finished.";
Finding::new(Code::UncheckedOperations, Severity::Note, Vec::new(), message.to_owned())
}),
];
    notes.into_iter().flatten().collect()
}
