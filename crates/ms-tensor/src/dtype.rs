//! Element types as values.

use std::fmt;
use std::str::FromStr;

use crate::error::choose;
use crate::{Error, Result};

/// The type of a tensor's elements. It prints and parses as in MindSpore: `float32`, `qint4x2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DType {
    /// `bool`
    Bool,
    /// `i8`
    I8,
    /// `i16`
    I16,
    /// `i32`
    I32,
    /// `i64`
    I64,
    /// `u8`
    U8,
    /// `u16`
    U16,
    /// `u32`
    U32,
    /// `u64`
    U64,
    /// [`f16`](struct@crate::f16)
    F16,
    /// [`bf16`](crate::bf16)
    BF16,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// Two 4-bit integers in an `i8`. The tensor's shape counts bytes; see [`int4`](crate::int4).
    QInt4x2,
}

/// Evaluates `$body` with `$T` as the Rust type that stores `$dtype`.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::dtype::with_type!(@arms $dtype, $T, $body, Bool bool, I8 i8, I16 i16, I32 i32,
            I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F16 half::f16, BF16 half::bf16, F32 f32,
            F64 f64, QInt4x2 i8)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),+) => {
        match $dtype {
            $($crate::DType::$variant => {
                type $T = $type;
                $body
            })+
        }
    };
}
pub(crate) use with_type;

impl DType {
    /// Every element type.
    pub const ALL: &[Self] = {
        use DType::*;
        &[Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64, QInt4x2]
    };

    /// The bytes that one element takes.
    pub fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    /// Whether this is one of the four floating-point types.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The type of the slices that hold such elements.
    pub(crate) fn stored_as(self) -> Self {
        if self == Self::QInt4x2 { Self::I8 } else { self }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "int8",
            Self::I16 => "int16",
            Self::I32 => "int32",
            Self::I64 => "int64",
            Self::U8 => "uint8",
            Self::U16 => "uint16",
            Self::U32 => "uint32",
            Self::U64 => "uint64",
            Self::F16 => "float16",
            Self::BF16 => "bfloat16",
            Self::F32 => "float32",
            Self::F64 => "float64",
            Self::QInt4x2 => "qint4x2",
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let table: Vec<_> = Self::ALL.iter().map(|&dtype| (dtype.name(), dtype)).collect();
        choose("element type", &name.to_ascii_lowercase(), &table)
    }
}
