//! 4-bit integers: packing, the layouts of other toolkits, and quantisation.
//!
//! Values are always the signed numbers −8 to 7, and a layout that stores unsigned nibbles holds
//! the value plus 8. The layout is part of a [`Packed`] tensor's type, and a [`LogicalShape`],
//! which counts values, is never a plain list of extents.
//!
//! ```
//! use ms_tensor::int4::{Awq, LogicalShape, Packed, QInt4x2};
//!
//! let packed = Packed::<QInt4x2>::pack(&[-8, -7, -6, -5, -4, -3, -2, -1], LogicalShape::new([1, 8]))?;
//! assert_eq!(packed.stored().shape(), [1, 4]);
//! assert_eq!(packed.convert::<Awq>()?.stored().as_bytes(), [0x20, 0x64, 0x31, 0x75]);
//! # Ok::<(), ms_tensor::Error>(())
//! ```

mod layout;
mod nibbles;
mod packed;
mod quantized;

pub use self::layout::{
    Awq, CompressedTensors, Gptq, GptqZeros, Layout, LogicalShape, Onnx, QInt4x2, Torch,
};
pub use self::packed::Packed;
pub use self::quantized::{Groups, Quantized};
