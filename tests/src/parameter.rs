//! Weights of which each rank keeps only its own rows.

use ms_comm::{Group, ReduceOp};
use ms_tensor::{DType, Generator, Initializer, LazyTensor, Shard, Tensor};

use crate::{Error, Result};

pub(crate) struct Parameter {
    pub(crate) name: &'static str,
    whole_shape: Vec<usize>,
    own_rows: Tensor,
}

impl Parameter {
    pub(crate) fn new(
        name: &'static str,
        initializer: Initializer,
        shape: &[usize],
        group: &Group,
        generator: &Generator,
    ) -> Result<Self> {
        let own_rows = draw_own_rows(initializer, shape, group, generator.named(name))?;
        Ok(Self { name, whole_shape: shape.to_vec(), own_rows })
    }

    /// The whole tensor. Blocks of rows, joined in group order, are already in its layout.
    pub(crate) fn gather(&self, group: &Group) -> Result<Tensor> {
        let mut whole = Tensor::zeros(self.whole_shape.clone(), DType::F32)?;
        group.all_gather(self.own_rows.as_slice::<f32>()?, whole.as_mut_slice()?)?;
        Ok(whole)
    }

    /// Adds up the ranks' gradients of the whole tensor, and moves this rank's rows against them.
    pub(crate) fn descend(&mut self, gradient: &Tensor, rate: f32, group: &Group) -> Result<()> {
        let mut total = vec![0.0; self.own_rows.len()];
        group.reduce_scatter(gradient.as_slice::<f32>()?, &mut total, ReduceOp::Sum)?;
        for (weight, slope) in self.own_rows.as_mut_slice::<f32>()?.iter_mut().zip(total) {
            *weight -= rate * slope;
        }
        Ok(())
    }
}

/// This rank's rows of a random tensor, which is the same however many ranks share it.
pub(crate) fn draw_own_rows(
    initializer: Initializer,
    shape: &[usize],
    group: &Group,
    mut generator: Generator,
) -> Result<Tensor> {
    let (rows, ranks) = (shape[0], group.members().len());
    if !rows.is_multiple_of(ranks) {
        return Err(Error::UnequalShares { ranks: group.size(), rows });
    }
    let shard = Shard::whole(shape).split(0, ranks, group.rank().index())?;
    Ok(LazyTensor::new(initializer, shape, DType::F32)?.shard(shard)?.init_data(&mut generator)?)
}
