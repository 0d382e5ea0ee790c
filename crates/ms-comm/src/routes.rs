//! Which NIC and which channel each group uses at present.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;

use crate::backend::Channel;
use crate::failover::Agreement;
use crate::group::Roster;
use crate::sync::{lock, wait_until};
use crate::{Error, ErrorKind, Nic, Rank, Result};

/// A connected channel. Its id is the same on all members.
pub(crate) struct Link {
    pub(crate) channel: Arc<dyn Channel>,
    pub(crate) id: u64,
}

pub(crate) struct Route {
    pub(crate) roster: Arc<Roster>,
    pub(crate) nic: Nic,
    /// By NIC. The one that is not in use is the standby.
    pub(crate) links: [Option<Link>; 2],
    pub(crate) failure: Option<Error>,
    /// The last fail-over round in which its missing links were set to be connected.
    pub(crate) building_round: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Routes {
    table: Mutex<Table>,
    changed: Condvar,
}

#[derive(Default)]
pub(crate) struct Table {
    /// By group id, which is the order of creation and the same on all ranks.
    pub(crate) routes: BTreeMap<u64, Route>,
    pub(crate) on_backup: BTreeSet<Rank>,
    pub(crate) agreement: Agreement,
    /// By NIC: whether some neighbour's heartbeats are missing there.
    pub(crate) is_down: [bool; 2],
    /// Why nothing works any more.
    pub(crate) end: Option<Error>,
    pub(crate) is_released: bool,
}

impl Routes {
    pub(crate) fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    /// Changes the table and wakes those who wait on it.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let result = change(&mut self.table());
        self.changed.notify_all();
        result
    }

    /// The first answer that `look` gives before the deadline.
    pub(crate) fn wait_for<T>(
        &self,
        deadline: Instant,
        mut look: impl FnMut(&Table) -> Option<T>,
    ) -> Option<T> {
        let mut table = self.table();
        loop {
            match look(&table) {
                None if Instant::now() < deadline => {
                    table = wait_until(&self.changed, table, deadline)
                }
                answer => return answer,
            }
        }
    }

    /// Takes a group out of use, and closes its connections so that the others need not wait.
    pub(crate) fn fail(&self, group: u64, error: &Error) {
        abort(self.change(|table| table.routes.get_mut(&group).map(|route| route.fail(error))));
    }

    /// The same for all groups, for good.
    pub(crate) fn end(&self, error: &Error) {
        abort(self.change(|table| {
            table.end.get_or_insert_with(|| error.clone());
            table.routes.values_mut().map(|route| route.fail(error)).collect::<Vec<_>>()
        }));
    }
}

fn abort(links: impl IntoIterator<Item = [Option<Link>; 2]>) {
    links.into_iter().flatten().flatten().for_each(|link| link.channel.abort());
}

impl Route {
    pub(crate) fn new(roster: Arc<Roster>, nic: Nic) -> Self {
        Self { roster, nic, links: [None, None], failure: None, building_round: None }
    }

    fn fail(&mut self, error: &Error) -> [Option<Link>; 2] {
        self.failure.get_or_insert_with(|| error.clone().during("the group failed earlier"));
        std::mem::take(&mut self.links)
    }
}

impl Table {
    /// A group that can still be used.
    pub(crate) fn route(&self, group: u64) -> Result<&Route> {
        self.end.clone().map_or(Ok(()), Err)?;
        let destroyed = || Error::new(ErrorKind::Closed, "the group was destroyed");
        let route = self.routes.get(&group).ok_or_else(destroyed)?;
        route.failure.clone().map_or(Ok(route), Err)
    }

    /// The channel in use, which is absent while a fail-over connects a new one.
    pub(crate) fn channel(&self, group: u64) -> Result<Option<Arc<dyn Channel>>> {
        let route = self.route(group)?;
        Ok(route.links[route.nic.index()].as_ref().map(|link| Arc::clone(&link.channel)))
    }
}

/// A group moves as a whole: with two separate networks, one end alone would move nothing.
pub(crate) fn nic_for(members: &[Rank], on_backup: &BTreeSet<Rank>) -> Nic {
    Nic::BOTH[usize::from(members.iter().any(|member| on_backup.contains(member)))]
}
