//! Connects an armed group's channels, the standby too, in the background.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crate::backend::timed_out;
use crate::group::Roster;
use crate::job::Job;
use crate::routes::Table;
use crate::store::{Proposal, Wait};
use crate::sync::{deadline_in, spawn};
use crate::{Nic, Result};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// Connects a registered group. A fail-over in the middle only delays it.
pub(crate) fn connect_new_group(job: &Arc<Job>, roster: &Arc<Roster>) -> Result<()> {
    let limit = job.config.setup_timeout;
    let running = {
        let table = job.routes.table();
        table.agreement.is_running().then(|| table.agreement.round())
    };
    // Otherwise the recovery that is under way will find the group.
    running.map_or(Ok(()), |round| connect_missing(job, roster, round))?;
    let connected = job.routes.wait_for(deadline_in(limit), |t| t.channel(roster.id).transpose());
    connected.ok_or_else(|| timed_out(limit))?.map(drop)
}

pub(super) fn connect_missing(job: &Arc<Job>, roster: &Arc<Roster>, round: u64) -> Result<()> {
    let is_first = job.routes.change(|table| {
        let route = table.routes.get_mut(&roster.id);
        route.is_some_and(|route| route.building_round.replace(round) != Some(round))
    });
    for nic in Nic::BOTH.into_iter().filter(|_| is_first) {
        let builder = Builder { job: Arc::clone(job), roster: Arc::clone(roster), round, nic };
        if builder.is_wanted(&job.routes.table()) {
            spawn("connect", move || builder.run())?;
        }
    }
    Ok(())
}

struct Builder {
    job: Arc<Job>,
    roster: Arc<Roster>,
    round: u64,
    nic: Nic,
}

impl Builder {
    fn is_wanted(&self, table: &Table) -> bool {
        table.agreement.round() == self.round
            && table
                .route(self.roster.id)
                .is_ok_and(|route| route.links[self.nic.index()].is_none())
    }

    fn is_needed_now(&self, table: &Table) -> bool {
        table.route(self.roster.id).is_ok_and(|route| route.nic == self.nic)
    }

    fn run(&self) {
        let routes = &self.job.routes;
        let mut give_up_at = None;
        loop {
            // A standby waits for its network to come back.
            let look = |table: &Table| match self.is_wanted(table) {
                true if table.is_down[self.nic.index()] && !self.is_needed_now(table) => None,
                is_wanted => Some(is_wanted),
            };
            if routes.wait_for(deadline_in(Duration::MAX), look) != Some(true) {
                return;
            }
            let Err(error) = self.attempt() else { return };
            let deadline = *give_up_at.get_or_insert(deadline_in(super::silence_limit(&self.job)));
            if Instant::now() >= deadline {
                let table = routes.table();
                let is_fatal = self.is_wanted(&table) && self.is_needed_now(&table);
                drop(table);
                // A missing standby is connected by the fail-over that needs it.
                tracing::debug!(error = error.to_string(), group = self.roster.name, nic = %self.nic, "not connected");
                if is_fatal {
                    routes.fail(self.roster.id, &error);
                }
                return;
            }
            thread::sleep(RETRY_PAUSE);
        }
    }

    fn attempt(&self) -> Result<()> {
        let Self { job, roster, round, nic } = self;
        let is_moot = &|| !self.is_wanted(&job.routes.table());
        let topic = format!("connect/{}/{round}/{nic}", roster.id);
        let wait = Wait { limit: job.config.setup_timeout, is_moot };
        let id = job.store.meet(Proposal::new(&topic, &roster.members), wait)?.serial;
        let link = job.connect(roster, *nic, id, Wait { limit: job.reconnect_limit(), is_moot })?;
        let _unused = job.routes.change(|table| {
            let is_wanted = self.is_wanted(table);
            match table.routes.get_mut(&roster.id) {
                Some(route) if is_wanted => route.links[nic.index()].replace(link),
                _ => Some(link),
            }
        });
        Ok(())
    }
}
