//! Orthonormal matrices, by modified Gram-Schmidt in `f64`.

use rayon::prelude::*;

use crate::shape::strides;
use crate::shard::Runs;
use crate::simd::Isa;
use crate::{Distribution, Result, Shard, memory};

/// This many finished vectors stay in the cache while the later ones pass by.
const PANEL: usize = 16;

/// Returns a function that reads the shard's part of the matrix, in row-major positions. A vector
/// depends only on those before it, so the work stops at the shard's last.
pub(super) fn matrix(
    shape: &[usize],
    shard: &Shard,
    gain: f32,
    seed: u64,
) -> Result<impl Fn(usize, &mut [f32]) + Sync + use<>> {
    let (rows, columns) = (shape[0], shape[1..].iter().product::<usize>());
    let by_rows = rows < columns;
    let last_column: usize = (shard.ranges().iter().zip(strides(shape)).skip(1))
        .map(|(range, stride)| range.end.saturating_sub(1) * stride)
        .sum();
    let needed = if by_rows { [shard.ranges()[0].end, columns] } else { [rows, last_column + 1] };
    let mut drawn: Vec<f32> = memory::zeroed(needed[0] * needed[1])?;
    let runs = Runs::new(&Shard::whole(&needed), &[rows, columns]);
    Distribution::normal(0.0, 1.0)?.fill_runs(seed, &runs, &mut drawn);

    let length = rows.max(columns);
    let place =
        move |row, column| if by_rows { row * length + column } else { column * length + row };
    let mut vectors: Vec<f64> = memory::zeroed(drawn.len())?;
    for (row, values) in drawn.chunks(needed[1]).enumerate() {
        for (column, &value) in values.iter().enumerate() {
            vectors[place(row, column)] = value.into();
        }
    }
    drop(drawn);
    orthonormalise(&mut vectors, length);
    Ok(move |first: usize, out: &mut [f32]| {
        for (out, at) in out.iter_mut().zip(first..) {
            *out = vectors[place(at / columns, at % columns)] as f32 * gain;
        }
    })
}

fn orthonormalise(mut vectors: &mut [f64], length: usize) {
    let isa = Isa::best();
    while !vectors.is_empty() {
        let (panel, later) = vectors.split_at_mut(vectors.len().min(PANEL * length));
        for start in (0..panel.len()).step_by(length) {
            let (finished, rest) = panel.split_at_mut(start);
            let vector = &mut rest[..length];
            project_out(isa, finished, vector);
            let norm = dot(vector, vector).sqrt();
            vector.iter_mut().for_each(|value| *value /= norm);
        }
        later.par_chunks_mut(length).for_each(|vector| project_out(isa, panel, vector));
        vectors = later;
    }
}

fn project_out(isa: Isa, units: &[f64], vector: &mut [f64]) {
    isa.run(
        #[inline(always)]
        |_| {
            for unit in units.chunks(vector.len()) {
                let overlap = dot(unit, vector);
                for (value, part) in vector.iter_mut().zip(unit) {
                    *value -= overlap * part;
                }
            }
        },
    );
}

/// The order of the additions is fixed, so the bits are the same at every vector width.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [0.0; 16];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..16 {
            lanes[lane] += a[lane] * b[lane];
        }
    }
    lanes.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}
