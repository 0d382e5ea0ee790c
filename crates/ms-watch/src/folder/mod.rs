//! The folder of evidence. Each watcher writes only in its own subfolder, and `verdict.json`.

mod log_copy;
mod peers;

mod evidence;

pub(crate) use evidence::{Folder, Sighting};
pub(crate) use log_copy::LogCopy;
pub(crate) use peers::{Beat, Peer};
