//! Text logs as typed events.
//!
//! `scan` finds the lines that may matter, `prefix` peels what launchers put in front of them, each
//! file in `producers` parses one program's lines, and `recorder` collects their events in a [`Log`].

mod fields;
mod sieve;
mod speaker;
mod stack;

mod exception;
mod libraries;
mod observation;

mod event;

mod file;

mod prefix;
mod recorder;

mod producers;

mod envelope;
mod wrapping;

mod scan;

pub use event::{Event, Exit, Identity, Launcher, Status, What};
pub use exception::{Exception, Origin, Raised, Symptom};
pub use file::{LaunchLine, Log};
pub use libraries::{
    Behind, Fingerprint, GroupTag, HcclTimeout, Init, Launch, ProcessId, RasRank, Split, Stage,
    Timeout,
};
pub use observation::{Concern, News, Observation, ThreadState, WaitsIn, WatchLine};
pub use producers::{devices_in, peer_in, symptom_of};
pub(crate) use scan::{Scanner, read};
pub use speaker::Speaker;
pub use stack::Frame;
