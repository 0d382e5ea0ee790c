//! Stretches of time and their unions.

use crate::Nanos;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Interval {
    pub(crate) start: Nanos,
    pub(crate) end: Nanos,
}

impl Interval {
    pub(crate) fn new(start: Nanos, duration: Nanos) -> Self {
        Self { start, end: start + duration.max(Nanos::ZERO) }
    }

    pub(crate) fn length(self) -> Nanos {
        self.end - self.start
    }
}

/// Sorted intervals that do not touch.
pub(crate) struct Union(Vec<Interval>);

impl FromIterator<Interval> for Union {
    fn from_iter<I: IntoIterator<Item = Interval>>(intervals: I) -> Self {
        let mut parts: Vec<Interval> = intervals.into_iter().collect();
        // The stable sort is linear on the nearly sorted runs that traces consist of.
        parts.sort_by_key(|part| part.start);
        parts.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(parts)
    }
}

impl Union {
    pub(crate) fn parts(&self) -> impl Iterator<Item = Interval> + '_ {
        self.0.iter().copied()
    }

    pub(crate) fn length(&self) -> Nanos {
        self.parts().map(Interval::length).sum()
    }

    /// From the first start to the last end.
    pub(crate) fn extent(&self) -> Option<Interval> {
        Some(Interval { start: self.0.first()?.start, end: self.0.last()?.end })
    }

    /// The pieces of an interval that lie outside the union.
    pub(crate) fn outside(&self, interval: Interval) -> impl Iterator<Item = Interval> + '_ {
        let first = self.0.partition_point(|part| part.end <= interval.start);
        let covering =
            self.0[first..].iter().copied().take_while(move |part| part.start < interval.end);
        let closing = Interval { start: interval.end, end: interval.end };
        covering
            .chain([closing])
            .scan(interval.start, |from, part| {
                Some(Interval { start: std::mem::replace(from, part.end), end: part.start })
            })
            .filter(|piece| piece.start < piece.end)
    }
}
