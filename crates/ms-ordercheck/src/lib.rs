#![doc = include_str!("../README.md")]

mod check;
mod decide;
mod error;
mod model;
mod present;
mod read;
mod report;
mod schedule;

pub use check::{Options, Scope, check};
pub use error::Error;
pub use model::Rank;
pub use report::{Code, Evidence, Finding, Report, Severity, Verdict};
pub use schedule::{Group, Operation, Schedule};
