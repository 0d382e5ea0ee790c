//! The planned switch: all ranks agree, every group is prepared, and then all commit or none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::backend::{Channel, NicSwitch};
use crate::group::Roster;
use crate::job::{Job, no_backup};
use crate::rank::{check_ranks, name_ranks};
use crate::routes::{Link, Table, nic_for};
use crate::store::{Proposal, Wait};
use crate::sync::deadline_in;
use crate::{Error, ErrorKind, GroupRank, Nic, Rank, Result};

/// What [`Communicator::switch_nic`](crate::Communicator::switch_nic) achieved, on every rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the traffic has moved only if this is `Switched`"]
#[non_exhaustive]
pub enum SwitchOutcome {
    /// The groups are connected on the NICs asked for, and their traffic goes there.
    Switched,
    /// The engine accepted the request, but gives no proof that anything moved.
    Requested,
    /// The engine cannot switch, and nothing has changed.
    Unsupported,
}

type Request = BTreeMap<Rank, Nic>;

pub(crate) fn run(job: &Job, ranks: &[Rank], use_backup: &[bool]) -> Result<SwitchOutcome> {
    if ranks.is_empty() || ranks.len() != use_backup.len() {
        let (ranks, flags) = (ranks.len(), use_backup.len());
        let text = format!("got {ranks} ranks and {flags} flags; expected as many, and not none");
        return Err(Error::invalid(text));
    }
    check_ranks(ranks, job.launch.world_size())?;
    let nics = use_backup.iter().map(|flag| Nic::BOTH[usize::from(*flag)]);
    let request: Request = ranks.iter().copied().zip(nics).collect();
    let proposal = Proposal::new("switch", &job.world);
    job.store.meet(Proposal { terms: &describe(&request), ..proposal }, job.setup_wait())?;
    match job.capabilities.nic_switch {
        NicSwitch::Unsupported => Ok(SwitchOutcome::Unsupported),
        NicSwitch::Native => ask_engine(job, &request).map(|()| SwitchOutcome::Requested),
        NicSwitch::Reconnect => reconnect(job, &request).map(|()| SwitchOutcome::Switched),
    }
}

fn describe(request: &Request) -> String {
    let side = |nic| {
        let ranks: Vec<_> = request.iter().filter(|(_, to)| **to == nic).map(|(r, _)| *r).collect();
        (!ranks.is_empty()).then(|| format!("{} to the {nic}", name_ranks(ranks)))
    };
    let text = Nic::BOTH.into_iter().filter_map(side).collect::<Vec<_>>().join(" and ");
    // A long list is cut short, so the whole of it is appended, past what an error shows.
    if text.contains("...") { format!("{text} {request:?}") } else { text }
}

fn applied(request: &Request, on_backup: &BTreeSet<Rank>) -> BTreeSet<Rank> {
    let staying = on_backup.iter().filter(|rank| !request.contains_key(rank));
    let moving = request.iter().filter(|(_, nic)| **nic == Nic::Backup).map(|(rank, _)| rank);
    staying.chain(moving).copied().collect()
}

/// What a request does to this rank's groups, as they are in one round of fail-over.
struct Plan {
    round: u64,
    on_backup: BTreeSet<Rank>,
    moves: Vec<(Arc<Roster>, Nic)>,
}

impl Plan {
    fn new(request: &Request, table: &Table) -> Self {
        let on_backup = applied(request, &table.on_backup);
        let moves = table.routes.values().filter_map(|route| {
            let nic = nic_for(&route.roster.ranks, &on_backup);
            (nic != route.nic).then(|| (Arc::clone(&route.roster), nic))
        });
        Self { round: table.agreement.round(), moves: moves.collect(), on_backup }
    }

    fn check(&self, job: &Job, table: &Table) -> Result<()> {
        if !self.on_backup.is_empty() && !job.has_backup() {
            return Err(no_backup());
        }
        if let Some((_, nic)) = self.moves.iter().find(|(_, nic)| table.is_down[nic.index()]) {
            return Err(Error::new(ErrorKind::Nic, format!("the {nic} network is down")));
        }
        table.end.clone().map_or(Ok(()), Err)
    }

    /// Puts the new links in place. Returns those to close, which is done outside the table's lock.
    fn commit(&self, job: &Job, table: &mut Table, links: Vec<Link>) -> Vec<Link> {
        // A fail-over since the vote moves everything anyway, on the ranks that did commit too.
        if table.agreement.round() != self.round {
            return links;
        }
        let mut retired = Vec::new();
        for ((roster, nic), link) in self.moves.iter().zip(links) {
            let Some(route) = table.routes.get_mut(&roster.id) else { continue };
            route.nic = *nic;
            retired.extend(route.links[nic.index()].replace(link));
            if job.config.failover.is_none() {
                retired.extend(route.links[nic.other().index()].take());
            }
        }
        job.store.prefer(if self.on_backup.is_empty() { Nic::Primary } else { Nic::Backup });
        table.on_backup.clone_from(&self.on_backup);
        retired
    }
}

