//! Something that the input lacked.

use ms_profiler_io::ErrorKind;
use serde::Serialize;

use crate::Rank;

/// The kind of a [`Gap`]. In JSON it is in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GapCode {
    /// A file ends early. What came before was used.
    CutOffFile,
    /// A file or a part of it could not be read.
    DamagedFile,
    /// The job has ranks that were not read.
    MissingRanks,
    /// The recorder reached its memory cap.
    DroppedEvents,
    /// A profile holds no work, or none from which steps can be measured.
    NoEvents,
    /// An older profile of the same rank and steps was left out.
    Superseded,
    /// Some steps were not recorded on all ranks.
    UnequalSteps,
    /// Step figures come from the vendor's table.
    VendorFigures,
    /// A profile states no rank.
    RankAssumed,
    /// Communication calls could not be matched across ranks, or only by their order.
    UnmatchedCalls,
    /// Links could not be judged.
    NoBandwidth,
    /// A baseline was given, but it or the job has no complete step to compare.
    NoComparison,
}

impl GapCode {
    /// Whether evidence is missing, not merely less detailed.
    pub(crate) fn makes_partial(self) -> bool {
        !matches!(
            self,
            Self::VendorFigures
                | Self::RankAssumed
                | Self::UnmatchedCalls
                | Self::NoBandwidth
                | Self::NoComparison
        )
    }
}

/// Something that the input lacked.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Its kind.
    pub code: GapCode,
    /// The ranks concerned, if known; sorted.
    pub ranks: Vec<Rank>,
    /// What is lacking, with the file if there is one.
    pub message: String,
}

impl Gap {
    pub(crate) fn new(code: GapCode, message: impl Into<String>) -> Self {
        Self { code, ranks: Vec::new(), message: message.into() }
    }

    pub(crate) fn of_file(error: &ms_profiler_io::Error) -> Self {
        let code = if error.kind() == ErrorKind::CutOff {
            GapCode::CutOffFile
        } else {
            GapCode::DamagedFile
        };
        Self::new(code, error.to_string())
    }

    pub(crate) fn about(mut self, ranks: impl IntoIterator<Item = Rank>) -> Self {
        self.ranks.extend(ranks);
        self
    }
}
