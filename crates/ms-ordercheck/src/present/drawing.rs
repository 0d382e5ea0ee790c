//! Lays the wait-for graph out in columns: culprits on the left, each column waiting for an earlier one.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;
use serde::Serialize;

use super::printable;
use crate::model::ranks_phrase;
use crate::report::Wait;
use crate::{Rank, Report};

const MAX_COLUMNS: usize = 6;
const MAX_ROWS: usize = 8;
const MAX_LABEL: usize = 37;
const BOX: (usize, usize) = (290, 54);
const STEP: (usize, usize) = (360, 76);
const MARGIN: usize = 12;

#[derive(Serialize)]
pub(super) struct Drawing {
    width: usize,
    height: usize,
    box_size: (usize, usize),
    nodes: Vec<Node>,
    /// SVG path data.
    edges: Vec<String>,
    /// Waiting ranks that did not fit.
    left_out: usize,
}

#[derive(Serialize)]
struct Node {
    x: usize,
    y: usize,
    ranks: String,
    label: String,
    title: String,
    culprit: bool,
}

impl Drawing {
    pub(super) fn of(report: &Report) -> Option<Self> {
        let waits = with_roots(report);
        let is_culprit = |wait: &Wait| {
            wait.ranks.iter().any(|rank| report.culprit_ranks.binary_search(rank).is_ok())
        };
        let node_of: HashMap<Rank, usize> = waits
            .iter()
            .enumerate()
            .flat_map(|(n, wait)| wait.ranks.iter().map(move |&rank| (rank, n)))
            .collect();
        let mut waiting_on: Vec<Vec<usize>> = vec![Vec::new(); waits.len()];
        for (from, wait) in waits.iter().enumerate() {
            for &to in wait.awaited.iter().filter_map(|rank| node_of.get(rank)) {
                if to != from && waiting_on[to].last() != Some(&from) {
                    waiting_on[to].push(from);
                }
            }
        }

        let mut starts: Vec<usize> = (0..waits.len()).collect();
        starts.sort_by_key(|&n| (!is_culprit(&waits[n]), !waits[n].awaited.is_empty()));
        let cells = cells(&starts, &waiting_on);
        let corner =
            |(column, row): (usize, usize)| (MARGIN + column * STEP.0, MARGIN + row * STEP.1);
        let nodes = cells.iter().map(|(&n, &cell)| {
            let ((x, y), title) = (corner(cell), printable(&waits[n].operation));
            Node {
                x,
                y,
                ranks: clip(&ranks_phrase(&waits[n].ranks)),
                label: clip(&title),
                title,
                culprit: is_culprit(&waits[n]),
            }
        });
        let edges = cells.iter().flat_map(|(&to, &target)| {
            waiting_on[to]
                .iter()
                .filter_map(|from| cells.get(from))
                .map(move |&source| arrow(corner(source), corner(target)))
        });
        let (columns, rows) =
            (cells.values().map(|cell| cell.0).max()?, cells.values().map(|cell| cell.1).max()?);
        Some(Self {
            width: 2 * MARGIN + columns * STEP.0 + BOX.0 + 40,
            height: 2 * MARGIN + rows * STEP.1 + BOX.1 + 40,
            box_size: BOX,
            nodes: nodes.collect(),
            edges: edges.collect(),
            left_out: (0..waits.len())
                .filter(|n| !cells.contains_key(n))
                .map(|n| waits[n].ranks.len())
                .sum(),
        })
    }
}

/// The report's waits, and nodes for the awaited ranks that wait for nobody.
fn with_roots(report: &Report) -> Vec<Wait> {
    let mut waits = report.waits.clone();
    let waiting: foldhash::HashSet<Rank> =
        waits.iter().flat_map(|wait| wait.ranks.iter().copied()).collect();
    let mut roots: Vec<Rank> = waits
        .iter()
        .flat_map(|wait| &wait.awaited)
        .copied()
        .filter(|r| !waiting.contains(r))
        .collect();
    roots.sort_unstable();
    roots.dedup();
    let (unseen, idle): (Vec<Rank>, Vec<Rank>) =
        roots.into_iter().partition(|rank| report.unseen_ranks.binary_search(rank).is_ok());
    for (ranks, state) in [(idle, "in no operation"), (unseen, "left no dump")] {
        let together = if ranks.len() > MAX_ROWS / 2 { ranks.len() } else { 1 };
        waits.extend(ranks.chunks(together).map(|ranks| Wait {
            ranks: ranks.to_vec(),
            operation: state.to_owned(),
            awaited: Vec::new(),
        }));
    }
    waits
}

/// Each drawn node's column and row, found breadth first from each start not yet reached.
fn cells(starts: &[usize], waiting_on: &[Vec<usize>]) -> BTreeMap<usize, (usize, usize)> {
    let (mut cells, mut rows) = (BTreeMap::new(), [0; MAX_COLUMNS]);
    let mut reached = vec![false; waiting_on.len()];
    for &start in starts {
        let mut queue = VecDeque::from([(start, 0)]);
        while let Some((node, column)) = queue.pop_front() {
            if std::mem::replace(&mut reached[node], true) {
                continue;
            }
            if let Some(row) = rows.get_mut(column).filter(|row| **row < MAX_ROWS) {
                cells.insert(node, (column, *row));
                *row += 1;
            }
            queue.extend(waiting_on[node].iter().map(|&waiter| (waiter, column + 1)));
        }
    }
    cells
}

fn arrow((from_x, from_y): (usize, usize), (to_x, to_y): (usize, usize)) -> String {
    let (width, height) = BOX;
    if from_x > to_x {
        let (y1, y2, x2) = (from_y + height / 3, to_y + height / 3, to_x + width);
        format!("M{from_x} {y1} C{} {y1} {} {y2} {x2} {y2}", from_x - 35, x2 + 35)
    } else if from_x == to_x {
        let (x, y1, y2) = (from_x + width, from_y + 2 * height / 3, to_y + 2 * height / 3);
        format!("M{x} {y1} C{0} {y1} {0} {y2} {x} {y2}", x + 40)
    } else if to_x - from_x == STEP.0 {
        let (x1, y1, y2) = (from_x + width, from_y + 2 * height / 3, to_y + 2 * height / 3);
        format!("M{x1} {y1} C{} {y1} {} {y2} {to_x} {y2}", x1 + 35, to_x - 35)
    } else {
        // Closes a long cycle underneath the boxes in between.
        let (x1, x2, y1, y2) =
            (from_x + width / 2, to_x + width / 2, from_y + height, to_y + height);
        format!("M{x1} {y1} C{x1} {0} {x2} {0} {x2} {y2}", y1.max(y2) + 50)
    }
}

fn clip(text: &str) -> String {
    match text.char_indices().nth(MAX_LABEL) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
