//! What a back end implements.

use ms_profiler_io::{Metadata, Rank, RankFolder};

use crate::{BackendError, Schedule};

/// A source of profile data, such as the host recorder or a device's profiler.
///
/// A saved cycle calls `init`, `start`, `stop`, `finalize`, `analyse` (through the
/// `on_trace_ready` callback) and `clear`. A back end whose `init` or `start` fails gets only
/// `clear` and `delete_dir` for the rest of that cycle.
///
/// ```
/// use ms_profiler::{AnalyseOptions, BackendError, Cycle, Profiler, ProfilerInterface};
/// use std::{path::PathBuf, time::Instant};
///
/// #[derive(Default)]
/// struct Stopwatch {
///     file: PathBuf,
///     readings: Vec<Instant>,
/// }
///
/// impl ProfilerInterface for Stopwatch {
///     fn init(&mut self, cycle: &Cycle) -> Result<(), BackendError> {
///         *self = Self { file: cycle.folder.output().join("time.txt"), readings: Vec::new() };
///         Ok(())
///     }
///     fn start(&mut self) -> Result<(), BackendError> {
///         self.readings.push(Instant::now());
///         Ok(())
///     }
///     fn stop(&mut self) -> Result<(), BackendError> {
///         self.readings.push(Instant::now());
///         Ok(())
///     }
///     fn analyse(&mut self, _: &AnalyseOptions) -> Result<(), BackendError> {
///         let time = self.readings[1] - self.readings[0];
///         Ok(std::fs::write(&self.file, format!("{time:?}"))?)
///     }
/// }
///
/// # let scratch = tempfile::tempdir()?;
/// # let output = scratch.path();
/// let mut profiler = Profiler::builder().output_path(output).backend(Stopwatch::default()).build()?;
/// profiler.start()?;
/// profiler.stop()?;
/// # Ok::<(), BackendError>(())
/// ```
pub trait ProfilerInterface: Send {
    /// What errors call this back end.
    fn name(&self) -> &str {
        std::any::type_name::<Self>()
    }

    /// Prepares a cycle, whose folder exists by now.
    fn init(&mut self, cycle: &Cycle) -> Result<(), BackendError>;

    /// Starts recording.
    fn start(&mut self) -> Result<(), BackendError>;

    /// Stops recording.
    fn stop(&mut self) -> Result<(), BackendError>;

    /// Turns what was recorded into the folder's files.
    fn analyse(&mut self, options: &AnalyseOptions) -> Result<(), BackendError>;

    /// Closes the cycle's raw data.
    fn finalize(&mut self) -> Result<(), BackendError> {
        Ok(())
    }

    /// Forgets the cycle.
    fn clear(&mut self) -> Result<(), BackendError> {
        Ok(())
    }

    /// Removes what an abandoned cycle left outside its folder. The profiler removes the folder.
    fn delete_dir(&mut self) -> Result<(), BackendError> {
        Ok(())
    }

    /// A step begins, whether or not it is recorded.
    fn begin_step(&mut self, _step: u64) {}

    /// That step ends.
    fn end_step(&mut self, _step: u64) {}

    /// Whether it is certain that nothing but steps was recorded since `start`. If all back ends
    /// say so, stopping right after a save leaves no further folder.
    fn is_empty(&self) -> bool {
        false
    }

    /// The current cycle. The interface that `on_trace_ready` receives always has one.
    fn cycle(&self) -> Option<&Cycle> {
        None
    }
}

/// One cycle's place and circumstances.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cycle {
    /// Where its files go.
    pub folder: RankFolder,
    /// The rank that is profiled.
    pub rank: Rank,
    /// The schedule, unless there is none or it is a function.
    pub schedule: Option<Schedule>,
    /// The user's metadata so far.
    pub metadata: Metadata,
}

/// What [`ProfilerInterface::analyse`] should write.
#[derive(Clone, Debug, Default)]
pub struct AnalyseOptions {
    steps: Option<Vec<u64>>,
}

impl AnalyseOptions {
    /// Everything that was recorded.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only what starts in these steps.
    #[must_use]
    pub fn steps(mut self, steps: impl IntoIterator<Item = u64>) -> Self {
        self.steps = Some(steps.into_iter().collect());
        self
    }

    /// Whether a step is wanted.
    pub fn includes(&self, step: u64) -> bool {
        self.steps.as_ref().is_none_or(|steps| steps.contains(&step))
    }
}
