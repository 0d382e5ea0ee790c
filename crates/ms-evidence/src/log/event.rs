//! What one line, or a few that belong together, says.

use std::sync::Arc;

use super::exception::Exception;
use super::libraries::{Behind, Fingerprint, GroupTag, HcclTimeout, Init, RasRank, Timeout};
use super::observation::{Concern, Observation};
use super::speaker::Speaker;
use super::stack::Frame;
use crate::{Rank, Time};

/// Something that a log says.
#[derive(Clone, Debug)]
pub struct Event {
    /// From 1; 0 in a file that has no lines to speak of.
    pub line: u32,
    /// The process that it is about, which for a launcher's line is the worker.
    pub speaker: Speaker,
    /// From the line's own stamp.
    pub time: Option<Time>,
    /// The line without its prefixes; empty for routine events.
    pub text: Box<str>,
    /// What it says.
    pub what: What,
}

/// The kinds of [`Event`]. Every `local` is a place in a group, never a global rank.
#[derive(Clone, Debug, PartialEq)]
pub enum What {
    /// A launcher begins a job.
    Started,
    /// torchrun starts its workers anew.
    Restarted,
    /// The scheduler's number for the job.
    JobId(u64),
    /// The job's size.
    WorldSize(u32),
    /// The speaker's marks belong to one process, and so do these.
    Identity(Box<Identity>),
    /// The speaker's host runs this many ranks, from the speaker's rank on.
    RanksOnHost(u32),
    /// The speaker's host, an address or a pod, is better known by this name.
    Alias(Arc<str>),
    /// A line that training prints as it goes.
    Progress,
    /// The job, or its training loop, came to its end.
    Finished,
    /// The process is alive and its output is here.
    Alive,
    /// A launcher dropped lines that resemble this one.
    Folded,

    /// An exception, an abort or a fatal signal.
    Exception(Box<Exception>),
    /// Some other line that reports an error, which the job may have survived.
    Error,
    /// A process ended badly.
    Exit(Exit),
    /// A launcher stops a worker that is still running, or all of them.
    Stopped(Launcher),
    /// A signal with this number came from outside.
    Signalled(u8),
    /// The scheduler ended the job, a task or a pod, for the reason in the text.
    Scheduler {
        /// The job, where a listing may hold several.
        job: Option<u64>,
    },
    /// The kernel or a vendor's tool reports on the host, perhaps of another job or day.
    Host {
        /// The PCI address of a device, as in [`Init::bus`].
        bus: Option<u64>,
    },
    /// Where a live process stood, outermost frame first.
    Stack(Vec<Frame>),
    /// ms-watch looked at a rank of a job that had stalled or slowed.
    Observed(Box<Observation>),
    /// ms-watch saw this rank's process end before the others of its host, as one also does in a
    /// job that ends well.
    EndedFirst,

    /// torch's watchdog gave an operation up.
    Timeout(Box<Timeout>),
    /// The watchdog's count of a group's operations.
    Counters {
        /// The group.
        group: GroupTag,
        /// The speaker's place.
        local: u32,
        /// The operation that timed out or failed.
        failed_at: Option<u32>,
        /// The last one issued.
        enqueued: u32,
        /// The last one finished.
        completed: u32,
    },
    /// Two ranks' collectives differ.
    Fingerprints {
        /// The speaker's.
        own: Box<Fingerprint>,
        /// That of one rank that differs from it.
        other: Option<Box<Fingerprint>>,
    },
    /// Rank 0 names the ranks that missed a monitored barrier.
    BarrierMissed {
        /// Their places.
        local: Vec<u32>,
    },
    /// A rank reached a monitored barrier that failed.
    BarrierReached {
        /// Its place.
        local: u32,
    },
    /// torch's desync report or NCCL's RAS names the ranks that lag.
    Behind(Box<Behind>),
    /// A rank gave up waiting for this one.
    WaitedFor(Rank),
    /// A step in the life of an NCCL communicator.
    NcclInit(Box<Init>),
    /// One member in a status of NCCL's RAS.
    RasRank(Box<RasRank>),
    /// A process joins an HCCL group.
    HcclInit {
        /// The process.
        pid: u32,
        /// The group's name.
        group: String,
        /// The process's place.
        local: u32,
        /// The number of members.
        size: u32,
    },
    /// HCCL gave up waiting.
    HcclTimeout(Box<HcclTimeout>),
    /// The library suspects a device, as this sentence says.
    Suspect(String),
}

