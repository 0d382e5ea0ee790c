//! The `.safetensors` format: a length, a JSON header and the data.
//!
//! The `safetensors` crate wants a whole file or tensor in memory, and loses the header's order and
//! repeated names, so the header is handled here.

mod read;
mod write;

pub(super) use self::read::index;
pub(super) use self::write::write;
use crate::DType;

const METADATA: &str = "__metadata__";
const FRAMEWORK_KEY: &str = "format";
const MINDSPORE: &str = "ms";
const CHECKSUM_KEY: &str = "crc_num";
/// Under a tensor's name in the metadata, this makes its `I8` a `qint4x2`.
const INT4_MARK: &str = "Int4";

fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "BOOL",
        DType::I8 | DType::QInt4x2 => "I8",
        DType::I16 => "I16",
        DType::I32 => "I32",
        DType::I64 => "I64",
        DType::U8 => "U8",
        DType::U16 => "U16",
        DType::U32 => "U32",
        DType::U64 => "U64",
        DType::F16 => "F16",
        DType::BF16 => "BF16",
        DType::F32 => "F32",
        DType::F64 => "F64",
    }
}
