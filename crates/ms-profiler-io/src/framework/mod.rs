//! MindSpore's raw files in a rank's `FRAMEWORK` folder.

mod cpu;
mod op_range;

pub use self::cpu::{CpuInputs, CpuRun, CpuTotal};
pub use self::op_range::OpRange;
