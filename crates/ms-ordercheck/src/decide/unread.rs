//! Waits that only a rank without a whole account can explain.

use foldhash::HashSet;

use super::describe::verb;
use super::graph::WaitGraph;
use super::index::Index;
use super::minority::sorted;
use super::roots::{LOOK_AT_THE_RANK, chain};
use super::testimony::{self, RECORD_MORE};
use crate::model::{Basis, ProblemKind, ranks_phrase};
use crate::report::Anchor;
use crate::{Code, Finding, Rank, Severity};

/// Such ranks are blamed only where no readable rank explains the wait.
pub(super) fn findings(
    index: &Index<'_>,
    graph: &WaitGraph,
    direct: &[usize],
    partial: bool,
) -> Vec<Finding> {
    let has_failed = |rank: &Rank| index.job.testimony.failure(*rank).is_some();
    let mut excused = HashSet::default();
    for camp in direct.iter().map(|&camp| &graph.camps[camp]) {
        for &rank in camp.awaited() {
            if !has_failed(&rank)
                && !excused.contains(&rank)
                && may_be_held_up(index, graph, rank, camp.at())
            {
                excused.insert(rank);
            }
        }
    }
    let unexplained = |&camp: &usize| {
        let awaited = graph.camps[camp].awaited();
        awaited.iter().any(has_failed) || !awaited.iter().any(|rank| excused.contains(rank))
    };
    let direct: Vec<usize> = direct.iter().copied().filter(unexplained).collect();
    let mut awaited = sorted(direct.iter().flat_map(|&camp| graph.camps[camp].awaited()).copied());
    let some_failed = awaited.iter().any(has_failed);
    awaited.retain(|rank| !some_failed || has_failed(rank));

    let finding = |code, severity, ranks: Vec<Rank>, state: &str, fix| {
        let message = format!(
            "the others wait for {}, {state}",
            ranks_phrase(ranks.first().map(|_| &ranks[..])?)
        );
        let evidence = chain(graph, &direct).map(|camp| camp.waiting(index));
        Some(Finding::new(code, severity, ranks, message).with_evidence(evidence).with_fix(fix))
    };
    if index.job.basis == Basis::Log {
        let blamed = if some_failed {
            awaited.clone()
        } else if partial {
            Vec::new()
        } else {
            testimony::telling_silence(index, &awaited)
        };
        let state = match some_failed {
            true => "which never arrived.".to_owned(),
            false => format!(
                "which {} no time-out. This rests on silence.",
                verb(&blamed, "logs", "log")
            ),
        };
        let unsure = "but the logs do not show whether they were late or only went unrecorded.";
        let blame =
            finding(Code::RankNotArrived, Severity::Error, blamed, &state, LOOK_AT_THE_RANK);
        return blame
            .or_else(|| finding(Code::TooFewRanks, Severity::Warning, awaited, unsure, RECORD_MORE))
            .into_iter()
            .collect();
    }
    let damage = |rank| {
        index
            .job
            .problems
            .iter()
            .find(|problem| problem.rank == Some(rank))
            .map(|problem| problem.kind)
    };
    let code_of = |rank| match damage(rank) {
        Some(ProblemKind::Truncated) => Code::TruncatedDump,
        None if partial && !some_failed => Code::TooFewRanks,
        _ => Code::MissingDump,
    };
    let kinds = [
        (Code::MissingDump, Severity::Error, "which left no readable dump.", READ_THE_LOG),
        (Code::TruncatedDump, Severity::Error, "whose dump is cut off.", LOOK_AT_THE_RANK),
        (
            Code::TooFewRanks,
            Severity::Warning,
            "which this check leaves out.",
            "Add those ranks to the input.",
        ),
    ];
    let ranks_with = |code| awaited.iter().copied().filter(|&rank| code_of(rank) == code).collect();
    kinds
        .into_iter()
        .filter_map(|(code, severity, state, fix)| {
            finding(code, severity, ranks_with(code), state, fix)
        })
        .collect()
}

const READ_THE_LOG: &str = "Read that rank's log: a process that crashed, was killed or froze writes no dump. Check \
    also that its file was collected.";

/// Whether the unread `rank`, awaited at `waiter`, may itself be waiting for a known fault.
fn may_be_held_up(index: &Index<'_>, graph: &WaitGraph, rank: Rank, waiter: Anchor) -> bool {
    if index.op(waiter).seq == 0 {
        let channels = index.channels.all.iter();
        let mut peers = channels.filter_map(|c| {
            [(c.source, c.destination), (c.destination, c.source)]
                .into_iter()
                .find(|ends| ends.0 == rank)
        });
        if peers.any(|(_, peer)| graph.is_held_up(peer)) {
            return true;
        }
    }
    // The waiter got here through its own group of some kind. If a member of the unread rank's
    // group of that kind is held up short of the same count, the unread rank cannot have passed.
    let own_groups =
        index.group_of[waiter.timeline].iter().filter(|&&id| id != index.group_id(waiter));
    own_groups.map(|&id| &index.groups[id]).any(|own| {
        let passed = own.lane(index.rank(waiter)).map_or(0, |lane| {
            let earlier = lane.ops.partition_point(|&op| (op as usize) < waiter.op);
            earlier.checked_sub(1).and_then(|nth| lane.anchor(nth)).map_or(0, |at| index.op(at).seq)
        });
        let mut alike =
            index.groups.iter().filter(|group| group.kind() == own.kind() && group.contains(rank));
        passed > 0
            && alike.any(|group| {
                let used = group.lanes.iter().filter(|lane| index.issued(lane) > 0 || passed == 1);
                used.into_iter()
                    .any(|lane| graph.is_held_up(lane.rank) && index.issued(lane) < passed)
            })
    })
}
