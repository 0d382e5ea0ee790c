//! Why the job stopped.

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why the job stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The machine cannot run the job.
    #[error("this machine is {0}")]
    BrokenMachine(Box<ms_envcheck::Report>),
    /// The ranks would get unequal shares.
    #[error("{ranks} ranks cannot share {rows} rows equally; choose a number that divides {rows}")]
    UnequalShares {
        /// The size of the job.
        ranks: u32,
        /// The length of the axis that is cut.
        rows: usize,
    },
    /// The machine could not be looked at.
    #[error(transparent)]
    Envcheck(#[from] ms_envcheck::Error),
    /// A tensor could not be made or saved.
    #[error(transparent)]
    Tensor(#[from] ms_tensor::Error),
    /// The ranks could not meet, or an operation failed.
    #[error(transparent)]
    Comm(#[from] ms_comm::Error),
    /// The profiler's settings cannot be used.
    #[error(transparent)]
    Profiler(#[from] ms_profiler::Error),
}
