//! Blocks of a tensor, and which rank holds which.

use std::ops::Range;

use crate::error::{ensure, error};
use crate::shape::{element_count, strides};
use crate::{DType, Result, Tensor};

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

/// A shard as runs of elements that are neighbours in the whole tensor too.
pub(crate) struct Runs {
    first: usize,
    length: usize,
    /// The extent in the shard and the stride in the tensor of the other axes, innermost first.
    outer: Vec<(usize, usize)>,
}

impl Runs {
    pub(crate) fn new(shard: &Shard, shape: &[usize]) -> Self {
        let mut runs = Self::contiguous(0);
        runs.length = 1;
        for (range, stride) in shard.ranges.iter().zip(strides(shape)).rev() {
            runs.first += range.start * stride;
            if runs.outer.is_empty() && runs.length == stride {
                runs.length *= range.len();
            } else {
                runs.outer.push((range.len(), stride));
            }
        }
        runs
    }

    pub(crate) fn contiguous(first: usize) -> Self {
        Self { first, length: usize::MAX, outer: Vec::new() }
    }

    /// `out` holds the shard from its element `offset` on. Each run in it is visited with its
    /// position in the whole tensor.
    pub(crate) fn visit<T>(
        &self,
        mut offset: usize,
        mut out: &mut [T],
        mut visitor: impl FnMut(usize, &mut [T]),
    ) {
        while !out.is_empty() {
            let (mut run, within) = (offset / self.length, offset % self.length);
            let mut position = self.first + within;
            for &(extent, stride) in &self.outer {
                position += run % extent * stride;
                run /= extent;
            }
            let (piece, rest) = out.split_at_mut(out.len().min(self.length - within));
            visitor(position, piece);
            offset += piece.len();
            out = rest;
        }
    }
}

impl Tensor {
    /// A copy of one block.
    pub fn shard(&self, shard: &Shard) -> Result<Self> {
        shard.ensure_inside(self.shape())?;
        let (runs, size) = (Runs::new(shard, self.shape()), self.dtype().size());
        let runs = Runs {
            first: runs.first * size,
            length: runs.length * size,
            outer: runs.outer.iter().map(|&(extent, stride)| (extent, stride * size)).collect(),
        };
        Self::with_bytes(shard.shape(), self.dtype(), &mut |out| {
            runs.visit(0, out, |at, run| run.copy_from_slice(&self.as_bytes()[at..][..run.len()]));
            Ok(())
        })
    }
}

/// How a tensor is spread over ranks, in MindSpore's terms.
///
/// ```
/// use ms_tensor::DeviceLayout;
///
/// // Two data-parallel replicas, each with its columns cut four ways.
/// let layout = DeviceLayout::new([2, 4], [-1, 0])?;
/// assert_eq!(layout.shard(&[6, 8], 5)?.ranges(), [0..6, 2..4]);
/// assert_eq!(layout.optimizer_shards(2)?.shard(&[6, 8], 5)?.ranges(), [3..6, 2..4]);
/// # Ok::<(), ms_tensor::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceLayout {
    device_matrix: Vec<usize>,
    /// For each tensor axis, the device axis that cuts it, counted from the left.
    cut_by: Vec<Option<usize>>,
    optimizer_shards: usize,
}

impl DeviceLayout {
    /// Ranks fill `device_matrix` in row-major order. `tensor_map` has an entry for each tensor
    /// axis: the device axis that cuts it, counted from the right, or −1 for none.
    pub fn new(
        device_matrix: impl Into<Vec<usize>>,
        tensor_map: impl IntoIterator<Item = i64>,
    ) -> Result<Self> {
        let device_matrix = device_matrix.into();
        let ranks = element_count(&device_matrix, DType::U8)?;
        ensure!(ranks > 0, Argument, "device matrix {device_matrix:?} has no ranks");
        let axes = device_matrix.len() as i64;
        let mut cut_by = Vec::new();
        for entry in tensor_map {
            let known = (-1..axes).contains(&entry);
            ensure!(known, Argument, "tensor map entry {entry} is outside -1 to {}", axes - 1);
            let axis = (entry >= 0).then_some((axes - 1 - entry) as usize);
            let unused = axis.is_none() || !cut_by.contains(&axis);
            ensure!(unused, Argument, "the tensor map names device axis {entry} twice");
            cut_by.push(axis);
        }
        Ok(Self { device_matrix, cut_by, optimizer_shards: 1 })
    }

    /// Cuts each slice again, along axis 0, among groups of `size` consecutive replicas.
    pub fn optimizer_shards(self, size: usize) -> Result<Self> {
        let (replicas, _) = self.place_among(self.replica_axes(), 0);
        let divides = size > 0 && replicas % size == 0;
        ensure!(divides, Argument, "{size} optimiser shards do not divide {replicas} replicas");
        Ok(Self { optimizer_shards: size, ..self })
    }

    /// The number of ranks.
    pub fn world_size(&self) -> usize {
        self.device_matrix.iter().product()
    }

    /// The block of a tensor of `shape` that `rank` holds. See [`Shard::split`] for uneven cuts.
    pub fn shard(&self, shape: &[usize], rank: usize) -> Result<Shard> {
        self.ensure_rank(rank)?;
        let entries = self.cut_by.len();
        let fits = entries == shape.len();
        ensure!(fits, Shape, "a tensor map of {entries} entries does not suit shape {shape:?}");
        let mut shard = Shard::whole(shape);
        for (axis, device_axis) in self.cut_by.iter().enumerate() {
            let (parts, index) = self.place_among(device_axis.iter().copied(), rank);
            shard = shard.split(axis, parts, index)?;
        }
        match self.optimizer_rank(rank) {
            Some(index) => shard.split(0, self.optimizer_shards, index),
            None => Ok(shard),
        }
    }

    /// MindSpore's number for the slice of `rank`, for
    /// [`LazyTensor::slice_index`](crate::LazyTensor::slice_index).
    pub fn slice_index(&self, rank: usize) -> Result<u64> {
        self.ensure_rank(rank)?;
        let (_, slice) = self.place_among(self.cut_by.iter().flatten().copied(), rank);
        let extra = self.optimizer_rank(rank).map_or(0, |index| self.world_size() + index);
        Ok(slice as u64 + extra as u64)
    }

    fn ensure_rank(&self, rank: usize) -> Result<()> {
        let ranks = self.world_size();
        ensure!(rank < ranks, Argument, "rank {rank} is outside a device matrix of {ranks} ranks");
        Ok(())
    }

    fn replica_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.device_matrix.len()).filter(|&axis| !self.cut_by.contains(&Some(axis)))
    }

    fn optimizer_rank(&self, rank: usize) -> Option<usize> {
        let (_, replica) = self.place_among(self.replica_axes(), rank);
        (self.optimizer_shards > 1).then_some(replica % self.optimizer_shards)
    }

    /// The size of the grid that some device axes span, and the row-major place of `rank` in it.
    fn place_among(&self, axes: impl Iterator<Item = usize>, rank: usize) -> (usize, usize) {
        let strides = strides(&self.device_matrix);
        axes.fold((1, 0), |(size, place), axis| {
            let extent = self.device_matrix[axis];
            (size * extent, place * extent + rank / strides[axis] % extent)
        })
    }
}
