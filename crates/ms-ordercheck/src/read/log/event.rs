//! What one log file says, before ranks and groups are joined across files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::SystemTime;

use foldhash::HashMap;

use crate::Rank;
use crate::model::{Signature, Statement};
use crate::read::fault::Fault;

/// Far above the dozen that each rank of the largest job prints. NCCL's operations do not count.
const MAX_EVENTS: usize = 1 << 20;
/// About what a log of 40 GB holds.
const MAX_LAUNCHES: usize = 1 << 28;
/// Each takes about 200 bytes. Only sizes that change at every step come near it.
const MAX_DISTINCT_LAUNCHES: usize = 1 << 24;

pub(super) struct Log {
    pub(super) path: PathBuf,
    pub(super) modified: Option<SystemTime>,
    pub(super) events: Vec<Event>,
    pub(super) launches: Vec<LaunchLine>,
    /// Each with its number, from 0.
    pub(super) distinct_launches: HashMap<Launch, u32>,
}

/// One of NCCL's operation lines. Kept small: there can be millions.
#[derive(Clone, Copy)]
pub(super) struct LaunchLine {
    pub(super) line: u32,
    /// In [`Log::distinct_launches`].
    pub(super) number: u32,
}

pub(super) struct Event {
    pub(super) line: u32,
    /// From the `[rankN]:` prefix, which is global.
    pub(super) rank: Option<Rank>,
    /// Seconds into the year, from a C++ log header.
    pub(super) time: Option<u32>,
    pub(super) what: What,
}

/// Every `local` is a place in a group, never a global rank.
#[derive(PartialEq)]
pub(super) enum What {
    Timeout(Box<Timeout>),
    Counters {
        group: GroupTag,
        local: u32,
        failed_at: Option<u32>,
        enqueued: u32,
        completed: u32,
    },
    Fingerprints {
        own: Box<Fingerprint>,
        other: Option<Box<Fingerprint>>,
    },
    BarrierMissed {
        local: Vec<u32>,
    },
    BarrierReached {
        local: u32,
    },
    NcclInit(Box<Init>),
    RasRank(Box<RasRank>),
    HcclInit {
        pid: u32,
        group: String,
        local: u32,
        size: u32,
    },
    HcclTimeout(Box<HcclTimeout>),
    /// An error in a plog that is not part of a time-out.
    HcclError {
        pid: u32,
        text: String,
    },
    /// Ties a process to its global rank.
    Process {
        pid: u32,
        rank: Rank,
    },
    Suspect(String),
    Traceback,
    Raised(String),
    /// The process is alive and its output is here.
    Alive,
    WorldSize(u32),
    Folded,
    /// The launcher stops a worker that is still running.
    Stopped,
    /// The launcher saw its first worker fail, which ends the attempt.
    WorkerFailed {
        local: u32,
        exit_code: i64,
    },
    /// A worker in the launcher's closing table.
    Worker {
        rank: Rank,
        local: u32,
    },
}

