//! Notices a rank that keeps arriving last, and looks where its extra time goes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ms_evidence::log::{Concern, Frame, Observation, ThreadState};
use ms_triage::Verdict;

use super::job::Job;
use super::verdicts::Verdicts;
use crate::detect::{Waits, Windows, straggler};
use crate::folder::{Beat, Sighting};
use crate::process::RankProcess;
use crate::recorder::Recorders;

/// A ring costs its rank some microseconds for each entry, so a full one is asked for less often.
const LEAST_PAUSE: Duration = Duration::from_millis(500);
const PAUSE_FOR_EACH_ENTRY: Duration = Duration::from_micros(1500);
const SAMPLES: u32 = 100;

pub(super) struct SlowWatch {
    pub(super) windows: Windows,
    next_look: Instant,
    known: Option<u32>,
}

impl SlowWatch {
    pub(super) fn new() -> Self {
        Self { windows: Windows::default(), next_look: Instant::now(), known: None }
    }

    pub(super) fn look(
        &mut self,
        job: &mut Job,
        recorders: &Recorders,
        own: &Beat,
        verdicts: &Verdicts,
    ) {
        if Instant::now() < self.next_look {
            return;
        }
        let ranks: Vec<(u32, u32)> = job.ranks.iter().map(|it| (it.rank, it.pid)).collect();
        let rings: Vec<_> = ranks.iter().map(|it| it.0).zip(recorders.history(&ranks)).collect();
        let entries = rings.first().map_or(0, |(_, ring)| ring.len() as u32);
        self.next_look = Instant::now() + LEAST_PAUSE.max(PAUSE_FOR_EACH_ENTRY * entries);
        self.windows.add(&rings);

        let mut waits: Waits = self.windows.waits.clone();
        if job.is_part() {
            let peers = verdicts.folder.peers().into_iter().filter(|peer| peer.beat.job == own.job);
            let before = waits.len();
            waits.extend(peers.flat_map(|peer| peer.beat.waits));
            // Every host reads every other's file.
            self.next_look +=
                Duration::from_millis(20) * ((waits.len() - before) / ranks.len().max(1)) as u32;
        }
        let found = straggler(&waits, self.known);
        let rank = found.map(|it| it.0);
        if std::mem::replace(&mut self.known, rank) != rank {
            self.tell(job, found, verdicts);
        }
    }

    /// Only the straggler's own host can look into it, so that one speaks.
    fn tell(&self, job: &mut Job, found: Option<(u32, f32)>, verdicts: &Verdicts) {
        let process =
            found.and_then(|(rank, _)| job.ranks.iter().find(|it| it.rank == rank)).cloned();
        let Some((process, (_, cost))) = process.zip(found) else {
            if verdicts.folder.save_slow(None).is_ok() {
                verdicts.say("no rank on this host lags any more.");
                verdicts.judge().inspect(|report| _ = verdicts.publish(report));
            }
            return;
        };
        let (frames, state) =
            extra_time(job, &process).unwrap_or((Vec::new(), ThreadState::Running));
        let seen = Observation {
            concern: Concern::Slow { percent: (100.0 * cost).round() as u32 },
            state,
            waits_in: None,
            frames,
        };
        verdicts.check(verdicts.folder.save_slow(Some(&Sighting {
            process: &process,
            seen,
            trace: None,
        })));
        verdicts
            .judge()
            .filter(|report| report.verdict == Verdict::Slow)
            .inspect(|report| verdicts.announce(report));
    }
}

/// The stack at the line of the user's code where the rank is found more often than a neighbour.
fn extra_time(job: &mut Job, slow: &RankProcess) -> Option<(Vec<Frame>, ThreadState)> {
    let neighbour = job.ranks.iter().find(|it| it.rank != slow.rank).map(|it| it.pid);
    let pids: Vec<u32> = [slow.pid].into_iter().chain(neighbour).collect();
    let mut samples = job.sample(&pids, SAMPLES).into_iter();
    let (own, neighbour) = (samples.next()?, samples.next().unwrap_or_default());
    let mut places: HashMap<String, (i32, Vec<Frame>, ThreadState)> = HashMap::new();
    let place = |frames: &[Frame]| Frame::users_own(frames).or(frames.last()).map(Frame::to_string);
    for (nth, (frames, state)) in own.stacks.into_iter().zip(own.states).enumerate() {
        let others = neighbour.stacks.get(nth).and_then(|frames| place(frames));
        // Where both are at the same moment, neither holds the other up.
        if let Some(own) = place(&frames).filter(|own| Some(own) != others.as_ref()) {
            places.entry(own).or_insert((0, frames, state)).0 += 1;
        }
    }
    places.into_values().max_by_key(|it| it.0).map(|(_, frames, state)| (frames, state))
}
