//! Failures of the profiler and its back ends.

/// Whatever a back end or callback fails with.
pub type BackendError = Box<dyn std::error::Error + Send + Sync>;

/// Why a call did not do all that it should. The training loop can go on after any of them.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A schedule, a path, metadata or the JSON settings are invalid.
    #[error("invalid profiler settings: {0}")]
    Settings(String),
    /// The call needs a started profiler, and changed nothing.
    #[error("the profiler is not running; call `start` first")]
    NotRunning,
    /// Some calls failed. The step was counted, and the other back ends did their work.
    #[error("{}", .0.iter().map(Failure::to_string).collect::<Vec<_>>().join("; "))]
    Failed(Vec<Failure>),
}

/// One failed call.
#[derive(Debug, thiserror::Error)]
#[error("{backend} failed in `{call}`: {cause}")]
#[non_exhaustive]
pub struct Failure {
    /// The back end's name; `profiler` for the folder, the metadata and the callback.
    pub backend: String,
    /// The method, such as `analyse`.
    pub call: &'static str,
    /// What it returned, or the message of its panic.
    pub cause: BackendError,
}
