//! Streaming JSON that leaves values as text. A tree would not fit in memory, and its floats
//! would lose the timestamps' last digits.

pub(crate) mod scan;
mod stream;
mod value;

pub(crate) use self::stream::Stream;
pub use self::value::RawValue;
