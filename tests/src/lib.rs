#![doc = include_str!("../README.md")]

mod data;
mod error;
mod job;
mod local;
mod machine;
mod model;
mod parameter;
mod train;

pub use crate::error::{Error, Result};
pub use crate::job::{Faults, Job};
pub use crate::local::train_locally;
pub use crate::machine::check_machine;
pub use crate::train::{Outcome, Step, train};
