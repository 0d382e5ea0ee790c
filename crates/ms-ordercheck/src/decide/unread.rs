//! Waits that only a rank without a whole account can explain.

use foldhash::HashSet;

use super::describe::verb;
use super::graph::WaitGraph;
use super::index::Index;
use super::roots::{LOOK_AT_THE_RANK, chain};
use super::testimony::{self, RECORD_MORE};
use crate::model::{Basis, ProblemKind, ranks_phrase, sorted};
use crate::report::Anchor;
use crate::{Code, Finding, Rank, Severity};

const READ_THE_LOG: &str = "Read that rank's log: a process that crashed, was killed or froze \
    writes no dump. Check also that its file was collected.";

/// Such ranks are blamed only where no readable rank explains the wait.
pub(super) fn findings(
    index: &Index<'_>,
    graph: &WaitGraph,
    direct: &[usize],
    partial: bool,
) -> Vec<Finding> {
    let direct = unexplained(index, graph, direct);
    let mut awaited = sorted(direct.iter().flat_map(|&camp| graph.camps[camp].awaited()).copied());
    let have_failed = awaited.iter().any(|&rank| has_failed(index, rank));
    awaited.retain(|&rank| !have_failed || has_failed(index, rank));
    let wait = Wait { index, graph, direct, awaited, have_failed };
    match index.job.basis {
        Basis::Log => wait.in_logs(partial).into_iter().collect(),
        Basis::Dump | Basis::Prediction => wait.in_dumps(partial),
    }
}

fn has_failed(index: &Index<'_>, rank: Rank) -> bool {
    index.job.testimony.failure(rank).is_some()
}

/// The camps that wait for a failed rank, or for none that may be held up itself.
fn unexplained(index: &Index<'_>, graph: &WaitGraph, direct: &[usize]) -> Vec<usize> {
    let mut excused = HashSet::default();
    for camp in direct.iter().map(|&camp| &graph.camps[camp]) {
        for &rank in camp.awaited() {
            if !has_failed(index, rank)
                && !excused.contains(&rank)
                && may_be_held_up(index, graph, rank, camp.at())
            {
                excused.insert(rank);
            }
        }
    }
    let is_unexplained = |&camp: &usize| {
        let awaited = graph.camps[camp].awaited();
        awaited.iter().any(|&rank| has_failed(index, rank))
            || !awaited.iter().any(|rank| excused.contains(rank))
    };
    direct.iter().copied().filter(is_unexplained).collect()
}

/// The camps in `direct` wait for the unread ranks in `awaited`.
struct Wait<'i, 'a> {
    index: &'i Index<'a>,
    graph: &'i WaitGraph,
    direct: Vec<usize>,
    awaited: Vec<Rank>,
    /// The log of each awaited rank ends in its own error.
    have_failed: bool,
}

impl Wait<'_, '_> {
    fn in_logs(&self, partial: bool) -> Option<Finding> {
        let blame = |ranks, state: &str| {
            self.finding(Code::RankNotArrived, Severity::Error, ranks, state, LOOK_AT_THE_RANK)
        };
        if self.have_failed {
            return blame(self.awaited.clone(), "which never arrived.");
        }
        let silent = testimony::telling_silence(self.index, &self.awaited);
        if !partial && !silent.is_empty() {
            let logs = verb(&silent, "logs", "log");
            return blame(silent, &format!("which {logs} no time-out. This rests on silence."));
        }
        let state = "but the logs do not show whether they were late or only went unrecorded.";
        self.finding(Code::TooFewRanks, Severity::Warning, self.awaited.clone(), state, RECORD_MORE)
    }

    fn in_dumps(&self, partial: bool) -> Vec<Finding> {
        let (mut missing, mut cut, mut left_out) = (Vec::new(), Vec::new(), Vec::new());
        for &rank in &self.awaited {
            let damage = self.index.job.problems.iter().find(|problem| problem.rank == Some(rank));
            match damage.map(|problem| problem.kind) {
                Some(ProblemKind::Truncated) => cut.push(rank),
                None if partial && !self.have_failed => left_out.push(rank),
                _ => missing.push(rank),
            }
        }
        let (error, warning) = (Severity::Error, Severity::Warning);
        let findings = [
            self.finding(
                Code::MissingDump,
                error,
                missing,
                "which left no readable dump.",
                READ_THE_LOG,
            ),
            self.finding(
                Code::TruncatedDump,
                error,
                cut,
                "whose dump is cut off.",
                LOOK_AT_THE_RANK,
            ),
            self.finding(
                Code::TooFewRanks,
                warning,
                left_out,
                "which this check leaves out.",
                "Add those ranks to the input.",
            ),
        ];
        findings.into_iter().flatten().collect()
    }

    /// `None` for no ranks.
    fn finding(
        &self,
        code: Code,
        severity: Severity,
        ranks: Vec<Rank>,
        state: &str,
        fix: &str,
    ) -> Option<Finding> {
        if ranks.is_empty() {
            return None;
        }
        let message = format!("the others wait for {}, {state}", ranks_phrase(&ranks));
        let evidence = chain(self.graph, &self.direct).map(|camp| camp.waiting(self.index));
        Some(Finding::new(code, severity, ranks, message).with_evidence(evidence).with_fix(fix))
    }
}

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
