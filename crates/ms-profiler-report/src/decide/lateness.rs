//! Ranks that come late without computing for longer.

use super::excess::{self, Excess};
use super::{BLAME_SHARE, Facts, waits};
use crate::model::Step;
use crate::{Code, Finding, words};

/// Waiting alone is weaker evidence than a figure that explains it.
const UNEXPLAINED_SHARE: f64 = 0.05;
/// How many times more waiting a rank must cause than it suffers.
const ONE_SIDED: f64 = 3.0;

/// Idle time is a cause only on a rank that it makes late. On an early rank it is waiting.
pub(super) fn slow_hosts(facts: &Facts<'_>) -> Vec<Finding> {
    let everyone: Vec<usize> = (0..facts.ranks.len()).collect();
    let late = lateness(facts, &everyone);
    let cost = |one: &Excess| {
        let own = one.mean.min(late[one.rank]);
        match facts.waits.matched_calls[one.rank] {
            0 => own,
            _ => own.min(facts.waits.delay_caused[one.rank] / facts.step_count),
        }
    };
    let mut starved = excess::over_peers(facts.ranks, &everyone, Step::idle);
    starved.retain(|one| one.stands_out && facts.matters(cost(one), BLAME_SHARE));
    let finding =
        |group: &Vec<Excess>| slow_host(facts, group, group.iter().map(cost).fold(0.0, f64::max));
    excess::fold(starved).iter().map(finding).collect()
}

/// How much longer than its peers each rank takes outside communication. Stages differ in
/// computing, so it may show only against the rank's own stage.
fn lateness(facts: &Facts<'_>, everyone: &[usize]) -> Vec<f64> {
    let within = |members: &[usize]| {
        excess::over_peers(facts.ranks, members, |step| step.idle() + step.computing())
    };
    let mut late = vec![0.0; everyone.len()];
    within(everyone).iter().for_each(|one| late[one.rank] = one.mean);
    for one in facts.stages.iter().flat_map(|stage| within(&stage.members)) {
        late[one.rank] = f64::max(late[one.rank], one.mean);
    }
    late
}

fn slow_host(facts: &Facts<'_>, group: &[Excess], cost: f64) -> Finding {
    let culprits: Vec<usize> = group.iter().map(|one| one.rank).collect();
    let (worst, ranks) = (&group[0], facts.numbers(&culprits));
    let (cause, state) = if facts.ranks[worst.rank].on_host {
        ("A slow host", "outside any recorded span")
    } else {
        ("The host starves the device", "without work")
    };
    let message = format!(
        "{cause} on {}: {} a step {state}, against {} on the peers.",
        words::ranks(&ranks),
        words::time(worst.peers + worst.mean),
        words::time(worst.peers),
    );
    let evidence = waits::evidence(facts, &culprits).into_iter().chain(worst.steps_evidence());
    Finding { evidence: evidence.collect(), ..Finding::new(Code::SlowHost, ranks, cost, &message) }
}

/// For profiles that show who is late but not why. Waiting between stages is normal, and left out.
pub(super) fn unexplained(facts: &Facts<'_>) -> Option<Finding> {
    let count = facts.ranks.len();
    let mut stage_of = vec![0; count];
    for stage in &facts.stages {
        stage.members.iter().for_each(|&rank| stage_of[rank] = stage.number);
    }
    let (mut caused, mut suffered) = (vec![0.0; count], vec![0.0; count]);
    for meeting in &facts.meetings {
        let (last, _) = meeting.last(facts.ranks);
        // Ranks start recording at different moments, and their first call absorbs that.
        let is_first =
            facts.step_count > 1.0 && meeting.members.iter().all(|member| member.place == 0);
        if !is_first && meeting.ranks().all(|rank| stage_of[rank] == stage_of[last]) {
            let mut longest = 0.0;
            for (rank, delay) in waits::delays(meeting, facts.ranks) {
                suffered[rank] += delay;
                longest = f64::max(longest, delay);
            }
            caused[last] += longest;
        }
    }
    let cost = |rank: usize| (caused[rank] - suffered[rank]) / facts.step_count;
    let is_late = |&rank: &usize| {
        facts.matters(cost(rank), UNEXPLAINED_SHARE) && caused[rank] >= suffered[rank] * ONE_SIDED
    };
    let culprits: Vec<usize> = (0..count).filter(is_late).collect();
    let (cost, ranks) =
        (culprits.iter().map(|&rank| cost(rank)).reduce(f64::max)?, facts.numbers(&culprits));
    let message = format!(
        "The others wait {} a step for {}, and the profile does not show why.",
        words::time(cost),
        words::ranks(&ranks)
    );
    let evidence = waits::evidence(facts, &culprits).into_iter().collect();
    Some(Finding { evidence, ..Finding::new(Code::LateRank, ranks, cost, &message) })
}
