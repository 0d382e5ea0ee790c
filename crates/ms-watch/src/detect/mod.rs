//! When a rank gets on, when a pause is a stall, and when a rank is a straggler. Nothing here
//! touches a process.

mod rhythm;
mod straggler;
mod trail;

pub(crate) use rhythm::Rhythm;
pub(crate) use straggler::{Waits, Windows, straggler};
pub(crate) use trail::{Motion, Trail};
