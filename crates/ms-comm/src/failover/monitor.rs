//! The thread that sends and judges heartbeats, whatever the rank's own threads are doing.

use std::collections::BTreeSet;
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use super::links::{Links, MISSED_BEATS, neighbours};
use super::pulse::{Beat, Pulse, Udp};
use super::{Agreement, recovery};
use crate::backend::local::FabricPulse;
use crate::job::Job;
use crate::rank::name_ranks;
use crate::store::Proposal;
use crate::sync::spawn;
use crate::{Error, ErrorKind, Nic, Rank, Result};

struct Monitor {
    job: Arc<Job>,
    pulse: Box<dyn Pulse>,
    neighbours: BTreeSet<Rank>,
    links: Links,
    interval: Duration,
    silence: Duration,
    beat: Beat,
}

/// Starts the heartbeats if fail-over is asked for, and checks that both networks carry them.
pub(crate) fn arm(job: &Arc<Job>) -> Result<()> {
    let Some(failover) = &job.config.failover else { return Ok(()) };
    let me = job.launch.rank();
    let neighbours = neighbours(me, job.launch.world_size());
    let pulse: Box<dyn Pulse> = match (&job.fabric, job.addresses) {
        (Some(fabric), _) => Box::new(FabricPulse { fabric: Arc::clone(fabric), rank: me }),
        (_, [Some(primary), Some(backup)]) => {
            Box::new(Udp::open(job, [primary, backup], &neighbours)?)
        }
        // A rank that is alone.
        _ => return Ok(()),
    };
    let (interval, silence) =
        (failover.timing.detection / MISSED_BEATS as u32, failover.timing.silence);
    let ticks = silence.div_duration_f64(interval) as u64;
    let (links, beat) =
        (Links::new(me, &neighbours, ticks), Beat { from: me, number: 0, round: 0, lost: None });
    let mut monitor =
        Monitor { job: Arc::clone(job), pulse, neighbours, links, interval, silence, beat };
    let (report, reported) = mpsc::channel();
    spawn("heartbeat", move || {
        let outcome = monitor.hear_everyone(ticks.max(MISSED_BEATS));
        let is_sound = outcome.is_ok();
        let _ = report.send(outcome);
        // A rank with a fault beats on, or its neighbours would report its good link as well.
        while monitor.tick(is_sound) {}
    })?;
    let heard = reported.recv().unwrap_or_else(|e| Err(Error::new(ErrorKind::Io, e.to_string())));
    let armed = job.store.vote(Proposal::new("armed", &job.world), heard, job.setup_wait());
    armed.map_err(|error| error.during("arming fail-over"))
}

impl Monitor {
    fn hear_everyone(&mut self, ticks: u64) -> Result<()> {
        let unheard =
            |links: &Links| Nic::BOTH.into_iter().find(|n| !links.never_heard(*n).is_empty());
        for _ in 0..ticks {
            if !self.tick(false) || unheard(&self.links).is_none() {
                break;
            }
        }
        let Some(nic) = unheard(&self.links) else { return Ok(()) };
        let (me, mut ranks) = (self.beat.from, self.links.never_heard(nic));
        if ranks.len() > 1 && ranks.len() == self.neighbours.len() {
            ranks = vec![me];
        }
        let text = format!("the {nic} link of {} carries no heartbeats", name_ranks(ranks.clone()));
        Err(Error::new(ErrorKind::Nic, text).blaming(ranks))
    }

    /// Returns whether the communicator is still there.
    fn tick(&mut self, may_act: bool) -> bool {
        self.send();
        thread::sleep(self.interval);
        let (mut round, mut lost) = (0, None);
        for nic in Nic::BOTH {
            for beat in self.pulse.drain(nic) {
                self.links.hear(beat.from, nic, beat.number);
                (round, lost) = (round.max(beat.round), lost.or(beat.lost));
            }
        }
        self.links.tick();
        if may_act && self.beat.lost.is_none() {
            let seen = self.links.lost();
            match lost.or(seen.first().zip(seen.last()).map(|(first, last)| [*first, *last])) {
                Some(lost) => self.give_up(lost),
                None => self.follow_links(round),
            }
        }
        !self.job.routes.table().is_released
    }

    fn send(&mut self) {
        self.beat.number += 1;
        for peer in &self.neighbours {
            Nic::BOTH.into_iter().for_each(|nic| self.pulse.send(nic, *peer, self.beat));
        }
    }

    /// Moves only away from a network that is in use, so a link that flaps behind the job is harmless.
    fn follow_links(&mut self, heard_round: u64) {
        let are_down = self.links.are_down();
        let mut table = self.job.routes.table();
        let mut round = heard_round;
        for nic in
            Nic::BOTH.into_iter().filter(|n| are_down[n.index()] && !are_down[n.other().index()])
        {
            if table.routes.values().any(|route| route.nic == nic) {
                round = round.max(table.agreement.round_avoiding(nic));
            }
        }
        let has_changed = std::mem::replace(&mut table.is_down, are_down) != are_down;
        drop(table);
        if has_changed {
            let [primary_down, backup_down] = are_down;
            tracing::info!(primary_down, backup_down, "the state of the links has changed");
            self.job.routes.change(|_| ());
        }
        if round > self.beat.round {
            self.beat.round = round;
            self.send();
            // Half the limit, since this rank may have been told just before it would have seen.
            let unheard = self.links.lagging(Agreement::network(round).other(), MISSED_BEATS / 2);
            recovery::begin(&self.job, round, unheard);
        }
    }

    fn give_up(&mut self, lost: [Rank; 2]) {
        // Sent first: the error may end the process.
        self.beat.lost = Some(lost);
        self.send();
        let own =
            self.job.addresses.map(|ip| ip.map(|ip| format!(" ({ip} here)")).unwrap_or_default());
        let text = format!(
            "for {:.1?}, neither the primary link{} nor the backup link{} has joined {} to the others",
            self.silence,
            own[0],
            own[1],
            name_ranks(lost)
        );
        let error = Error::new(ErrorKind::Unreachable, text).blaming(lost);
        tracing::warn!(error = error.to_string(), "fail-over gives up");
        self.job.routes.end(&error);
    }
}
