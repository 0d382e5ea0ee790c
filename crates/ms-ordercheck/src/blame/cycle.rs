//! Explains each cycle of the wait-for graph, and finds the minority in it.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};

use super::{parallel_groups, roots};
use crate::describe::{self, verb};
use crate::index::Index;
use crate::waits;
use crate::waits::Wait;
use crate::waits::WaitGraph;
use crate::{Code, Finding, Rank, Severity};
use ms_evidence::operations::Family;
use ms_evidence::ranks_phrase;
use ms_evidence::sorted;

pub(super) fn findings(index: &Index<'_>, graph: &WaitGraph) -> Vec<Finding> {
    graph.cycles().iter().flat_map(|cycle| judge(index, graph, cycle)).collect()
}

/// Launches in opposite orders, in a log that shows neither a time-out nor an orderly end.
pub(super) fn suspected(index: &Index<'_>) -> Vec<Finding> {
    let mut findings = findings(index, &waits::graph_if_blocking(index));
    for finding in &mut findings {
        finding.severity = Severity::Warning;
        finding.message = format!(
            "{} That holds if these operations block; the log does not show whether they finished.",
            finding.message
        );
    }
    findings
}

fn judge(index: &Index<'_>, graph: &WaitGraph, cycle: &[usize]) -> Vec<Finding> {
    let awaited: HashSet<Rank> =
        cycle.iter().flat_map(|&wait| graph.waits[wait].awaited()).copied().collect();
    // A wait's other ranks only stand behind the cycle.
    let party = |&wait: &usize| {
        graph.waits[wait].ranks(index).into_iter().filter(|rank| awaited.contains(rank)).collect()
    };
    let parties: Vec<Vec<Rank>> = cycle.iter().map(party).collect();
    let most = parties.iter().map(Vec::len).max().unwrap_or(0);
    let fewer = sorted(parties.iter().filter(|ranks| ranks.len() < most).flatten().copied());
    let minority = match left_the_transfers(index, graph, cycle) {
        Some(nth) if fewer.is_empty() => parties[nth].clone(),
        _ => fewer,
    };
    let everyone = sorted(parties.into_iter().flatten());
    let culprits = if minority.is_empty() { &everyone } else { &minority };

    let start = graph.wait_of(culprits[0]).unwrap_or(cycle[0]);
    let circle = shortest_circle(graph, start, &|wait| cycle.binary_search(wait).is_ok());
    let circle: Vec<&Wait> = circle.iter().map(|&wait| &graph.waits[wait]).collect();
    let mut findings = vec![explain(index, &circle, culprits, &everyone)];
    if let [a, b] = circle[..] {
        for (wait, rival) in [(a, b), (b, a)] {
            if minority.is_empty() && parallel_groups::strays(index, wait, rival) {
                let side = rival
                    .awaited()
                    .iter()
                    .copied()
                    .filter(|rank| everyone.binary_search(rank).is_ok());
                let side = ranks_phrase(&side.collect::<Vec<_>>());
                findings[0].message += &format!(
                    " Parallel groups use the other order than {side}, so look there first."
                );
            }
            if !index.job.coverage.lists_every_operation
                && index.op(wait.at()).seq == 0
                && index.op(rival.at()).seq > 0
            {
                findings.push(roots::unmatched_note(index, wait, wait.awaited().to_vec()));
            }
        }
    }
    findings
}

/// The place in the cycle of its only collective, if more ranks stand in its sends and receives.
/// Those are one side: a pipeline's stages, all waiting for one that went ahead.
fn left_the_transfers(index: &Index<'_>, graph: &WaitGraph, cycle: &[usize]) -> Option<usize> {
    let wait = |nth: usize| &graph.waits[cycle[nth]];
    let (transfers, collectives): (Vec<usize>, Vec<usize>) =
        (0..cycle.len()).partition(|&nth| index.op(wait(nth).at()).seq == 0);
    let [collective] = collectives[..] else { return None };
    (wait(collective).waiters.len() < transfers.len()).then_some(collective)
}

fn shortest_circle(
    graph: &WaitGraph,
    start: usize,
    inside: &impl Fn(&usize) -> bool,
) -> Vec<usize> {
    let mut came_from: HashMap<usize, usize> = HashMap::default();
    let mut queue = VecDeque::from([start]);
    while let Some(wait) = queue.pop_front() {
        for next in graph.successors(wait).filter(inside) {
            if next == start {
                let mut circle: Vec<usize> =
                    std::iter::successors(Some(wait), |wait| came_from.get(wait).copied())
                        .collect();
                circle.reverse();
                return circle;
            }
            came_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                wait
            });
        }
    }
    vec![start]
}

fn explain(index: &Index<'_>, circle: &[&Wait], culprits: &[Rank], everyone: &[Rank]) -> Finding {
    let (first, last) = (circle[0], circle[circle.len() - 1]);
    let (early, late) =
        (describe::operation(index, first.at()), describe::operation(index, last.at()));
    let subject = ranks_phrase(culprits);
    let (message, mut fix) = if culprits.len() < everyone.len() {
        let (enters, others) =
            (verb(culprits, "enters", "enter"), ranks_phrase(&last.ranks(index)));
        let fix = match index.op(last.at()).seq {
            0 => format!("On {subject}, issue the counterpart of {late} before {early}."),
            _ => format!("On {subject}, issue {late} before {early}."),
        };
        (
            format!(
                "{subject} {enters} {early} while awaited by {others} in {late}, so neither can go on."
            ),
            fix,
        )
    } else {
        let fix = match circle.iter().all(|wait| index.op(wait.at()).seq == 0) {
            true => format!(
                "Let one rank go first: on rank {}, move {early} behind the operation that rank {} waits for, or \
                 post both in one batch.",
                index.rank(first.at()),
                index.rank(last.at()),
            ),
            false => "Issue these operations in one order on all ranks.".to_owned(),
        };
        (format!("{subject} wait for each other in a cycle, and no side is the minority."), fix)
    };
    let may_not_block = |wait: &&Wait| {
        let plain = Family::plain(&index.signature(wait.at()).name);
        plain == "isend" || plain == "irecv"
    };
    if index.job.coverage.lists_every_operation && circle.iter().any(may_not_block) {
        fix += " This cycle rests on taking Isend and Irecv as blocking. If the program posts the other \
                operation before it waits, and the two run on different streams, it does not hang.";
    }
    Finding::new(Code::OrderCycle, Severity::Error, culprits.to_vec(), message)
        .in_operation(early)
        .holding_up(circle.iter().flat_map(|wait| wait.ranks(index)))
        .with_evidence(circle.iter().map(|wait| wait.waiting(index)))
        .with_fix(fix)
}
