//! The job's size, the ranks' own failures, and whose silence means something.

use std::collections::BTreeSet;

use super::roster::{Roster, Said};
use crate::Rank;
use crate::model::MAX_RANKS;
use crate::read::log::event::{Log, What};

/// Words of errors that a rank gets because another one failed, or that are the launcher's.
const CONSEQUENCES: [&str; 17] = [
    "nccl",
    "hccl",
    "gloo",
    "monitoredbarrier",
    "mismatch between collectives",
    "connection closed",
    "connection reset",
    "broken pipe",
    "socket timeout",
    // The Ascend runtime's code for a task that timed out.
    "507048",
    "childfailederror",
    "signalexception",
    "distbackenderror",
    "distnetworkerror",
    "diststoreerror",
    "processexitedexception",
    "ray.exceptions",
];
/// Stands for a rank's failure until the traceback's last line tells more.
const OPEN_TRACEBACK: &str = "a Python traceback";
const SIGKILL: i64 = -9;
const SIGSEGV: i64 = -11;

pub(super) fn job_size(roster: &mut Roster<'_>) {
    let mut hosts = Vec::new();
    let mut stopped = 0;
    for said in roster.events() {
        match said.event.what {
            What::WorldSize(size) => roster.note_size(size),
            What::Stopped => stopped += 1,
            What::WorkerFailed { local, .. } => {
                hosts.push((std::mem::take(&mut stopped) + 1).max(local + 1))
            }
            What::Worker { local, .. } => {
                if let Some(size) = hosts.last_mut() {
                    *size = (*size).max(local + 1);
                }
            }
            _ => {}
        }
    }
    // Launchers that share a file interleave their lines, so only their sum is sure.
    let launched = hosts.iter().copied().fold(0, u32::saturating_add).min(MAX_RANKS);
    roster.testimony.host_size = (!hosts.is_empty()).then(|| launched.div_ceil(hosts.len() as u32));
    if launched >= roster.least_size().max(2) {
        roster.note_size(launched);
    }
}

pub(super) fn failures(roster: &mut Roster<'_>) {
    let mut waiters = BTreeSet::new();
    let mut in_traceback = BTreeSet::new();
    let mut killed: Option<(u32, i64)> = None;
    for said in roster.events() {
        if said.event.what.is_alarm() && roster.testimony.alarms.is_empty() {
            roster.testimony.alarms.push(said.statement("a rank timed out or failed a check here"));
        }
        match (&said.event.what, said.rank) {
            (What::Folded, _) => {
                _ = roster.testimony.folded.get_or_insert(
                    said.statement("the launcher folded similar lines into this one"),
                )
            }
            (What::Suspect(text), _) => roster.testimony.suspects.push(said.statement(text)),
            (&What::WorkerFailed { local, exit_code }, _) => {
                killed =
                    Some((local, exit_code)).filter(|_| matches!(exit_code, SIGKILL | SIGSEGV));
                roster
                    .testimony
                    .alarms
                    .push(said.statement(format!("a worker ended with status {exit_code}")));
            }
            (&What::Worker { rank, local }, _) => {
                if let Some((_, signal)) = killed.filter(|killed| killed.0 == local) {
                    let hint = if signal == SIGKILL {
                        "SIGKILL, often for lack of host memory"
                    } else {
                        "SIGSEGV"
                    };
                    roster
                        .failures
                        .entry(rank)
                        .or_insert(said.statement(format!("killed by {hint}")));
                }
            }
            (What::Traceback, Some(rank)) => {
                in_traceback.insert(rank);
                roster.failures.entry(rank).or_insert(said.statement(OPEN_TRACEBACK));
            }
            (What::Raised(text), Some(rank)) => {
                raised(roster, said, rank, text, in_traceback.remove(&rank))
            }
            // Counters are printed for a device error too.
            (What::Counters { .. }, _) => {}
            (what, Some(rank)) if what.is_alarm() => _ = waiters.insert(rank),
            _ => {}
        }
    }
    roster.failures.retain(|rank, _| !waiters.contains(rank));
}

fn raised(roster: &mut Roster<'_>, said: Said<'_>, rank: Rank, text: &str, ends_traceback: bool) {
    let lower = text.to_lowercase();
    let is_own =
        ["out of memory", "outofmemory", "cuda error"].iter().any(|words| lower.contains(words));
    if !is_own && CONSEQUENCES.iter().any(|words| lower.contains(words)) {
        roster
            .testimony
            .alarms
            .push(said.statement(format!("rank {rank} lost contact with another")));
        if roster.failures.get(&rank).is_some_and(|failure| failure.text == OPEN_TRACEBACK) {
            roster.failures.remove(&rank);
        }
    } else if is_own || ends_traceback {
        roster.failures.insert(rank, said.statement(text));
    }
}

/// A host's log holds all of its ranks, so one rank that speaks vouches for the others.
pub(super) fn coverage(roster: &mut Roster<'_>) {
    let least = roster.least_size();
    if roster.testimony.world_size.is_some_and(|size| size < least) {
        roster.testimony.world_size = None;
    }
    if let Some(size) = roster.testimony.host_size {
        let hosts: BTreeSet<u32> = roster.heard.iter().map(|rank| rank.get() / size).collect();
        let ranks = hosts.into_iter().flat_map(|host| host * size..(host + 1) * size);
        roster.heard.extend(ranks.filter(|&rank| rank < least).map(Rank::new));
    } else if roster.logs.len() > 1 {
        let speakers = |log: &Log| {
            log.events.iter().filter_map(|event| event.rank).collect::<BTreeSet<_>>().len() as u32
        };

        roster.testimony.host_size =
            roster.logs.iter().map(speakers).max().filter(|&size| size > 1);
    }
}
