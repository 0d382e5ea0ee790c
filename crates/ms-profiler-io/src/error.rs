//! What can go wrong with a file.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

/// The result of reading or writing a profile.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with the file and the place in it.
#[derive(Debug, thiserror::Error)]
#[error("{}{message}", path.as_ref().map_or(String::new(), |path| format!("{}: ", path.display())))]
pub struct Error {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
}

/// The sort of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused.
    Io(io::ErrorKind),
    /// The file ends early. What came before was delivered.
    CutOff,
    /// The content, or a given value, breaks the format.
    Invalid,
    /// The input exceeds a stated limit.
    TooLarge,
    /// The file is of another format altogether.
    WrongFormat,
}

impl Error {
    /// The sort of failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The file or folder concerned.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, path: None, message: message.into() }
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// `action` completes "cannot ...".
    pub(crate) fn io(action: impl Display, cause: &io::Error) -> Self {
        let kind = match cause.kind() {
            io::ErrorKind::UnexpectedEof => ErrorKind::CutOff,
            other => ErrorKind::Io(other),
        };
        Self::new(kind, format!("cannot {action}: {cause}"))
    }

    pub(crate) fn at(mut self, path: &Path) -> Self {
        self.path.get_or_insert_with(|| path.to_owned());
        self
    }
}
