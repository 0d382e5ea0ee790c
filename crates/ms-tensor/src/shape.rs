//! Checked arithmetic on shapes.

use crate::error::{ensure, error};
use crate::{DType, Result};

pub(crate) const MAX_RANK: usize = 64;

/// The number of elements. Once a shape has passed, no product of its extents overflows, in
/// elements or in bytes, even if another extent is zero.
pub(crate) fn element_count(shape: &[usize], dtype: DType) -> Result<usize> {
    let rank = shape.len();
    ensure!(rank <= MAX_RANK, Shape, "a shape may have {MAX_RANK} axes, not {rank}");
    (shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent.max(1))))
        .filter(|&bytes| isize::try_from(bytes).is_ok())
        .ok_or_else(|| error!(Shape, "shape {shape:?} of {dtype} is too large to address"))?;
    Ok(shape.iter().product())
}

/// Fails unless `given` elements are exactly enough for `shape`.
pub(crate) fn ensure_count(shape: &[usize], dtype: DType, given: usize) -> Result<()> {
    let count = element_count(shape, dtype)?;
    ensure!(count == given, Shape, "shape {shape:?} needs {count} elements, not {given}");
    Ok(())
}

/// The row-major step of each axis, in elements.
pub(crate) fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product()).collect()
}

/// `shape` with ones in front, up to `rank` axes.
pub(crate) fn padded(shape: &[usize], rank: usize) -> Vec<usize> {
    std::iter::repeat_n(1, rank - shape.len()).chain(shape.iter().copied()).collect()
}
