//! Keeping spans that cross from being dropped.

use crate::Nanos;

/// Spreads one thread's spans over rows on which they nest. Viewers drop a span that overlaps
/// another on its track without lying inside it.
///
/// ```
/// use ms_profiler_io::{Nanos, trace::NestingRows};
///
/// let mut rows = NestingRows::new();
/// let spans = [(0, 10), (2, 4), (8, 12), (12, 13)];
/// assert_eq!(spans.map(|(start, end)| rows.place(Nanos::new(start), Nanos::new(end))), [0, 0, 1, 0]);
/// ```
#[derive(Debug, Default)]
pub struct NestingRows {
    /// For each row, the ends of its open spans, innermost last.
    open_ends: Vec<Vec<Nanos>>,
}

impl NestingRows {
    /// No spans yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The first row that takes the span; at most one past the highest so far. Spans must come in
    /// the order of their starts, and of those that start together the longest first.
    pub fn place(&mut self, start: Nanos, end: Nanos) -> usize {
        let fitting = self.open_ends.iter_mut().position(|ends| {
            while ends.pop_if(|open| *open <= start).is_some() {}
            ends.last().is_none_or(|open| end <= *open)
        });
        let row = fitting.unwrap_or_else(|| {
            self.open_ends.push(Vec::new());
            self.open_ends.len() - 1
        });
        self.open_ends[row].push(end);
        row
    }
}
