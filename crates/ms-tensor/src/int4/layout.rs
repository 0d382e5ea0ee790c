//! The layouts, and the shapes that they store.

use std::fmt::Debug;

use self::sealed::{Order, Scheme};
use crate::error::ensure;
use crate::shape::element_count;
use crate::{DType, Result};

/// A shape that counts 4-bit values. The shape of a [`Tensor`](crate::Tensor) counts stored
/// elements instead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogicalShape(Vec<usize>);

impl LogicalShape {
    /// States that these extents count values.
    pub fn new(extents: impl Into<Vec<usize>>) -> Self {
        Self(extents.into())
    }

    /// The number of values along each axis.
    pub fn extents(&self) -> &[usize] {
        &self.0
    }
}

/// A way to store 4-bit values. It cannot be implemented outside this crate.
pub trait Layout: sealed::Described + Copy + Debug + Eq + Send + Sync {}

#[allow(unreachable_pub, reason = "what seals a public trait must be `pub`")]
pub(super) mod sealed {
    pub trait Described {
        const SCHEME: Scheme;
    }

    #[derive(Clone, Copy)]
    pub struct Scheme {
        pub name: &'static str,
        pub dtype: crate::DType,
        pub order: Order,
        /// A nibble is the value plus this, modulo 16.
        pub bias: u8,
    }

    #[derive(Clone, Copy, PartialEq)]
    pub enum Order {
        /// Through the flattened tensor.
        Flat,
        /// Along the last axis, which must fill its elements.
        Rows,
        /// Along the last axis, each row padded with zero nibbles.
        PaddedRows,
        /// As `Rows`, with a word's even columns before its odd ones.
        InterleavedRows,
        /// Along the first axis.
        Columns,
    }
}

macro_rules! layouts {
    ($($(#[$doc:meta])+ $name:ident: $dtype:ident, $order:ident, $bias:literal;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {}

        impl Layout for $name {}

        impl sealed::Described for $name {
            const SCHEME: Scheme = Scheme {
                name: stringify!($name),
                dtype: DType::$dtype,
                order: Order::$order,
                bias: $bias,
            };
        }
    )+};
}

layouts! {
    /// MindSpore's: signed pairs along the last axis, which must be even, with the first of a pair
    /// in the low nibble. Stored as `qint4x2`.
    QInt4x2: QInt4x2, Rows, 0;
    /// ONNX `INT4`: signed pairs through the flattened tensor. Stored as flat `uint8`.
    Onnx: U8, Flat, 0;
    /// torch's `quint4x2` with zero point 8: unsigned pairs through the flattened tensor. Stored as
    /// flat `uint8`, like `int_repr()`.
    Torch: U8, Flat, 8;
    /// compressed-tensors: unsigned, along the last axis, each row padded to whole `int32` words.
    CompressedTensors: I32, PaddedRows, 8;
    /// GPTQ's `qweight`: unsigned, eight to an `int32` along the first axis.
    Gptq: I32, Columns, 8;
    /// GPTQ's `qzeros`: unsigned and less one, modulo 16, eight to an `int32` along the last axis.
    GptqZeros: I32, Rows, 7;
    /// AWQ's GEMM `qweight` and `qzeros`: unsigned, eight to an `int32` along the last axis, in the
    /// order 0, 2, 4, 6, 1, 3, 5, 7.
    Awq: I32, InterleavedRows, 8;
}

impl Scheme {
    pub(super) fn stored_shape(self, logical: &LogicalShape) -> Result<Vec<usize>> {
        let mut shape = logical.0.clone();
        let count = element_count(&shape, DType::I8)?;
        let (name, per_element) = (self.name, 2 * self.dtype.size());
        if self.order == Order::Flat {
            return Ok(vec![count.div_ceil(per_element)]);
        }
        ensure!(!shape.is_empty(), Shape, "{name} packs along an axis, and a scalar has none");
        let axis = if self.order == Order::Columns { 0 } else { shape.len() - 1 };
        let fits = self.order == Order::PaddedRows || shape[axis].is_multiple_of(per_element);
        ensure!(
            fits,
            Shape,
            "{name} needs a multiple of {per_element} values along axis {axis} of {shape:?}"
        );
        shape[axis] = shape[axis].div_ceil(per_element);
        Ok(shape)
    }
}
