//! What opening a file of either format finds out.

use std::ops::Range;

use super::Contents;
use crate::error::error;
use crate::{Error, ErrorKind};

/// A file's contents, with where each tensor's data lies.
#[derive(Debug, Default)]
pub(crate) struct Index {
    pub(super) contents: Contents,
    pub(super) pieces: Vec<Vec<Range<u64>>>,
    pub(super) checksum: Option<u32>,
}

/// A fault that a caller could have avoided is damage when a file has it.
pub(super) fn as_damage(error: Error) -> Error {
    if error.kind() == ErrorKind::Unsupported { error } else { error!(Damaged, "{error}") }
}
