//! Packed 4-bit tensors.

use std::marker::PhantomData;

use super::{Layout, LogicalShape, QInt4x2, nibbles};
use crate::error::{ensure, error};
use crate::shape::ensure_count;
use crate::{DType, Error, Result, Tensor, memory};

/// 4-bit values, stored in the layout `L`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed<L: Layout> {
    stored: Tensor,
    shape: LogicalShape,
    layout: PhantomData<L>,
}

impl<L: Layout> Packed<L> {
    /// Packs row-major values, which must lie from −8 to 7.
    pub fn pack(values: &[i8], shape: LogicalShape) -> Result<Self> {
        ensure_count(shape.extents(), DType::I8, values.len())?;
        let stored =
            Tensor::with_bytes(L::SCHEME.stored_shape(&shape)?, L::SCHEME.dtype, &mut |out| {
                if values.is_empty() || nibbles::pack(L::SCHEME, shape.extents(), values, out) {
                    return Ok(());
                }
                let index = values.iter().take_while(|value| (-8..8).contains(*value)).count();
                Err(error!(Overflow, "value {} at index {index} is outside -8 to 7", values[index]))
            })?;
        Ok(Self { stored, shape, layout: PhantomData })
    }

    /// Takes a tensor as a file holds it. Its type and shape must be the layout's for `shape`.
    pub fn from_stored(stored: Tensor, shape: LogicalShape) -> Result<Self> {
        let (name, dtype, wanted) =
            (L::SCHEME.name, L::SCHEME.dtype, L::SCHEME.stored_shape(&shape)?);
        ensure!(
            stored.dtype() == dtype,
            Type,
            "{name} is stored as {dtype}, not {}",
            stored.dtype()
        );
        let (logical, given) = (shape.extents(), stored.shape());
        ensure!(
            given == wanted,
            Shape,
            "{name} stores {logical:?} values as {wanted:?}, not {given:?}"
        );
        Ok(Self { stored, shape, layout: PhantomData })
    }

    /// The values, in row-major order.
    pub fn unpack(&self) -> Result<Vec<i8>> {
        let mut values = memory::zeroed(self.shape.extents().iter().product())?;
        self.unpack_into(&mut values)?;
        Ok(values)
    }

    /// Like [`unpack`](Self::unpack), into the caller's buffer.
    pub fn unpack_into(&self, out: &mut [i8]) -> Result<()> {
        ensure_count(self.shape.extents(), DType::I8, out.len())?;
        if !out.is_empty() {
            nibbles::unpack(L::SCHEME, self.shape.extents(), self.stored.as_bytes(), out);
        }
        Ok(())
    }

    /// The same values at the same indices, in another layout. Nothing is transposed.
    pub fn convert<M: Layout>(&self) -> Result<Packed<M>> {
        Packed::pack(&self.unpack()?, self.shape.clone())
    }

    /// The shape in values.
    pub fn logical_shape(&self) -> &LogicalShape {
        &self.shape
    }

    /// The tensor that a file holds.
    pub fn stored(&self) -> &Tensor {
        &self.stored
    }

    /// Gives up the tensor that a file holds.
    pub fn into_stored(self) -> Tensor {
        self.stored
    }
}

/// Reads a `qint4x2` tensor, or `int8` bytes that are already packed, as twice as many values.
impl TryFrom<Tensor> for Packed<QInt4x2> {
    type Error = Error;

    fn try_from(bytes: Tensor) -> Result<Self> {
        let bytes = if bytes.dtype() == DType::I8 { bytes.into_qint4x2() } else { bytes };
        let mut extents = bytes.shape().to_vec();
        if let Some(last) = extents.last_mut() {
            *last *= 2;
        }
        Self::from_stored(bytes, LogicalShape::new(extents))
    }
}
