//! Uses of the profiler that work, but probably not as meant.

use std::fmt;

/// Something that the profiler went on from. Each is also logged through `tracing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Warning {
    /// The schedule records without warming up.
    NoWarmUp,
    /// `start` was called on a running profiler.
    AlreadyStarted,
    /// A schedule was given, but `step` was never called.
    StepNeverCalled,
    /// A warm-up led to no recording.
    WarmUpUnused,
    /// A custom schedule left `Record` without passing `RecordAndSave`.
    RecordingDiscarded,
    /// The profiler stopped in the middle of a cycle.
    CycleCutShort,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoWarmUp => "the schedule has no warm-up, so set-up costs may distort its first step",
            Self::AlreadyStarted => "`start` changed nothing, as the profiler is already running",
            Self::StepNeverCalled => {
                "`step` was never called, so the schedule stayed at its first step; call it after each iteration"
            }
            Self::WarmUpUnused => "no recorded step followed the warm-up, so this cycle has no trace",
            Self::RecordingDiscarded => {
                "the recorded steps were discarded; end a recording with `RecordAndSave` to keep it"
            }
            Self::CycleCutShort => "the profiler stopped in mid-cycle, so the last trace has fewer steps",
        })
    }
}
