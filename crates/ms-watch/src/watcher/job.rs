//! The ranks on this host, and how to look at them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ms_evidence::log::{Concern, Observation, ThreadState};

use super::samples::Samples;
use crate::folder::{Folder, Sighting};
use crate::launch::declared_ranks;
use crate::process::{RankProcess, Stacks, error_log, main_thread_state, parent, ranks_below};
use crate::recorder::Reply;

/// A search reads all of /proc, so it grows rare once the ranks stay the same.
const SEARCH_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(30)];
const SAMPLES: u32 = 9;
const SAMPLE_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Job {
    /// Sorted by rank.
    pub(crate) ranks: Vec<RankProcess>,
    /// Some have declared themselves through the hook, and torch writes their rings to its folder.
    pub(super) has_rings: bool,
    pub(crate) stacks: Stacks,
    /// By rank, the file that its launcher sent its errors to.
    pub(crate) logs: BTreeMap<u32, PathBuf>,
    /// Ranks whose process has ended, and that no new one has taken over.
    pub(super) gone: Vec<RankProcess>,
    found: Vec<RankProcess>,
    next_search: Instant,
    pause: Duration,
}

impl Job {
    pub(crate) fn of(ranks: Vec<RankProcess>) -> Self {
        let logs = ranks.iter().filter_map(|it| Some((it.rank, error_log(it.pid)?))).collect();
        let (next_search, pause) = (Instant::now(), SEARCH_PAUSES[0]);
        Self {
            ranks,
            has_rings: false,
            stacks: Stacks::default(),
            logs,
            gone: Vec::new(),
            found: Vec::new(),
            next_search,
            pause,
        }
    }

    /// Returns whether the ranks have changed.
    pub(super) fn refresh(&mut self, hook: Option<&PathBuf>, skipped: &[u32]) -> bool {
        let before = self.found.len();
        self.found.retain(|it| main_thread_state(it.pid).is_some());
        if self.found.len() < before || Instant::now() >= self.next_search {
            let found = ranks_below(std::process::id(), skipped);
            self.pause = if found == self.found && found.len() == before {
                self.pause.mul_f32(1.3).min(SEARCH_PAUSES[1])
            } else {
                SEARCH_PAUSES[0]
            };
            (self.found, self.next_search) = (found, Instant::now() + self.pause);
        }
        let declared = hook.map(|folder| declared_ranks(folder)).unwrap_or_default();
        self.has_rings = !declared.is_empty() && declared.iter().all(|it| it.1);
        let mut ranks: Vec<RankProcess> = declared.into_iter().map(|it| it.0).collect();
        // Once some have joined, one that no launcher numbered like them is only their parent.
        let is_joining = |found: &&RankProcess| {
            ranks
                .iter()
                .all(|it| it.pid != found.pid && it.rank != found.rank && it.world == found.world)
        };
        // A rank's data loader has its variables, and may outlive it.
        let is_left_behind = |found: &RankProcess| {
            let mut earlier =
                self.gone.iter().chain(&self.ranks).filter(|it| it.rank == found.rank);
            earlier.any(|it| it.pid != found.pid) && parent(found.pid) == Some(std::process::id())
        };
        let joining: Vec<RankProcess> = self
            .found
            .iter()
            .filter(is_joining)
            .filter(|it| !is_left_behind(it))
            .cloned()
            .collect();
        ranks.extend(joining);
        ranks.sort_by_key(|it| it.rank);
        if ranks == self.ranks {
            return false;
        }
        self.logs.extend(ranks.iter().filter_map(|it| Some((it.rank, error_log(it.pid)?))));
        self.stacks.keep_only(|pid| ranks.iter().any(|it| it.pid == pid));
        let earlier = std::mem::replace(&mut self.ranks, ranks);
        self.gone.extend(earlier.into_iter().filter(|it| main_thread_state(it.pid).is_none()));
        self.gone.retain(|gone| self.ranks.iter().all(|it| it.rank != gone.rank));
        true
    }

    pub(super) fn pids(&self) -> Vec<u32> {
        self.ranks.iter().map(|it| it.pid).collect()
    }

    /// Whether other hosts have ranks too.
    pub(super) fn is_part(&self) -> bool {
        self.ranks
            .iter()
            .filter_map(|it| it.world)
            .any(|world| world as usize > self.ranks.len() + self.gone.len())
    }

    pub(super) fn sample(&mut self, pids: &[u32], count: u32) -> Vec<Samples> {
        let mut samples = vec![Samples::default(); pids.len()];
        for _ in 0..count {
            for (&pid, samples) in pids.iter().zip(&mut samples) {
                samples.states.extend(main_thread_state(pid));
                samples.stacks.push(self.stacks.of(pid));
            }
            std::thread::sleep(SAMPLE_PAUSE);
        }
        samples
    }

    /// `replies` are one recorder's, or none.
    pub(crate) fn sightings<'a>(
        &'a mut self,
        quiet: Duration,
        replies: &'a [Option<Reply>],
    ) -> Vec<Sighting<'a>> {
        let samples = self.sample(&self.pids(), SAMPLES);
        let concern = Concern::Stalled { seconds: quiet.as_secs() as u32 };
        let sighting = |(nth, (process, samples)): (usize, (&'a RankProcess, Samples))| {
            let (state, frames) = (samples.usual_state()?, samples.usual_stack());
            let reply = replies.get(nth).and_then(Option::as_ref);
            let waits_in = reply.map(|it| it.waits_in.clone());
            Some(Sighting {
                process,
                seen: Observation { concern, state, waits_in, frames },
                trace: reply.map(|it| &it.json[..]),
            })
        };
        let gone = self.gone.iter().map(|process| Sighting {
            process,
            seen: Observation {
                concern,
                state: ThreadState::Gone,
                waits_in: None,
                frames: Vec::new(),
            },
            trace: None,
        });
        self.ranks.iter().zip(samples).enumerate().filter_map(sighting).chain(gone).collect()
    }
}

/// A file that several ranks share is no one rank's.
pub(crate) fn copy_logs(logs: &BTreeMap<u32, PathBuf>, folder: &Folder) {
    for (rank, path) in logs {
        let mut sharing = logs.iter().filter(|(_, other)| *other == path).map(|(other, _)| other);
        let name = match (sharing.next(), sharing.next()) {
            (_, None) => format!("rank_{rank}.log"),
            (first, _) if first == Some(rank) => format!("shared_{rank}.log"),
            _ => continue,
        };
        if let Err(error) = folder.copy_log(path, &name) {
            tracing::debug!("{}: not copied: {error}", path.display());
        }
    }
}
