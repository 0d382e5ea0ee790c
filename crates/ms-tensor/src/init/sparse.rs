//! Where a sparse matrix has its zeros.

use crate::{Generator, Result, Shard, memory};

/// MindSpore uses the count as a Python slice bound, so a negative one counts from the end.
pub(super) fn zeros_per_column(sparsity: f64, rows: usize) -> usize {
    let count = (sparsity * rows as f64).ceil();
    if count < 0.0 { rows.saturating_sub(-count as usize) } else { rows.min(count as usize) }
}

/// Calls `zero` with each zero's place in the shard. The shuffles draw a varying number of words
/// from a sequential generator, so no column can be skipped.
pub(super) fn choose_zeros(
    shape: &[usize],
    shard: &Shard,
    zeros: usize,
    generator: &mut Generator,
    zero: &mut dyn FnMut(usize),
) -> Result<()> {
    let (rows, columns) = (&shard.ranges()[0], &shard.ranges()[1]);
    let mut order = memory::zeroed(shape[0])?;
    for column in 0..shape[1] {
        order.iter_mut().enumerate().for_each(|(row, slot)| *slot = row);
        generator.shuffle(&mut order);
        if columns.contains(&column) {
            for row in order[..zeros].iter().filter(|row| rows.contains(row)) {
                zero((row - rows.start) * columns.len() + column - columns.start);
            }
        }
    }
    Ok(())
}
