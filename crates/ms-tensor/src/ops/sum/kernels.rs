//! The loops of one task. Their order of addition does not depend on the vector width.

use super::region::{Axis, Region};
use super::total::{Summand, Total};
use crate::simd::Isa;

const LANES: usize = 16;
/// Rows that are added to the totals together, to load and store those less often.
const ROWS: usize = 4;
/// Rows narrower than this are laid side by side, to fill the vectors.
const NARROW: usize = 64;

pub(super) fn round<T: Summand>(isa: Isa, totals: &[T::Total], out: &mut [T::Sum]) -> bool {
    isa.run(
        #[inline(always)]
        |_| {
            let mut all_fit = true;
            for (out, &total) in out.iter_mut().zip(totals) {
                match T::round(total) {
                    Some(sum) => *out = sum,
                    None => all_fit = false,
                }
            }
            all_fit
        },
    )
}

pub(super) fn add_region<T: Summand>(
    isa: Isa,
    values: &[T],
    region: &Region,
    totals: &mut [T::Total],
) {
    walk(isa, &values[region.start..], &region.axes, totals);
}

fn walk<T: Summand>(isa: Isa, values: &[T], axes: &[Axis], totals: &mut [T::Total]) {
    match *axes {
        [rows, inner] if inner.summed => {
            isa.run(
                #[inline(always)]
                |_| add_across(values, rows.stride, inner.extent, totals),
            );
        }
        [rows, _] => isa.run(
            #[inline(always)]
            |_| add_down(values, rows, totals),
        ),
        _ => {
            let outer = axes[0];
            let share = if outer.summed { totals.len() } else { totals.len() / outer.extent };
            for index in 0..outer.extent {
                let first = if outer.summed { 0 } else { index * share };
                walk(
                    isa,
                    &values[index * outer.stride..],
                    &axes[1..],
                    &mut totals[first..][..share],
                );
            }
        }
    }
}

/// Adds each row to its own total.
#[inline(always)]
fn add_across<T: Summand>(values: &[T], stride: usize, length: usize, totals: &mut [T::Total]) {
    match (length, stride) {
        (2, 2) => add_short_rows::<T, 2>(values, totals),
        (3, 3) => add_short_rows::<T, 3>(values, totals),
        (4, 4) => add_short_rows::<T, 4>(values, totals),
        (8, 8) => add_short_rows::<T, 8>(values, totals),
        _ => {
            for (row, total) in totals.iter_mut().enumerate() {
                *total = total.join(row_total(&values[row * stride..][..length]));
            }
        }
    }
}

#[inline(always)]
fn add_short_rows<T: Summand, const LENGTH: usize>(values: &[T], totals: &mut [T::Total]) {
    for (total, row) in totals.iter_mut().zip(values.as_chunks::<LENGTH>().0) {
        *total = row.iter().fold(*total, |total, value| total.join(value.widen()));
    }
}

#[inline(always)]
fn row_total<T: Summand>(row: &[T]) -> T::Total {
    let (chunks, rest) = row.as_chunks::<LANES>();
    let rest = rest.iter().fold(T::Total::ZERO, |total, value| total.join(value.widen()));
    if chunks.is_empty() {
        return rest;
    }
    let mut lanes = [T::Total::ZERO; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            lanes[lane] = lanes[lane].join(chunk[lane].widen());
        }
    }
    let mut quarter = [T::Total::ZERO; 4];
    for lane in 0..4 {
        quarter[lane] =
            lanes[lane].join(lanes[lane + 8]).join(lanes[lane + 4].join(lanes[lane + 12]));
    }
    rest.join(std::hint::black_box(quarter).into_iter().reduce(Total::join).unwrap_or(rest))
}

/// Adds each column to its own total.
#[inline(always)]
fn add_down<T: Summand>(mut values: &[T], mut rows: Axis, totals: &mut [T::Total]) {
    let width = totals.len();
    if width < NARROW && rows.stride == width && rows.extent >= 2 * ROWS * LANES {
        let mut wide = [T::Total::ZERO; NARROW * LANES];
        let abreast = if width < LANES && rows.extent >= 64 * LANES { 4 * LANES } else { LANES };
        let wide = &mut wide[..width * abreast];
        add_rows(values, rows.extent / abreast, wide.len(), wide);
        for part in wide.chunks(width) {
            totals.iter_mut().zip(part).for_each(|(total, &part)| *total = total.join(part));
        }
        values = &values[rows.extent / abreast * wide.len()..];
        rows.extent %= abreast;
    }
    add_rows(values, rows.extent, rows.stride, totals);
}

#[inline(always)]
fn add_rows<T: Summand>(values: &[T], count: usize, stride: usize, totals: &mut [T::Total]) {
    let width = totals.len();
    let row = |index: usize| &values[index * stride..][..width];
    for first in (0..count / ROWS).map(|group| group * ROWS) {
        let [a, b, c, d] = [row(first), row(first + 1), row(first + 2), row(first + 3)];
        for i in 0..width {
            let (front, back) = (a[i].widen().join(b[i].widen()), c[i].widen().join(d[i].widen()));
            totals[i] = totals[i].join(front.join(back));
        }
    }
    for index in count / ROWS * ROWS..count {
        for (total, value) in totals.iter_mut().zip(row(index)) {
            *total = total.join(value.widen());
        }
    }
}
