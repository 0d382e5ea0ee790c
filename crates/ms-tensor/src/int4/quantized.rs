//! Quantisation with a scale for each group of values.

use rayon::prelude::*;

use super::{Layout, LogicalShape, Packed};
use crate::error::{ensure, error};
use crate::{DType, Result, Tensor, memory};

/// Which values share a scale: runs of `size` along `axis`. The last run may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Groups {
    axis: usize,
    size: usize,
}

impl Groups {
    /// For a weight of shape (in, out), as GPTQ, AWQ and MindSpore have it, the axis is 0.
    pub fn new(axis: usize, size: usize) -> Self {
        Self { axis, size }
    }

    /// The axis that the runs follow.
    pub fn axis(self) -> usize {
        self.axis
    }

    /// The number of values in a run.
    pub fn size(self) -> usize {
        self.size
    }

    fn scale_shape(self, shape: &[usize]) -> Result<Vec<usize>> {
        let Self { axis, size } = self;
        ensure!(size > 0, Argument, "a group needs at least one value");
        ensure!(axis < shape.len(), Shape, "shape {shape:?} has no axis {axis} to group along");
        let mut scales = shape.to_vec();
        scales[axis] = shape[axis].div_ceil(size);
        Ok(scales)
    }

    /// Each value's group, for the values from `first` on.
    fn of_values(self, shape: &[usize], first: usize) -> impl Iterator<Item = usize> + use<> {
        let (extent, inner) =
            (shape[self.axis], shape[self.axis + 1..].iter().product::<usize>().max(1));
        let rows = (first / inner..).flat_map(move |row| {
            let group = row / extent * extent.div_ceil(self.size) + row % extent / self.size;
            group * inner..(group + 1) * inner
        });
        rows.skip(first % inner)
    }
}

/// Packed values with their scales. A weight is `(value − zero point) × scale`.
///
/// ```
/// use ms_tensor::Tensor;
/// use ms_tensor::int4::{Groups, QInt4x2, Quantized};
///
/// let weights = Tensor::from_vec(vec![7.0_f32, -2.2, 0.9, 3.5], [1, 4])?;
/// let quantized = Quantized::<QInt4x2>::quantize(&weights, Groups::new(1, 2))?;
/// assert_eq!(quantized.dequantize()?.as_slice::<f32>()?, [7.0, -2.0, 1.0, 3.5]);
/// # Ok::<(), ms_tensor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantized<L: Layout> {
    values: Packed<L>,
    groups: Groups,
    scales: Tensor,
    zero_points: Option<Vec<i8>>,
}

const TASK: usize = 1 << 16;

impl<L: Layout> Quantized<L> {
    /// Symmetric quantisation in `f32`: a group's largest magnitude becomes 7, and the rest round
    /// to nearest, ties to even. The weights must be finite.
    pub fn quantize(weights: &Tensor, groups: Groups) -> Result<Self> {
        let (shape, dtype) = (weights.shape(), weights.dtype());
        ensure!(dtype.is_float(), Type, "only floats can be quantised, not {dtype}");
        let mut scale_tensor = Tensor::zeros(groups.scale_shape(shape)?, DType::F32)?;
        let scales = scale_tensor.as_mut_slice::<f32>()?;
        let weights = weights.cast(DType::F32)?.into_vec::<f32>()?;
        if let Some(index) = weights.iter().position(|weight| !weight.is_finite()) {
            return Err(error!(
                Argument,
                "weight {index} is {}, which has no scale", weights[index]
            ));
        }
        for (weight, group) in weights.iter().zip(groups.of_values(shape, 0)) {
            scales[group] = scales[group].max(weight.abs() / 7.0);
        }
        let values = each_with_group(&weights, shape, groups, |weight, group| {
            // A group of zeros gives NaN here, which casts to 0.
            (weight / scales[group]).round_ties_even().clamp(-7.0, 7.0) as i8
        })?;
        let values = Packed::pack(&values, LogicalShape::new(shape))?;
        Ok(Self { values, groups, scales: scale_tensor, zero_points: None })
    }

    /// Joins stored values with their scales, whose shape is the values' with one entry for each
    /// group along the grouped axis.
    pub fn new(values: Packed<L>, scales: &Tensor, groups: Groups) -> Result<Self> {
        let (wanted, given) =
            (groups.scale_shape(values.logical_shape().extents())?, scales.shape());
        ensure!(given == wanted, Shape, "the scales need shape {wanted:?}, not {given:?}");
        ensure!(scales.dtype().is_float(), Type, "scales must be floats, not {}", scales.dtype());
        Ok(Self { values, groups, scales: scales.cast(DType::F32)?, zero_points: None })
    }

    /// Adds a zero point for each scale, such as the `qzeros` of GPTQ or AWQ.
    pub fn with_zero_points<Z: Layout>(self, zero_points: &Packed<Z>) -> Result<Self> {
        let (wanted, given) = (self.scales.shape(), zero_points.logical_shape().extents());
        ensure!(given == wanted, Shape, "the zero points need shape {wanted:?}, not {given:?}");
        Ok(Self { zero_points: Some(zero_points.unpack()?), ..self })
    }

    /// The weights, as `f32`.
    pub fn dequantize(&self) -> Result<Tensor> {
        let (shape, scales) =
            (self.values.logical_shape().extents(), self.scales.as_slice::<f32>()?);
        let weights =
            each_with_group(&self.values.unpack()?, shape, self.groups, |value, group| {
                let zero = self.zero_points.as_ref().map_or(0, |points| points[group]);
                f32::from(value - zero) * scales[group]
            })?;
        Tensor::from_vec(weights, shape)
    }

    /// The packed values.
    pub fn values(&self) -> &Packed<L> {
        &self.values
    }

    /// The scales, as `f32`.
    pub fn scales(&self) -> &Tensor {
        &self.scales
    }

    /// Which values share a scale.
    pub fn groups(&self) -> Groups {
        self.groups
    }

    /// The zero point of each scale, in the scales' order. Symmetric quantisation has none.
    pub fn zero_points(&self) -> Option<&[i8]> {
        self.zero_points.as_deref()
    }
}

fn each_with_group<A: Copy + Sync, B: crate::Element>(
    inputs: &[A],
    shape: &[usize],
    groups: Groups,
    map: impl Fn(A, usize) -> B + Sync,
) -> Result<Vec<B>> {
    let mut outputs = memory::zeroed(inputs.len())?;
    outputs.par_chunks_mut(TASK).enumerate().for_each(|(task, outputs)| {
        let inputs = inputs[task * TASK..].iter().zip(groups.of_values(shape, task * TASK));
        outputs.iter_mut().zip(inputs).for_each(|(out, (&input, group))| *out = map(input, group));
    });
    Ok(outputs)
}
