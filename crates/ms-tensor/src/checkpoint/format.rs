//! Telling the two formats apart.

use std::fmt;
use std::path::Path;

use super::ckpt;
use crate::Result;
use crate::error::error;

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// MindSpore's protobuf records.
    Ckpt,
    /// safetensors, with MindSpore's metadata.
    Safetensors,
}

impl Format {
    /// A safetensors file's header length and the brace after it.
    pub(super) const START_BYTES: u64 = 9;

    /// The format that a file of this name is written in.
    pub fn of_name(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("ckpt") => Ok(Self::Ckpt),
            Some("safetensors") => Ok(Self::Safetensors),
            _ => Err(error!(Argument, "the name must end in .ckpt or .safetensors").in_file(path)),
        }
    }

    /// The format of the file that begins with `start`. The name only settles a doubt.
    pub(super) fn of_start(start: &[u8], path: &Path) -> Result<Self> {
        match start {
            [] => Err(error!(Damaged, "the file is empty")),
            [_, _, _, _, 0, 0, 0, 0, b'{'] => Ok(Self::Safetensors),
            [.., b'{'] if Self::of_name(path).ok() != Some(Self::Ckpt) => Ok(Self::Safetensors),
            _ if ckpt::can_start_with(start) => Ok(Self::Ckpt),
            _ => Err(error!(
                Unsupported,
                "neither a MindSpore ckpt nor a safetensors file; an encrypted one must be decrypted first"
            )),
        }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Ckpt { "ckpt" } else { "safetensors" })
    }
}
