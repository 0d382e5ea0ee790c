//! Which rank holds which block.

use super::Shard;
use crate::error::ensure;
use crate::shape::{element_count, strides};
use crate::{DType, Result};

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
