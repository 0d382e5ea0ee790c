//! What logs add to a verdict: causes, the meaning of silence, and the limits of thin evidence.

use std::collections::BTreeSet;

use super::describe::count;
use super::index::Index;
use crate::model::{Basis, Statement, Testimony, ranks_phrase};
use crate::{Code, Evidence, Finding, Rank, Severity};

pub(super) const RECORD_MORE: &str = "Pass the whole logs of all ranks. Next time record dumps: \
    TORCH_FR_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1 (torch_npu: TORCH_HCCL_TRACE_BUFFER_SIZE=2000 \
    TORCH_HCCL_DUMP_ON_TIMEOUT=1 TORCH_HCCL_ENABLE_MONITORING=1), or log every launch with NCCL_DEBUG=INFO \
    NCCL_DEBUG_SUBSYS=INIT,COLL.";

/// Of the `silent` ranks that others wait for, those whose silence shows that they never arrived.
///
/// A rank is also silent when its log was not collected, or when the launcher stopped it before
/// it timed out. Both usually hit many ranks, or whole hosts.
pub(super) fn telling_silence(index: &Index<'_>, silent: &[Rank]) -> Vec<Rank> {
    let testimony = &index.job.testimony;
    let named: Vec<Rank> = silent
        .iter()
        .copied()
        .filter(|rank| testimony.awaited.binary_search(rank).is_ok())
        .collect();
    let suspects = if named.is_empty() { silent } else { &named };
    let is_heard = |rank: &Rank| testimony.heard.binary_search(rank).is_ok();
    let speakers = index.job.timelines.len();
    let lacks_a_host = testimony.host_size.is_some_and(|size| {
        let hosts: BTreeSet<u32> = testimony.heard.iter().map(|rank| rank.get() / size).collect();
        suspects.iter().any(|rank| !hosts.contains(&(rank.get() / size)))
    });
    let is_telling = match suspects.iter().all(is_heard) {
        true => silent.len() <= speakers || named.len() == 1,
        false => silent.len() < speakers && !lacks_a_host,
    };
    if is_telling && testimony.folded.is_none() && testimony.unplaced.is_none() {
        suspects.to_vec()
    } else {
        Vec::new()
    }
}

/// Adds the culprits' own errors to their findings, and findings for what else the logs say.
pub(super) fn add(index: &Index<'_>, findings: &mut Vec<Finding>) {
    let testimony = &index.job.testimony;
    for fault in findings.iter_mut().filter(|finding| finding.severity == Severity::Error) {
        add_causes(testimony, fault);
    }
    findings.extend(failed_unawaited(index, &super::verdict::culprits(findings)));
    if index.job.basis == Basis::Log {
        findings.extend(too_thin(index, findings));
    } else if findings.iter().all(|finding| finding.severity == Severity::Note) {
        findings.extend(trouble_beside_clean_dumps(testimony));
    }
    if let Some(first) = findings.first_mut() {
        first.evidence.extend(testimony.suspects.iter().take(1).map(cite));
    }
    if testimony.other_attempts > 0 {
        let others = count(testimony.other_attempts, "other run");
        let message = format!(
            "the logs also hold {others} of the job. Only the last that went wrong was judged."
        );
        findings.push(Finding::new(Code::OtherAttempts, Severity::Note, Vec::new(), message));
    }
}

fn add_causes(testimony: &Testimony, fault: &mut Finding) {
    let causes: Vec<(Rank, &Statement)> =
        fault.ranks.iter().filter_map(|&rank| Some((rank, testimony.failure(rank)?))).collect();
    if let Some((rank, cause)) = causes.first() {
        fault.message += &format!(" Rank {rank} had failed: {}.", first_sentence(&cause.text));
        fault.fix = Some("Fix that error. The other ranks only waited for this one.".to_owned());
    }
    fault.evidence.splice(0..0, causes.into_iter().map(|(rank, cause)| failure(rank, cause)));
}

/// Ranks that failed, are no culprits, and left no dump that speaks for them.
fn failed_unawaited(index: &Index<'_>, culprits: &[Rank]) -> Option<Finding> {
    let is_news = |rank| {
        culprits.binary_search(&rank).is_err()
            && (index.job.basis == Basis::Log || index.timeline_of(rank).is_none())
    };
    let failures = index.job.testimony.failures.iter();
    let failed: Vec<&(Rank, Statement)> = failures.filter(|(rank, _)| is_news(*rank)).collect();
    let (_, first) = failed.first()?;
    let ranks: Vec<Rank> = failed.iter().map(|(rank, _)| *rank).collect();
    let message = format!(
        "{} failed, though no rank is seen waiting for that: {}.",
        ranks_phrase(&ranks),
        first_sentence(&first.text)
    );
    let evidence = failed.iter().map(|(rank, cause)| failure(*rank, cause));
    let fix = "Fix that error first: a rank that has failed leaves its partners waiting.";
    let finding = Finding::new(Code::RankFailed, Severity::Warning, ranks, message);
    Some(finding.with_evidence(evidence).with_fix(fix))
}

fn trouble_beside_clean_dumps(testimony: &Testimony) -> Option<Finding> {
    let (failures, alarms) = (testimony.failures.first(), testimony.alarms.first());
    let evidence = failures.map(|(rank, cause)| failure(*rank, cause)).or(alarms.map(cite))?;
    let message = "the dumps show no fault, but the logs do not show a healthy job.".to_owned();
    let fix = "Check that the dumps and the logs are of one run, and pass the logs alone too.";
    let finding = Finding::new(Code::DumpsOutOfStep, Severity::Warning, Vec::new(), message);
    Some(finding.with_evidence([evidence]).with_fix(fix))
}

fn too_thin(index: &Index<'_>, findings: &[Finding]) -> Option<Finding> {
    let testimony = &index.job.testimony;
    let has = |severity| findings.iter().any(|finding| finding.severity == severity);
    let has_operations = index.job.timelines.iter().any(|timeline| !timeline.ops.is_empty());
    let (message, statement) = match (
        &testimony.folded,
        &testimony.unplaced,
        testimony.alarms.first(),
    ) {
        _ if has(Severity::Error) => return None,
        (Some(folded), ..) => (
            "the launcher folded the workers' lines, so silence proves nothing (set RAY_DEDUP_LOGS=0).",
            Some(folded),
        ),
        (_, Some(unplaced), _) => {
            ("some lines cannot be tied to a global rank or to a group.", Some(unplaced))
        }
        _ if has(Severity::Warning) => return None,
        (.., Some(alarm)) => (
            "the logs show no rank at fault, but they do not show a healthy job either.",
            Some(alarm),
        ),
        _ if !has_operations => ("the logs say nothing about the job's communication.", None),
        _ => return None,
    };
    let finding =
        Finding::new(Code::TooFewRanks, Severity::Warning, Vec::new(), message.to_owned());
    Some(finding.with_evidence(statement.map(cite)).with_fix(RECORD_MORE))
}

fn first_sentence(text: &str) -> &str {
    text.split(". ").next().unwrap_or(text).trim_end_matches('.')
}

fn failure(rank: Rank, cause: &Statement) -> Evidence {
    Evidence {
        ranks: vec![rank],
        text: format!("rank {rank} failed: {}", cause.text),
        ..cite(cause)
    }
}

fn cite(statement: &Statement) -> Evidence {
    Evidence {
        file: Some(statement.path.clone()),
        line: Some(u64::from(statement.line)).filter(|&line| line > 0),
        ..Evidence::new(Vec::new(), statement.text.clone())
    }
}
