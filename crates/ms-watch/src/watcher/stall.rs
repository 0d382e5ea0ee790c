//! Notices that no rank makes progress, and saves where each one stands.

use std::time::{Duration, Instant};

use ms_evidence::log::{News, WaitsIn};
use ms_triage::Verdict;

use super::job::{Job, copy_logs};
use super::progress::{Progress, Sign};
use super::verdicts::Verdicts;
use crate::OnStall;
use crate::detect::Rhythm;
use crate::folder::{Beat, Peer};
use crate::recorder::Reply;

/// How long the other hosts get to save their part before a verdict is given without it.
const WAIT_FOR_PEERS: Duration = Duration::from_secs(10);

pub(super) struct StallWatch {
    pub(super) rhythm: Rhythm,
    progress: Progress,
    saved: Option<Instant>,
    /// How many other hosts had saved their part or fallen silent at the last verdict.
    judged_with: Option<usize>,
    has_printed_status: bool,
}

impl StallWatch {
    pub(super) fn new(rhythm: Rhythm) -> Self {
        Self {
            rhythm,
            progress: Progress::default(),
            saved: None,
            judged_with: None,
            has_printed_status: false,
        }
    }

    pub(super) fn has_saved(&self) -> bool {
        self.saved.is_some()
    }

    /// Looks for a sign of progress since the last call.
    pub(super) fn has_moved(
        &mut self,
        job: &mut Job,
        replies: &[Vec<Option<Reply>>],
        output_bytes: u64,
    ) -> bool {
        let sign = self.progress.look(job, replies, output_bytes, &self.rhythm, self.has_saved());
        if sign == Sign::Work {
            self.rhythm.note_work(Instant::now());
        }
        sign == Sign::Progress
    }

    /// Takes back what was said of a stall that has ended.
    pub(super) fn note_progress(&mut self, verdicts: &Verdicts) {
        let quiet = self.rhythm.quiet(Instant::now());
        self.rhythm.note_progress(Instant::now());
        if self.saved.take().is_none() {
            return;
        }
        verdicts.check(verdicts.folder.withdraw_stall());
        if std::mem::take(&mut self.has_printed_status) {
            (verdicts.settings.tell)(&verdicts.folder.line(News::Moved));
        }
        if self.judged_with.take().is_some() {
            verdicts.say(&format!("the job moves again, after {} s.", quiet.as_secs()));
            verdicts.judge().inspect(|report| _ = verdicts.publish(report));
        }
    }

    /// Saves this host's part of a stall, once.
    pub(super) fn save(
        &mut self,
        job: &mut Job,
        replies: &[Vec<Option<Reply>>],
        verdicts: &Verdicts,
    ) {
        if self.saved.is_some() {
            return;
        }
        let waits = |replies: &&Vec<Option<Reply>>| {
            replies.iter().flatten().any(|reply| reply.waits_in != WaitsIn::Nothing)
        };
        let replies = replies.iter().find(waits).or(replies.first()).map_or(&[][..], Vec::as_slice);
        copy_logs(&job.logs, &verdicts.folder);
        let is_alone = job.is_part() && verdicts.folder.peers().is_empty();
        let sightings = job.sightings(self.rhythm.quiet(Instant::now()), replies);
        let saved = verdicts.folder.save_stall(&sightings);
        // The job's own log is then the one place where the hosts' parts meet.
        if is_alone || saved.is_err() {
            (verdicts.settings.tell)(
                &sightings.iter().map(|it| verdicts.folder.status(it)).collect::<String>(),
            );
            self.has_printed_status = true;
        }
        verdicts.check(saved);
        self.saved = Some(Instant::now());
    }

    /// Gives the verdict once the other hosts have stalled too. Returns whether there is one.
    pub(super) fn judge(&mut self, own: &Beat, verdicts: &Verdicts) -> bool {
        let mut peers = verdicts.folder.peers();
        // A watcher that has only just started may not know its job yet.
        let is_starting = |peer: &Peer| peer.beat.job.is_empty() && !peer.is_silent;
        peers
            .retain(|peer| (peer.beat.job == own.job || is_starting(peer)) && !peer.beat.has_ended);
        let (silent, live): (Vec<_>, Vec<_>) = peers.iter().partition(|peer| peer.is_silent);
        let ready = live.iter().filter(|peer| peer.beat.has_saved).count();
        let is_overdue = self.saved.is_some_and(|saved| saved.elapsed() > WAIT_FOR_PEERS);
        let moves = live.iter().any(|peer| {
            !is_starting(peer)
                && !peer.beat.has_saved
                && peer.beat.quiet < self.rhythm.threshold() / 2
        });
        if self.judged_with == Some(ready + silent.len())
            || (ready < live.len() && (!is_overdue || moves))
        {
            return self.judged_with.is_some();
        }
        if !silent.is_empty() {
            verdicts.check(verdicts.folder.save_silence(
                &silent.iter().map(|peer| peer.beat.host.as_str()).collect::<Vec<_>>(),
            ));
        }
        self.judged_with = Some(ready + silent.len());
        match verdicts.judge().filter(|report| report.verdict != Verdict::Healthy) {
            // It is shown once the job has been stopped, below what that prints.
            Some(report) if verdicts.settings.on_stall == OnStall::Stop => {
                _ = verdicts.publish(&report)
            }
            Some(report) => verdicts.announce(&report),
            None => {
                verdicts.say(&format!("no rank has made progress for {} s.", own.quiet.as_secs()))
            }
        }
        true
    }
}
