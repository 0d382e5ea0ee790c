//! Chrome traces: the vendor's `trace_view.json`, Kineto's files and ms-profiler's.

mod event;
mod nesting;
mod reader;
mod writer;

pub use self::event::{Event, Phase};
pub use self::nesting::NestingRows;
pub use self::reader::TraceReader;
pub use self::writer::{TraceWriter, Track};
pub use crate::json::RawValue;

/// The trace's name in a rank folder.
pub const FILE_NAME: &str = "trace_view.json";

/// Starts the name of a step's span. The step's number follows.
pub const STEP_PREFIX: &str = "ProfilerStep#";