fn reconnect(job: &Job, request: &Request) -> Result<()> {
    let plan_when_settled = |table: &Table| {
        (table.agreement.is_running() || table.end.is_some()).then(|| {
            let plan = Plan::new(request, table);
            (plan.check(job, table), plan)
        })
    };
    let settled = job.routes.wait_for(deadline_in(job.config.setup_timeout), plan_when_settled);
    let (readiness, plan) = settled.ok_or_else(interrupted)?;
    vote(job, plan.round, readiness)?;

    // A failure does not end the loop, or the members of the later groups would wait in vain.
    let links: Vec<_> = plan.moves.iter().map(|(roster, nic)| prepare(job, roster, *nic)).collect();
    let links: Result<Vec<Link>> = links.into_iter().collect();
    let is_current = job.routes.table().agreement.round() == plan.round;
    let links = links.and_then(|links| if is_current { Ok(links) } else { Err(interrupted()) });
    let links = vote(job, plan.round, links)?;

    drop(job.routes.change(|table| plan.commit(job, table, links)));
    tracing::info!(request = describe(request), groups = plan.moves.len(), "switched NICs");
    Ok(())
}

/// Always a new channel, even beside a standby, because connecting proves that the link works now.
fn prepare(job: &Job, roster: &Roster, nic: Nic) -> Result<Link> {
    let topic = format!("prepare/{}", roster.id);
    job.store
        .meet(Proposal::new(&topic, &roster.members), job.setup_wait())
        .and_then(|met| job.connect(roster, nic, met.serial, Wait::up_to(job.reconnect_limit())))
        .map_err(|error| error.during(format!("the group {:?} on the {nic} NIC", roster.name)))
}

/// Ranks in different fail-over rounds would disagree on where the groups are.
fn vote<T>(job: &Job, round: u64, outcome: Result<T>) -> Result<T> {
    let terms = &format!("fail-over round {round}");
    let proposal = Proposal { terms, ..Proposal::new("switch/vote", &job.world) };
    job.store.vote(proposal, outcome, job.setup_wait())
}

fn interrupted() -> Error {
    Error::new(ErrorKind::Nic, "a fail-over came in between; try again")
}

/// A group whose engine is asked to move some of its members.
struct Affected {
    roster: Arc<Roster>,
    channel: Arc<dyn Channel>,
    moves: Vec<(GroupRank, Nic)>,
}

/// The groups that the request touches, if the engine would take it for each of them.
fn affected_groups(job: &Job, request: &Request) -> Result<Vec<Affected>> {
    let (table, mut groups) = (job.routes.table(), Vec::new());
    for (id, route) in &table.routes {
        let moves = moves_in(&route.roster, |rank| request.get(&rank).copied());
        if !moves.is_empty() {
            let channel = table.channel(*id)?.ok_or_else(interrupted)?;
            groups.push(Affected { roster: Arc::clone(&route.roster), channel, moves });
        }
    }
    drop(table);
    for Affected { roster, channel, moves } in &groups {
        let checked = channel.check_switch(moves);
        checked.map_err(|error| error.during(format!("the group {:?}", roster.name)))?;
    }
    Ok(groups)
}

fn ask_engine(job: &Job, request: &Request) -> Result<()> {
    /// Engines that switch by themselves have no fail-over.
    const ROUND: u64 = 0;
    let before = job.routes.table().on_backup.clone();
    let groups = vote(job, ROUND, affected_groups(job, request))?;

    let ask = |group: &Affected| group.channel.request_switch(&group.moves, group.roster.timeout);
    let outcomes: Vec<_> = groups.iter().map(ask).collect();
    if let Err(mut error) = vote(job, ROUND, outcomes.into_iter().collect::<Result<()>>()) {
        let earlier = |rank| request.contains_key(&rank).then(|| nic_for(&[rank], &before));
        for Affected { roster, channel, .. } in &groups {
            if let Err(stuck) = channel.request_switch(&moves_in(roster, earlier), roster.timeout) {
                error =
                    error.noting(format!("the group {:?} did not move back: {stuck}", roster.name));
            }
        }
        return Err(error);
    }
    job.routes.change(|table| {
        table.on_backup = applied(request, &before);
        for route in table.routes.values_mut() {
            let nic = nic_for(&route.roster.ranks, &table.on_backup);
            if std::mem::replace(&mut route.nic, nic) != nic {
                route.links.swap(0, 1);
            }
        }
    });
    tracing::info!(request = describe(request), "asked the engine to switch NICs");
    Ok(())
}

/// Tells a new group's engine about the members that have switched already.
pub(crate) fn follow_natively(job: &Job, roster: &Roster, channel: &dyn Channel) -> Result<()> {
    let on_backup = job.routes.table().on_backup.clone();
    let moves = moves_in(roster, |rank| on_backup.contains(&rank).then_some(Nic::Backup));
    if moves.is_empty() { Ok(()) } else { channel.request_switch(&moves, roster.timeout) }
}

fn moves_in(roster: &Roster, target: impl Fn(Rank) -> Option<Nic>) -> Vec<(GroupRank, Nic)> {
    let places = (0..).map(GroupRank::new).zip(&roster.ranks);
    places.filter_map(|(place, rank)| Some((place, target(*rank)?))).collect()
}
