//! What /proc says of a process. One that is gone, or another user's, gives nothing.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use ms_evidence::log::ThreadState;

/// The kernel's `PF_EXITING`, among the flags of a `stat` file.
const EXITING: u32 = 0x4;

fn read(pid: u32, file: &str) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default())
        .into_owned()
}

/// The fields of a `stat` file from the state on. They follow a name that may hold anything.
fn after_name(stat: &str) -> impl Iterator<Item = &str> {
    stat.rsplit_once(") ").unwrap_or_default().1.split(' ')
}

struct Stat {
    state: char,
    parent: u32,
    flags: u32,
}

impl Stat {
    fn of(pid: u32) -> Option<Self> {
        Self::parse(&read(pid, "stat"))
    }

    fn parse(stat: &str) -> Option<Self> {
        let mut fields = after_name(stat);
        Some(Self {
            state: fields.next()?.chars().next()?,
            parent: fields.next()?.parse().ok()?,
            flags: fields.nth(4)?.parse().ok()?,
        })
    }

    /// While its memory is freed, which can take seconds, a process still seems to run.
    fn is_alive(&self) -> bool {
        !matches!(self.state, 'Z' | 'X') && self.flags & EXITING == 0
    }
}

pub(crate) fn parent(pid: u32) -> Option<u32> {
    Some(Stat::of(pid)?.parent)
}

pub(super) fn is_alive(pid: u32) -> bool {
    Stat::of(pid).is_some_and(|stat| stat.is_alive())
}

pub(super) fn is_python(pid: u32) -> bool {
    let program = fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
    program.file_name().is_some_and(|name| name.to_string_lossy().contains("python"))
}

/// By parent, the processes that still hold anything.
pub(super) fn children() -> HashMap<u32, Vec<u32>> {
    let mut children: HashMap<u32, Vec<u32>> = HashMap::new();
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
        if let Some(stat) = Stat::of(pid).filter(|stat| stat.state != 'Z') {
            children.entry(stat.parent).or_default().push(pid);
        }
    }
    children
}

/// The variables that it was started with.
pub(super) fn environment(pid: u32) -> HashMap<String, String> {
    let pair = |entry: &str| {
        entry.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned()))
    };
    read(pid, "environ").split('\0').filter_map(pair).collect()
}

/// `None` for a process that has ended.
pub(crate) fn main_thread_state(pid: u32) -> Option<ThreadState> {
    Some(match Stat::of(pid).filter(Stat::is_alive)?.state {
        'R' => ThreadState::Running,
        'D' => ThreadState::Kernel,
        'T' | 't' => ThreadState::Stopped,
        _ => match read(pid, "wchan") {
            place if place.contains("nanosleep") => ThreadState::Sleeping,
            place if place.contains("futex") => ThreadState::Lock,
            _ => ThreadState::Waiting,
        },
    })
}

/// Its time on a processor, in the program and in the kernel.
pub(super) fn main_thread_time(pid: u32) -> Duration {
    let stat = read(pid, &format!("task/{pid}/stat"));
    let ticks: u64 =
        after_name(&stat).skip(11).take(2).filter_map(|field| field.parse::<u64>().ok()).sum();
    Duration::from_millis(1000 * ticks / rustix::param::clock_ticks_per_second())
}

/// What it has read and written.
pub(super) fn main_thread_bytes(pid: u32) -> u64 {
    let count = |line: &str| line.split_once("char: ")?.1.parse::<u64>().ok();
    read(pid, &format!("task/{pid}/io")).lines().filter_map(count).sum()
}

/// The file that a launcher sent the process's errors to.
pub(crate) fn error_log(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/fd/2")).ok().filter(|path| path.is_file())
}

/// A bit for each signal that this process ignores, from 1 on.
pub(crate) fn ignored_signals() -> u64 {
    let status = read(std::process::id(), "status");
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_has_ended_once_it_begins_to_exit() {
        let is_alive = |stat| Stat::parse(stat).unwrap().is_alive();
        assert!(is_alive("22376 (python3) R 22332 22330 26897 0 -1 4194304 4 0"));
        assert!(!is_alive("22376 (python3) R 22332 22330 26897 0 -1 4194316 788349 0"));
        assert!(!is_alive("22376 (python3) Z 22332 22330 26897 0 -1 4227084 788349 0"));
    }
}
