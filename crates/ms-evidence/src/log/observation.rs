//! The lines that ms-watch writes about a running job. They are read wherever they end up.

use std::fmt;

use super::stack::Frame;

pub(super) const PREFIX: &str = "ms-watch: ";
pub(super) const BETWEEN_FRAMES: &str = " > ";

/// What ms-watch saw of one rank.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// Why it looked.
    pub concern: Concern,
    /// The main thread's state.
    pub state: ThreadState,
    /// What its recorder says; `None` without one.
    pub waits_in: Option<WaitsIn>,
    /// Outermost first; empty if the stack cannot be read.
    pub frames: Vec<Frame>,
}

/// See [`Observation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concern {
    /// No rank has made progress.
    Stalled {
        /// For how long.
        seconds: u32,
    },
    /// The others keep waiting for this one.
    Slow {
        /// The share of the job's time that this takes.
        percent: u32,
    },
}

/// See [`Observation`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WaitsIn {
    /// Every operation has finished.
    Nothing,
    /// The oldest unfinished operation, as in `all_reduce`.
    Operation(String),
}

/// What the kernel says of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    /// It computes, or spins.
    Running,
    /// It sleeps for a set time.
    Sleeping,
    /// It waits for a lock or a condition.
    Lock,
    /// It waits for something else, such as a pipe or a socket.
    Waiting,
    /// It is in an uninterruptible wait, as for a file system or a driver.
    Kernel,
    /// A signal or a debugger has stopped it.
    Stopped,
    /// Its process has ended, while the launcher goes on.
    Gone,
}

impl ThreadState {
    pub(super) const NAMES: [(Self, &str); 7] = [
        (Self::Running, "running"),
        (Self::Sleeping, "sleeping"),
        (Self::Lock, "lock"),
        (Self::Waiting, "waiting"),
        (Self::Kernel, "kernel"),
        (Self::Stopped, "stopped"),
        (Self::Gone, "gone"),
    ];

    /// Whether it cannot go on, whatever the other ranks do.
    pub fn is_frozen(self) -> bool {
        matches!(self, Self::Kernel | Self::Stopped | Self::Gone)
    }
}

/// One line of ms-watch. It prints without a line end.
#[derive(Clone, Debug)]
pub struct WatchLine<'a> {
    /// As in `2026-03-09 14:02:31`.
    pub time: &'a str,
    /// The host that it is about.
    pub host: &'a str,
    /// What it says.
    pub news: News<'a>,
}

/// See [`WatchLine`].
#[derive(Clone, Debug)]
pub enum News<'a> {
    /// An observation of one rank.
    Rank {
        /// The global rank.
        rank: u32,
        /// The job's size, if it is known.
        world: Option<u32>,
        /// The process.
        pid: u32,
        /// What was seen.
        seen: &'a Observation,
    },
    /// A rank's process ended before the others of its host.
    EndedFirst {
        /// The global rank.
        rank: u32,
        /// The process.
        pid: u32,
    },
    /// The earlier observations no longer hold.
    Moved,
    /// The host's watcher has fallen silent while the job stands still.
    Silent,
    /// The command ended with this status, as a shell gives it.
    Ended(u8),
}

impl fmt::Display for WatchLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{} host={} ", self.time, self.host)?;
        let (rank, world, pid, seen) = match self.news {
            News::Rank { rank, world, pid, seen } => (rank, world, pid, seen),
            News::EndedFirst { rank, pid } => {
                return write!(f, "rank={rank} pid={pid} ended first");
            }
            News::Moved => return f.write_str("moved"),
            News::Silent => return f.write_str("fell silent"),
            News::Ended(status) => return write!(f, "ended={status}"),
        };
        match seen.concern {
            Concern::Stalled { seconds } => write!(f, "stalled={seconds}s")?,
            Concern::Slow { percent } => write!(f, "slow={percent}%")?,
        }
        write!(f, " rank={rank} pid={pid}")?;
        world.iter().try_for_each(|world| write!(f, " world={world}"))?;
        let state = ThreadState::NAMES.iter().find(|it| it.0 == seen.state);
        write!(f, " state={}", state.map_or("", |it| it.1))?;
        match &seen.waits_in {
            Some(WaitsIn::Operation(name)) => {
                write!(f, " in={}", name.replace(char::is_whitespace, "_"))?
            }
            Some(WaitsIn::Nothing) => f.write_str(" in=nothing")?,
            None => {}
        }
        let frame =
            |it: &Frame| crate::printable(&format!("{} ({}:{})", it.function, it.file, it.line));
        write!(
            f,
            " stack={}",
            seen.frames.iter().map(frame).collect::<Vec<_>>().join(BETWEEN_FRAMES)
        )
    }
}
