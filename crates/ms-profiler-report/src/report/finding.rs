//! A cause of lost time.

use serde::Serialize;

use super::Change;
use crate::{Nanos, Rank};

/// The kind of a [`Finding`]. In JSON it is in snake case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Code {
    /// A rank needs longer than its peers for the same operator calls.
    SlowDevice,
    /// A rank makes more operator calls than its peers.
    UnevenWork,
    /// A pipeline stage computes longer than the others.
    UnbalancedStage,
    /// A rank's device sits idle for longer than the others', and so comes late.
    SlowHost,
    /// A link carries data more slowly than like links.
    SlowLink,
    /// Others wait for a rank, and its profile does not show why.
    LateRank,
    /// All ranks that were read wait, so the late one is among those that were not.
    UnseenRank,
    /// Ranks take turns at being slow.
    RotatingStraggler,
    /// Calls stand still after all members have arrived.
    IdleInCommunication,
    /// Every device spends much of the step without work.
    IdleDevices,
    /// Much of the step is communication that no computing hides.
    ExposedCommunication,
}

/// A cause of lost time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub code: Code,
    /// The ranks to blame, sorted. Empty where all lose the time alike.
    pub ranks: Vec<Rank>,
    /// An estimate of what it adds to each step.
    #[serde(rename = "cost_ns")]
    pub cost: Nanos,
    /// What happens, in a sentence or two.
    pub message: String,
    /// Further facts that bear it out.
    pub evidence: Vec<String>,
    /// The operators that make the difference, from the peers' time to the culprits'.
    pub operators: Vec<Change>,
    /// What to try.
    pub fix: String,
}

impl Finding {
    pub(crate) fn new(code: Code, ranks: Vec<Rank>, cost: f64, message: &str) -> Self {
        let (cost, message) = (Nanos::new(cost.round() as i64), crate::words::capitalised(message));
        Self {
            code,
            ranks,
            cost,
            message,
            evidence: Vec::new(),
            operators: Vec::new(),
            fix: code.fix().to_owned(),
        }
    }
}

impl Code {
    fn fix(self) -> &'static str {
        match self {
            Self::SlowDevice => {
                "Check the device's clock rate, temperature and other users, and whether its inputs are larger. If the fault stays with the hardware, replace it."
            }
            Self::UnevenWork => "Spread the extra work over the ranks, or move it out of the step.",
            Self::UnbalancedStage => "Move layers from this stage to the lighter ones.",
            Self::SlowHost => {
                "Check that rank's data loading, logging, garbage collection and CPU affinity."
            }
            Self::SlowLink => "Check the link's cable, port, error counters and other traffic.",
            Self::LateRank => {
                "Record that rank with host activity and step spans, and look at what it does before the call."
            }
            Self::UnseenRank => "Add the missing ranks' profiles.",
            Self::RotatingStraggler => {
                "Look for what strikes any rank now and then: uneven samples, garbage collection, shared cores."
            }
            Self::IdleInCommunication => {
                "Look at what holds the operators up: the host handing out their tasks late, a busy stream, or members that were not profiled."
            }
            Self::IdleDevices => {
                "Feed the devices faster: prefetch data, avoid synchronising with the host, and fuse or graph small kernels."
            }
            Self::ExposedCommunication => {
                "Overlap communication with computing, send less, or check the bandwidth of the whole network."
            }
        }
    }
}
