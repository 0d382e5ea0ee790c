//! The `.ckpt` format: protobuf records of a name and a tensor, and an optional checksum after them.

mod read;
mod record;
mod write;

pub(super) use self::read::index;
pub(super) use self::write::write;
use crate::DType;

// Protobuf keys, each a field number and a wire type.
const RECORD: u8 = 0x0a;
const NAME: u8 = 0x0a;
const TENSOR: u8 = 0x12;
const MAP_TENSOR: u8 = 0x1a;
const EXTENT: u8 = 0x08;
const PACKED_EXTENTS: u8 = 0x0a;
const TYPE_NAME: u8 = 0x12;
const DATA: u8 = 0x1a;

const TEXT_TYPE: &str = "str";
/// Followed by the CRC-32 of all before it, as a big-endian integer of ten bytes.
const TRAILER_TAG: &[u8] = b"crc_num";
pub(super) const TRAILER_BYTES: u64 = 17;

pub(super) fn can_start_with(start: &[u8]) -> bool {
    start.starts_with(&[RECORD]) || start.starts_with(TRAILER_TAG)
}

fn type_name(dtype: DType) -> &'static str {
    match dtype {
        DType::Bool => "Bool",
        DType::I8 => "Int8",
        DType::I16 => "Int16",
        DType::I32 => "Int32",
        DType::I64 => "Int64",
        DType::U8 => "UInt8",
        DType::U16 => "UInt16",
        DType::U32 => "UInt32",
        DType::U64 => "UInt64",
        DType::F16 => "Float16",
        DType::BF16 => "BFloat16",
        DType::F32 => "Float32",
        DType::F64 => "Float64",
        DType::QInt4x2 => "Int4",
    }
}