#[derive(PartialEq)]
pub(super) struct Timeout {
    pub(super) local: Option<u32>,
    pub(super) group: Option<GroupTag>,
    pub(super) seq: Option<u32>,
    pub(super) operation: String,
    /// Elements in and out.
    pub(super) sizes: Option<(i64, i64)>,
    pub(super) limit_seconds: u32,
    /// Printed again as the process dies.
    pub(super) is_repeat: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct GroupTag {
    pub(super) name: String,
    pub(super) description: String,
}

impl GroupTag {
    pub(super) fn is_world(&self) -> bool {
        self.description == "default_pg" || self.name == "0" || self.name == "group_name_0"
    }
}

#[derive(PartialEq)]
pub(super) struct Fingerprint {
    pub(super) local: u32,
    pub(super) number: Option<u32>,
    pub(super) signature: Signature,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ProcessId {
    pub(super) host: String,
    pub(super) pid: u32,
}

#[derive(PartialEq)]
pub(super) struct Init {
    pub(super) process: ProcessId,
    pub(super) device: u32,
    pub(super) pointer: u64,
    pub(super) local: u32,
    pub(super) size: u32,
    pub(super) shared_id: Option<u64>,
    pub(super) split: Option<Split>,
    pub(super) stage: Stage,
}

/// How a communicator was split from another.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Split {
    /// The parent's pointer.
    pub(super) parent: u64,
    /// Counts the parent's splits, from NCCL 2.24 on.
    pub(super) number: Option<u32>,
    pub(super) colour: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Started,
    Complete,
    Destroyed,
    Aborted,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Launch {
    pub(super) process: ProcessId,
    pub(super) device: u32,
    pub(super) rank: Option<Rank>,
    pub(super) pointer: u64,
    pub(super) size: u32,
    pub(super) name: String,
    pub(super) count: i64,
    pub(super) dtype: u32,
    /// The root or the peer, local to the communicator.
    pub(super) root: u32,
}

#[derive(PartialEq)]
pub(super) struct RasRank {
    pub(super) communicator: String,
    pub(super) size: u32,
    pub(super) local: u32,
    pub(super) process: ProcessId,
    /// Launched collectives by name; `None` for a rank that does not answer.
    pub(super) counts: Option<BTreeMap<String, u32>>,
}

/// One line's share of a time-out; a plog spreads it over three.
#[derive(Clone, Default, PartialEq)]
pub(super) struct HcclTimeout {
    pub(super) pid: Option<u32>,
    pub(super) tag: Option<String>,
    pub(super) group: Option<String>,
    pub(super) local: Option<u32>,
    pub(super) size: Option<u32>,
    pub(super) remote: Option<u32>,
    pub(super) index: Option<u32>,
    pub(super) count: Option<i64>,
    pub(super) dtype: Option<String>,
}

impl Log {
    pub(super) fn new(path: PathBuf, modified: Option<SystemTime>) -> Self {
        Self {
            path,
            modified,
            events: Vec::new(),
            launches: Vec::new(),
            distinct_launches: HashMap::default(),
        }
    }

    /// A configuration file can state a world size, and any program can leave a traceback.
    pub(super) fn has_messages(&self) -> bool {
        let is_telling = |event: &Event| {
            event.rank.is_some() || !matches!(event.what, What::WorldSize(_) | What::Raised(_))
        };
        !self.launches.is_empty() || self.events.iter().any(is_telling)
    }

    pub(super) fn push(&mut self, event: Event) -> Result<(), Fault> {
        let each_counts = matches!(event.what, What::Stopped | What::Timeout(_));
        let repeats = |last: &Event| last.rank == event.rank && last.what == event.what;
        if !each_counts && self.events.last().is_some_and(repeats) {
            return Ok(());
        }
        if self.events.len() == MAX_EVENTS {
            return Err(Fault::unreadable(format!(
                "line {}: more than {MAX_EVENTS} messages about the job",
                event.line
            )));
        }
        self.events.push(event);
        Ok(())
    }

    pub(super) fn push_launch(&mut self, line: u32, launch: Launch) -> Result<(), Fault> {
        let distinct = self.distinct_launches.len();
        if self.launches.len() == MAX_LAUNCHES || distinct == MAX_DISTINCT_LAUNCHES {
            return Err(Fault::unreadable(format!("line {line}: too many operations for one log")));
        }
        let number = *self.distinct_launches.entry(launch).or_insert(distinct as u32);
        self.launches.push(LaunchLine { line, number });
        Ok(())
    }

    pub(super) fn statement(&self, line: u32, text: impl Into<String>) -> Statement {
        Statement { path: self.path.clone(), line, text: text.into() }
    }
}

impl What {
    /// Whether the speaker waited in vain, or was stopped by a check.
    pub(super) fn is_alarm(&self) -> bool {
        matches!(
            self,
            Self::Timeout(_)
                | Self::Counters { .. }
                | Self::Fingerprints { .. }
                | Self::BarrierMissed { .. }
                | Self::BarrierReached { .. }
                | Self::HcclTimeout(_)
        )
    }
}
