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
    let idle = excess::over_peers(facts.ranks, &everyone, Step::idle);
    // Stages differ in computing, so a rank's lateness shows against its own stage, if it has peers there.
    let busy = |members: &[usize]| {
        excess::over_peers(facts.ranks, members, |step| step.idle() + step.computing())
    };
    let mut late = vec![0.0; everyone.len()];
    busy(&everyone).iter().for_each(|one| late[one.rank] = one.mean);
    for one in facts.stages.iter().flat_map(|(_, members)| busy(members)) {
        late[one.rank] = f64::max(late[one.rank], one.mean);
    }
    let cost = |one: &Excess| match facts.waits.matched_calls[one.rank] {
        0 => one.mean.min(late[one.rank]),
        _ => {
            one.mean.min(late[one.rank]).min(facts.waits.delay_caused[one.rank] / facts.step_count)
        }
    };
    let starved =
        idle.into_iter().filter(|one| one.stands_out && facts.matters(cost(one), BLAME_SHARE));
    let finding = |group: Vec<Excess>| {
        let (culprits, worst): (Vec<usize>, _) =
            (group.iter().map(|one| one.rank).collect(), &group[0]);
        let (ranks, own, peers) = (
            facts.numbers(&culprits),
            words::time(worst.peers + worst.mean),
            words::time(worst.peers),
        );
        let message = if facts.ranks[worst.rank].on_host {
            format!(
                "A slow host on {}: {own} a step outside any recorded span, against {peers} on the peers.",
                words::ranks(&ranks)
            )
        } else {
            format!(
                "The host starves the device on {}: {own} a step without work, against {peers} on the peers.",
                words::ranks(&ranks)
            )
        };
        let evidence =
            waits::evidence(facts, &culprits).into_iter().chain(worst.steps_evidence()).collect();
        Finding {
            evidence,
            ..Finding::new(
                Code::SlowHost,
                ranks,
                group.iter().map(cost).fold(0.0, f64::max),
                &message,
            )
        }
    };
    excess::fold(starved.collect()).into_iter().map(finding).collect()
}

/// For profiles that show who is late but not why. Waiting between stages is normal, and left out.
pub(super) fn unexplained(facts: &Facts<'_>) -> Option<Finding> {
    let count = facts.ranks.len();
    let mut stage_of = vec![0; count];
    for (stage, members) in &facts.stages {
        members.iter().for_each(|&rank| stage_of[rank] = *stage);
    }
    let (mut caused, mut suffered) = (vec![0.0; count], vec![0.0; count]);
    for meeting in &facts.meetings {
        let (last, _) = meeting.last(facts.ranks);
        // Ranks start recording at different moments, and their first call absorbs that.
        let is_first = facts.step_count > 1.0 && meeting.0.iter().all(|member| member.1 == 0);
        if !is_first && meeting.0.iter().all(|member| stage_of[member.0] == stage_of[last]) {
            let delays = waits::delays(meeting, facts.ranks)
                .inspect(|&(rank, delay)| suffered[rank] += delay);
            caused[last] += delays.map(|(_, delay)| delay).fold(0.0, f64::max);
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