/// Marks of a process that a [`Speaker`] has no room for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    /// Its place in a group, and the group's size. In the largest group, that is its rank.
    pub place: Option<(u32, u32)>,
    /// The address of its device's own network port.
    pub device_address: Option<Arc<str>>,
    /// Its device's physical number on the host.
    pub device: Option<u32>,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit {
    /// Its status.
    pub status: Status,
    /// Who says so.
    pub launcher: Launcher,
    /// The launcher had told it to stop.
    pub was_stopped: bool,
    /// From torchrun's closing table, which follows its last attempt.
    pub is_in_summary: bool,
}

/// See [`Exit`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// An exit code other than 0.
    Code(i64),
    /// A signal's number.
    Signal(u8),
}

/// A program that starts ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Launcher {
    /// With the number in its log header, which tells one host's from another's; 0 for none.
    Torchrun(u64),
    /// `torch.multiprocessing.spawn`
    Spawn,
    /// `deepspeed`
    DeepSpeed,
    /// Lightning's own subprocesses.
    Lightning,
    /// `composer`
    Composer,
    /// `paddle.distributed.launch`
    Paddle,
    /// `srun`
    Slurm,
    /// `mpirun`
    Mpi,
    /// `msrun`
    Msrun,
    /// The kubelet.
    Kubernetes,
    /// A script's shell.
    Shell,
}

impl Status {
    /// Python writes a signal as a negative code, and shells add it to 128.
    pub(crate) fn of(code: i64) -> Self {
        match code {
            -64..0 => Self::Signal(-code as u8),
            129..=159 => Self::Signal((code - 128) as u8),
            _ => Self::Code(code),
        }
    }

    /// By a signal's name, or the words that `strsignal` has for it.
    pub(crate) fn named(text: &str) -> Option<Self> {
        let named = |(_, name, words): &&(u8, &str, &str)| {
            text.starts_with(name) || text.starts_with(words)
        };
        SIGNALS.iter().find(named).map(|&(number, ..)| Self::Signal(number))
    }
}

const SIGNALS: [(u8, &str, &str); 9] = [
    (1, "SIGHUP", "Hangup"),
    (2, "SIGINT", "Interrupt"),
    (4, "SIGILL", "Illegal instruction"),
    (6, "SIGABRT", "Aborted"),
    (7, "SIGBUS", "Bus error"),
    (8, "SIGFPE", "Floating point exception"),
    (9, "SIGKILL", "Killed"),
    (11, "SIGSEGV", "Segmentation fault"),
    (15, "SIGTERM", "Terminated"),
];

/// `exit code 1` or `signal 9 (SIGKILL)`
impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match *self {
            Self::Code(code) => write!(f, "exit code {code}"),
            Self::Signal(signal) => match SIGNALS.iter().find(|known| known.0 == signal) {
                Some((_, name, _)) => write!(f, "signal {signal} ({name})"),
                None => write!(f, "signal {signal}"),
            },
        }
    }
}

impl What {
    /// Whether the speaker waited in vain, or was stopped by a check of its collectives.
    pub fn is_alarm(&self) -> bool {
        matches!(
            self,
            Self::Timeout(_)
                | Self::Counters { .. }
                | Self::Fingerprints { .. }
                | Self::BarrierMissed { .. }
                | Self::BarrierReached { .. }
                | Self::HcclTimeout(_)
                | Self::WaitedFor(_)
        )
    }

    /// Whether a job that prints this has gone wrong.
    pub fn is_trouble(&self) -> bool {
        match self {
            Self::Exception(exception) => exception.is_uncaught,
            Self::Exit(_) | Self::Scheduler { .. } | Self::Signalled(_) => true,
            Self::Observed(seen) => matches!(seen.concern, Concern::Stalled { .. }),
            other => other.is_alarm(),
        }
    }

    /// Whether a report may want to quote it.
    pub(crate) fn is_notable(&self) -> bool {
        self.is_trouble()
            || matches!(
                self,
                Self::Exception(_)
                    | Self::Error
                    | Self::Stopped(_)
                    | Self::Host { .. }
                    | Self::Stack(_)
                    | Self::Behind(_)
                    | Self::Finished
            )
    }
}
