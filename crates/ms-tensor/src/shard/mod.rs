//! Blocks of a tensor.

mod layout;
mod runs;

use std::ops::Range;

pub use self::layout::DeviceLayout;
pub(crate) use self::runs::Runs;
use crate::error::{ensure, error};
use crate::{Result, Tensor};

/// A block of a tensor: one range of indices for each axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shard {
    ranges: Vec<Range<usize>>,
}

impl Shard {
    /// The block with these ranges. They are checked when it meets a tensor.
    pub fn new(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self { ranges: ranges.into_iter().collect() }
    }

    /// All of a tensor.
    pub fn whole(shape: &[usize]) -> Self {
        Self::new(shape.iter().map(|&extent| 0..extent))
    }

    /// Cuts `axis` into `parts` and keeps part `index`. If they cannot be equal, the first parts
    /// are longer by one, as with numpy's `array_split`.
    pub fn split(mut self, axis: usize, parts: usize, index: usize) -> Result<Self> {
        ensure!(index < parts, Argument, "there is no part {index} among {parts}");
        let rank = self.ranges.len();
        let range = (self.ranges.get_mut(axis))
            .ok_or_else(|| error!(Shape, "cannot split axis {axis} of a tensor of {rank} axes"))?;
        let (length, longer) = (range.len() / parts, range.len() % parts);
        let start_of = |part: usize| range.start + part * length + part.min(longer);
        *range = start_of(index)..start_of(index + 1);
        Ok(self)
    }

    /// The range on each axis.
    pub fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    /// The block's own shape.
    pub fn shape(&self) -> Vec<usize> {
        self.ranges.iter().map(Range::len).collect()
    }

    pub(crate) fn ensure_inside(&self, shape: &[usize]) -> Result<()> {
        let inside =
            |(range, &extent): (&Range<usize>, _)| range.start <= range.end && range.end <= extent;
        let fits = self.ranges.len() == shape.len() && self.ranges.iter().zip(shape).all(inside);
        ensure!(fits, Shape, "ranges {:?} are not a block of shape {shape:?}", self.ranges);
        Ok(())
    }
}

impl Tensor {
    /// A copy of one block.
    pub fn shard(&self, shard: &Shard) -> Result<Self> {
        shard.ensure_inside(self.shape())?;
        let runs = Runs::new(shard, self.shape()).in_bytes(self.dtype().size());
        Self::with_bytes(shard.shape(), self.dtype(), &mut |out| {
            runs.visit(0, out, |at, run| run.copy_from_slice(&self.as_bytes()[at..][..run.len()]));
            Ok(())
        })
    }
}
