//! Conversion between element types.

use rayon::prelude::*;

use crate::dtype::with_type;
use crate::error::ensure;
use crate::{DType, Element, Result, Scalar, Tensor, memory};

const TASK: usize = 1 << 15;
const STAGED: usize = 256;

impl Tensor {
    /// A copy in another type. Floats round to nearest, or are truncated toward zero for an integer
    /// type; integers wrap; anything but zero is true. `qint4x2` is neither read nor written.
    pub fn cast(&self, dtype: DType) -> Result<Self> {
        if dtype == self.dtype() {
            return Ok(self.clone());
        }
        self.ensure_numeric("a cast")?;
        ensure!(dtype != DType::QInt4x2, Type, "a cast cannot make {dtype}; pack instead");
        // Going through `Scalar` needs code for each type, and not for each pair.
        let read: Box<Source<'_>> = with_type!(self.dtype(), T => {
            let values = self.as_slice::<T>()?;
            Box::new(move |first, out| {
                out.iter_mut().zip(&values[first..]).for_each(|(out, &value)| *out = value.into());
            })
        });
        with_type!(dtype, T => Self::from_vec(collect::<T>(self.len(), &read)?, self.shape()))
    }
}

type Source<'a> = dyn Fn(usize, &mut [Scalar]) + Sync + 'a;

fn collect<T: Element>(count: usize, read: &Source<'_>) -> Result<Vec<T>> {
    let mut out = memory::zeroed(count)?;
    out.par_chunks_mut(TASK).enumerate().for_each(|(task, out)| {
        let mut staged = [Scalar::Bool(false); STAGED];
        for (part, out) in out.chunks_mut(STAGED).enumerate() {
            read(task * TASK + part * STAGED, &mut staged[..out.len()]);
            out.iter_mut().zip(&staged).for_each(|(out, &value)| *out = T::cast(value));
        }
    });
    Ok(out)
}
