//! Ranks and stages that compute for longer than their peers.

use super::excess::{self, Excess, lower_median};
use super::operators::Usage;
use super::stages::Stage;
use super::{BLAME_SHARE, Facts, waits};
use crate::model::Step;
use crate::{Code, Finding, words};

/// How much longer than its peers a rank, and a stage, must compute.
const RANK_MARGIN: f64 = 0.05;
const STAGE_MARGIN: f64 = 0.10;
/// A finding names at most this many operators, each with at least this share of its cost.
const NAMED_OPERATORS: usize = 5;
const NAMED_SHARE: f64 = 0.05;

/// A stage, and how long its usual member computes in a step.
struct Load<'a> {
    stage: &'a Stage,
    computing: f64,
}

pub(super) fn findings(facts: &Facts<'_>) -> Vec<Finding> {
    let mut findings: Vec<Finding> =
        facts.stages.iter().flat_map(|stage| within_stage(facts, &stage.members)).collect();
    findings.extend(between_stages(facts));
    findings
}

fn within_stage(facts: &Facts<'_>, members: &[usize]) -> Vec<Finding> {
    let mut slow = excess::over_peers(facts.ranks, members, Step::computing);
    let compared = slow.len();
    slow.retain(|one| {
        one.stands_out
            && facts.matters(one.mean, BLAME_SHARE)
            && one.mean >= one.peers * RANK_MARGIN
    });
    if slow.len() == compared && compared > 0 {
        let cost: f64 = slow.iter().map(|one| one.mean).sum();
        let ranks = words::ranks(&facts.numbers(members));
        let message = format!(
            "{ranks} take turns at computing longer than the rest, by {} a step.",
            words::time(cost)
        );
        return vec![Finding::new(Code::RotatingStraggler, Vec::new(), cost, &message)];
    }
    let healthy: Vec<usize> =
        members.iter().copied().filter(|&rank| slow.iter().all(|one| one.rank != rank)).collect();
    let usual = Usage::of(facts.profiles(&healthy));
    excess::fold(slow).iter().map(|group| slow_ranks(facts, group, &usual)).collect()
}

fn slow_ranks(facts: &Facts<'_>, group: &[Excess], usual: &Usage<'_>) -> Finding {
    let culprits: Vec<usize> = group.iter().map(|one| one.rank).collect();
    let (worst, usage) = (&group[0], Usage::of(facts.profiles(&culprits)));
    let (code, cause) = if usage.grew_by_calls(usual) {
        (Code::UnevenWork, "More work than the peers have")
    } else if facts.ranks[worst.rank].on_host {
        (Code::SlowDevice, "Slow computing")
    } else if usage.is_known() && usual.is_known() && !usage.slowed_throughout(usual) {
        (Code::SlowDevice, "Slow operators")
    } else {
        (Code::SlowDevice, "A slow device")
    };
    let message = format!(
        "{cause} on {}: {} of computing a step, against {} on the peers.",
        words::ranks(&facts.numbers(&culprits)),
        words::time(worst.peers + worst.mean),
        words::time(worst.peers),
    );
    let mut finding = explained(facts, code, &culprits, worst.mean, message, &usage, usual);
    finding.evidence.extend(worst.steps_evidence());
    finding
}

fn between_stages(facts: &Facts<'_>) -> Vec<Finding> {
    let loads: Vec<Load<'_>> = facts.stages.iter().filter_map(|stage| load(facts, stage)).collect();
    loads.iter().filter_map(|load| overloaded(facts, load, &loads)).collect()
}

/// The lower median keeps one slow device from condemning its stage.
fn load<'a>(facts: &Facts<'_>, stage: &'a Stage) -> Option<Load<'a>> {
    let means = facts.profiles(&stage.members).filter_map(|rank| rank.mean(Step::computing));
    Some(Load { stage, computing: lower_median(means)? })
}

fn overloaded(facts: &Facts<'_>, load: &Load<'_>, all: &[Load<'_>]) -> Option<Finding> {
    let Stage { number, members } = load.stage;
    let others = || all.iter().filter(|other| other.stage.number != *number);
    let usual_computing = lower_median(others().map(|other| other.computing))?;
    let cost = load.computing - usual_computing;
    if !facts.matters(cost, BLAME_SHARE) || cost < usual_computing * STAGE_MARGIN {
        return None;
    }
    let typical = others().find(|other| other.computing == usual_computing)?;
    let usage = Usage::of(facts.profiles(members));
    let usual = Usage::of(facts.profiles(&typical.stage.members));
    let ranks = words::ranks(&facts.numbers(members));
    let (code, cause) = if members.len() == 1 && usage.slowed_throughout(&usual) {
        let cause =
            format!("A slow device on {ranks}, which runs the same operators as the others");
        (Code::SlowDevice, cause)
    } else {
        (Code::UnbalancedStage, format!("Pipeline stage {number} ({ranks}) is overloaded"))
    };
    let others = if all.len() == 2 { "the other stage" } else { "a typical stage" };
    let message = format!(
        "{cause}: {} of computing a step, against {} on {others}.",
        words::time(load.computing),
        words::time(usual_computing)
    );
    Some(explained(facts, code, members, cost, message, &usage, &usual))
}

/// Adds the operators that make the difference, and who waits.
fn explained(
    facts: &Facts<'_>,
    code: Code,
    culprits: &[usize],
    cost: f64,
    mut message: String,
    usage: &Usage<'_>,
    usual: &Usage<'_>,
) -> Finding {
    let mut operators = usage.changes_since(usual);
    operators.retain(|change| change.growth().get() as f64 >= cost * NAMED_SHARE);
    operators.truncate(NAMED_OPERATORS);
    if let Some(first) = operators.first() {
        message += &format!(" {} adds the most, {}.", first.name, words::nanos(first.growth()));
    }
    let evidence = waits::evidence(facts, culprits).into_iter().collect();
    Finding { operators, evidence, ..Finding::new(code, facts.numbers(culprits), cost, &message) }
}
