//! Time that all ranks lose alike. Every job loses some, so only large shares are findings.

use std::collections::BTreeMap;

use super::Facts;
use super::excess::lower_median;
use super::meeting::{Meeting, Member};
use crate::model::{Call, Role, Step};
use crate::{Code, Finding, Source, words};

const STALL_SHARE: f64 = 0.10;
const IDLE_SHARE: f64 = 0.25;
const COMMUNICATION_SHARE: f64 = 0.40;

pub(super) fn findings(facts: &Facts<'_>, has_slow_link: bool) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        [stalls(facts), unseen_rank(facts)].into_iter().flatten().collect();
    if findings.is_empty() && !has_slow_link {
        findings.extend(exposed_communication(facts));
    }
    findings.extend(idle_devices(facts));
    findings
}

/// The middle rank's sum, for each step, of a time that all members of a call lose, and the
/// operator with most of it. A collective whose partners were not read stands alone.
fn lost_in_calls<'a>(
    facts: &Facts<'a>,
    lost: impl Fn(&[&Call]) -> Option<f64>,
) -> Option<(f64, &'a str)> {
    let ranks = facts.ranks;
    let mut alone = Vec::new();
    if facts.meetings.is_empty() {
        let collectives =
            Member::all(ranks).filter(|member| member.call(ranks).role == Role::Collective);
        alone.extend(collectives.map(|member| Meeting { members: vec![member] }));
    }
    let (mut by_rank, mut by_op) = (BTreeMap::<usize, f64>::new(), BTreeMap::<&str, f64>::new());
    for meeting in facts.meetings.iter().chain(&alone) {
        let calls: Vec<&Call> = meeting.calls(ranks).map(|(_, call)| call).collect();
        let (_, last) = meeting.last(ranks);
        if let Some(lost) = lost(&calls).map(|lost| lost.max(0.0) * last.exposure()) {
            meeting.ranks().for_each(|rank| *by_rank.entry(rank).or_default() += lost);
            *by_op.entry(&last.op).or_default() += lost;
        }
    }
    let cost = lower_median(by_rank.into_values())? / facts.step_count;
    // Calls that run side by side lose the same time only once.
    let exposed = ranks.iter().filter_map(|rank| rank.mean(Step::exposed_communication));
    let (op, _) = by_op.into_iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    Some((exposed.reduce(f64::max).map_or(cost, |exposed| cost.min(exposed)), op))
}

fn all_spend(facts: &Facts<'_>) -> &'static str {
    if facts.ranks.len() == 1 { "This rank spends" } else { "All ranks alike spend" }
}

fn shortest(calls: &[&Call]) -> f64 {
    calls.iter().map(|call| call.duration()).fold(f64::INFINITY, f64::min)
}

fn transit(calls: &[&Call]) -> Option<f64> {
    calls.iter().filter_map(|call| Some(call.inside?.transit)).max().map(|time| time.get() as f64)
}

fn stalls(facts: &Facts<'_>) -> Option<Finding> {
    let stalled = |calls: &[&Call]| {
        let idle = calls.iter().filter_map(|call| Some(call.inside?.idle)).min()?;
        Some((shortest(calls) - transit(calls)?).min(idle.get() as f64))
    };
    let (cost, op) =
        lost_in_calls(facts, stalled).filter(|(cost, _)| facts.matters(*cost, STALL_SHARE))?;
    let moving = lost_in_calls(facts, transit).map_or(0.0, |(time, _)| time);
    let message = format!(
        "{} {} a step idle inside communication operators, mostly {op}, while moving the data takes {}.",
        all_spend(facts),
        words::time(cost),
        words::time(moving),
    );
    Some(Finding::new(Code::IdleInCommunication, Vec::new(), cost, &message))
}

fn unseen_rank(facts: &Facts<'_>) -> Option<Finding> {
    let least_wait = |calls: &[&Call]| {
        calls.iter().filter_map(|call| Some(call.inside?.wait)).min().map(|wait| wait.get() as f64)
    };
    let (cost, op) = lost_in_calls(facts, least_wait)
        .filter(|(cost, _)| !facts.missing.is_empty() && facts.matters(*cost, STALL_SHARE))?;
    let message = format!(
        "Even the last rank to arrive waits {} a step, mostly in {op}, so the late one was not read: {}.",
        words::time(cost),
        words::ranks(&facts.missing),
    );
    Some(Finding::new(Code::UnseenRank, facts.missing.clone(), cost, &message))
}

fn exposed_communication(facts: &Facts<'_>) -> Option<Finding> {
    let in_calls = lost_in_calls(facts, |calls| Some(shortest(calls)));
    let cost = exposed_in_tables(facts)
        .or(in_calls.map(|(cost, _)| cost))
        .filter(|cost| facts.matters(*cost, COMMUNICATION_SHARE))?;
    let message = format!(
        "{} {} a step in communication that no computing hides{}.",
        all_spend(facts),
        words::time(cost),
        in_calls.map_or(String::new(), |(_, op)| format!(", mostly {op}")),
    );
    let mut finding = Finding::new(Code::ExposedCommunication, Vec::new(), cost, &message);
    finding.evidence.push(if facts.missing.is_empty() && facts.ranks.len() > 1 {
        "This counts only the time after the last member has arrived.".to_owned()
    } else {
        "Some of this may be waiting for ranks that were not read.".to_owned()
    });
    Some(finding)
}

/// Where step tables are all there is, the least waiting rank bounds what all lose.
fn exposed_in_tables(facts: &Facts<'_>) -> Option<f64> {
    let mut steps = facts.ranks.iter().flat_map(|rank| &rank.steps);
    if !facts.meetings.is_empty() || steps.any(|step| step.source != Source::StepTable) {
        return None;
    }
    let exposed = |step: &Step| step.times.exposed_without_receive.get() as f64;
    facts.ranks.iter().filter_map(|rank| rank.mean(exposed)).reduce(f64::min)
}

/// On a host, time outside spans is merely not instrumented.
fn idle_devices(facts: &Facts<'_>) -> Option<Finding> {
    let least = facts
        .ranks
        .iter()
        .filter(|rank| !rank.on_host)
        .filter_map(|rank| rank.mean(Step::free))
        .reduce(f64::min)?;
    let message = format!(
        "Every device is without work for at least {} a step, waiting for its host.",
        words::time(least)
    );
    facts
        .matters(least, IDLE_SHARE)
        .then(|| Finding::new(Code::IdleDevices, Vec::new(), least, &message))
}
