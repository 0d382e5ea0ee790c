use std::io;
use std::path::PathBuf;

/// Why nothing could be checked. Trouble with the machine itself is a finding instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or folder that was asked for cannot be opened.
    #[error("cannot open {}: {source}", path.display())]
    #[non_exhaustive]
    Open {
        /// The path as given.
        path: PathBuf,
        /// What the system answered.
        source: io::Error,
    },
    /// A snapshot or a compatibility table is not what it should be.
    #[error("{} is not {expected}: {cause}", path.display())]
    #[non_exhaustive]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The kind of file that was expected.
        expected: &'static str,
        /// What is wrong, and where.
        cause: String,
    },
    /// The interpreter that was asked for is not there.
    #[error("there is no Python at {path}; pass an interpreter or the folder of an environment")]
    #[non_exhaustive]
    NoSuchPython {
        /// The path as given.
        path: String,
    },
    /// No check has this name.
    #[error("there is no check named {name:?}; the checks are {known}")]
    #[non_exhaustive]
    NoSuchCheck {
        /// The name as given.
        name: String,
        /// The names that exist.
        known: String,
    },
    /// The facts are of an image or of a saved snapshot, from which nothing is run.
    #[error("a calculation runs only on this machine, not on an image or a snapshot")]
    NotThisMachine,
}
