//! Single numbers, and tensors of one element as numbers.

use std::str::FromStr;

use crate::dtype::with_type;
use crate::error::{ensure, error};
use crate::{Error, Result, Tensor};

/// A number without a width, like Python's. Every [`Element`](crate::Element) converts into one.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Scalar {
    /// A truth value.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// A floating-point number.
    Float(f64),
}

impl Scalar {
    #[inline(always)]
    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Bool(value) => value.into(),
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }
}

impl FromStr for Scalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (text.to_ascii_lowercase().parse().map(Self::Bool))
            .or_else(|_| text.parse().map(Self::Int))
            .or_else(|_| text.parse().map(Self::Float))
            .map_err(|_| error!(Argument, "{text:?} is not a number"))
    }
}

/// Conversions of a tensor that has exactly one element, at any rank.
impl Tensor {
    /// The element, without loss.
    pub fn item(&self) -> Result<Scalar> {
        self.ensure_numeric("conversion to a number")?;
        let (shape, count) = (self.shape(), self.len());
        ensure!(count == 1, Shape, "a number needs one element, and shape {shape:?} has {count}");
        with_type!(self.dtype(), T => Ok(self.as_slice::<T>()?[0].into()))
    }

    /// Python's `int()`: a float is truncated toward zero, and must be below 2¹²⁷ in size.
    pub fn to_int(&self) -> Result<i128> {
        match self.item()? {
            Scalar::Bool(value) => Ok(value.into()),
            Scalar::Int(value) => Ok(value),
            Scalar::Float(value) => {
                let fits = (i128::MIN as f64..i128::MAX as f64).contains(&value);
                ensure!(fits, Overflow, "{value:e} has no value as a 128-bit integer");
                Ok(value as i128)
            }
        }
    }

    /// Python's `float()`.
    pub fn to_float(&self) -> Result<f64> {
        self.item().map(Scalar::to_f64)
    }

    /// Python's `bool()`: NaN is true, and −0.0 is false.
    pub fn to_bool(&self) -> Result<bool> {
        Ok(self.to_float()? != 0.0)
    }

    /// Python's `operator.index()`: like [`to_int`](Self::to_int), but floats are refused.
    pub fn to_index(&self) -> Result<i128> {
        let dtype = self.dtype();
        ensure!(!dtype.is_float(), Type, "an index must be an integer or a bool, not {dtype}");
        self.to_int()
    }
}
