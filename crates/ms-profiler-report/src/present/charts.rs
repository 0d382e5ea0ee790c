//! The geometry of the page's charts.

use std::fmt::Write;

use serde::Serialize;

use super::Bar;
use crate::{Rank, Report, words};

/// Up to this many ranks, each has a labelled bar and its own row of the wait matrix.
const FEW_RANKS: usize = 32;
const NOTABLE_RANKS: usize = 12;
const COLUMN_HEIGHT: f64 = 200.0;

#[derive(Serialize)]
pub(super) struct StackedBars {
    title: String,
    rows: Vec<Row>,
    /// For many ranks: one thin column each.
    columns: Option<Columns>,
}

#[derive(Serialize)]
struct Row {
    rank: Rank,
    blamed: bool,
    complete: bool,
    /// Each part's width in per cent, and its time.
    parts: [(String, String); 3],
}

#[derive(Serialize)]
struct Columns {
    count: usize,
    /// An outline for each part, stacked from the largest down.
    outlines: [String; 3],
    blamed: Vec<usize>,
    labels: Vec<Rank>,
    top: String,
}

#[derive(Serialize)]
pub(super) struct WaitMatrix {
    labels: Vec<String>,
    /// Each cell's strength from 0 to 1, and its time.
    rows: Vec<Vec<(String, String)>>,
    binned: bool,
}

impl Report {
    /// `full` is the time of a bar of full width.
    pub(super) fn stacked_bars(&self, title: String, bars: &[Bar], full: f64) -> StackedBars {
        let many = bars.len() > FEW_RANKS;
        let row = |bar: &Bar| Row {
            rank: bar.rank,
            blamed: self.blames(bar.rank),
            complete: bar.complete,
            parts: bar.parts.map(|part| (format!("{:.2}", part * 100.0 / full), words::time(part))),
        };
        let rows = self
            .notable(bars, if many { NOTABLE_RANKS } else { FEW_RANKS })
            .into_iter()
            .map(row)
            .collect();
        StackedBars { title, rows, columns: many.then(|| self.columns(bars, full)) }
    }

    fn columns(&self, bars: &[Bar], full: f64) -> Columns {
        let outline = |parts: usize| {
            let mut path = format!("M0 {COLUMN_HEIGHT}");
            for bar in bars {
                let height = bar.parts[..parts].iter().sum::<f64>() / full * COLUMN_HEIGHT;
                // Writing to a string cannot fail.
                let _ = write!(path, "V{:.0}h1", COLUMN_HEIGHT - height);
            }
            path + &format!("V{COLUMN_HEIGHT}z")
        };
        Columns {
            count: bars.len(),
            outlines: [1, 2, 3].map(outline),
            blamed: (0..bars.len()).filter(|&place| self.blames(bars[place].rank)).collect(),
            labels: (0..=4).map(|quarter| bars[(bars.len() - 1) * quarter / 4].rank).collect(),
            top: words::time(full),
        }
    }

    pub(super) fn wait_matrix(&self) -> Option<WaitMatrix> {
        self.waits.first()?;
        let bin_size = self.ranks.len().div_ceil(FEW_RANKS);
        let label = |bin: &[crate::RankSummary]| match bin {
            [first, .., last] => format!("{}-{}", first.rank, last.rank),
            _ => bin[0].rank.to_string(),
        };
        let labels: Vec<String> = self.ranks.chunks(bin_size).map(label).collect();
        let bin = |rank| {
            self.ranks
                .binary_search_by_key(&rank, |summary| summary.rank)
                .ok()
                .map(|place| place / bin_size)
        };
        let mut sums = vec![vec![0.0; labels.len()]; labels.len()];
        for wait in &self.waits {
            sums[bin(wait.rank)?][bin(wait.for_rank)?] += wait.time.get() as f64;
        }
        let largest = sums.iter().flatten().copied().fold(1.0, f64::max);
        let cell = |sum: &f64| (format!("{:.2}", sum / largest), words::time(*sum));
        Some(WaitMatrix {
            labels,
            rows: sums.iter().map(|row| row.iter().map(cell).collect()).collect(),
            binned: bin_size > 1,
        })
    }
}
