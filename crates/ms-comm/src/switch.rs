//! The planned switch: all ranks agree, every group is prepared, and then all commit or none.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::backend::{Channel, NicSwitch};
use crate::group::Roster;
use crate::job::{Job, no_backup};
use crate::rank::{check_ranks, name_ranks};
use crate::routes::{Link, nic_for};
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

fn reconnect(job: &Job, request: &Request) -> Result<()> {
    let look = |table: &crate::routes::Table| {
        let on_backup = applied(request, &table.on_backup);
        let target = |route: &crate::routes::Route| {
            let nic = nic_for(&route.roster.ranks, &on_backup);
            (nic != route.nic).then(|| (Arc::clone(&route.roster), nic))
        };
        let moves: Vec<_> = table.routes.values().filter_map(target).collect();
        let ready = match moves.iter().find(|(_, nic)| table.is_down[nic.index()]) {
            _ if !on_backup.is_empty() && !job.has_backup() => Err(no_backup()),
            Some((_, nic)) => Err(Error::new(ErrorKind::Nic, format!("the {nic} network is down"))),
            None => table.end.clone().map_or(Ok(()), Err),
        };
        let is_settled = table.agreement.is_running() || table.end.is_some();
        is_settled.then_some((table.agreement.round(), on_backup, moves, ready))
    };
    let settled = job.routes.wait_for(deadline_in(job.config.setup_timeout), look);
    let (round, on_backup, moves, ready) = settled.ok_or_else(interrupted)?;
    vote(job, round, ready)?;

    // A failure does not end the loop, or the members of the later groups would wait in vain.
    let links: Vec<_> = moves.iter().map(|(roster, nic)| prepare(job, roster, *nic)).collect();
    let links: Result<Vec<Link>> = links.into_iter().collect();
    let current = job.routes.table().agreement.round();
    let links = vote(
        job,
        round,
        links.and_then(|l| (current == round).then_some(l).ok_or_else(interrupted)),
    )?;

    let _retired: Vec<Link> = job.routes.change(|table| {
        // A fail-over since the vote moves everything anyway, on the ranks that did commit too.
        if table.agreement.round() != round {
            return links;
        }
        let mut retired = Vec::new();
        for ((roster, nic), link) in moves.iter().zip(links) {
            let Some(route) = table.routes.get_mut(&roster.id) else { continue };
            route.nic = *nic;
            retired.extend(route.links[nic.index()].replace(link));
            if job.config.failover.is_none() {
                retired.extend(route.links[nic.other().index()].take());
            }
        }
        job.store.prefer(Nic::BOTH[usize::from(!on_backup.is_empty())]);
        table.on_backup = on_backup;
        retired
    });
    tracing::info!(request = describe(request), groups = moves.len(), "switched NICs");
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

fn ask_engine(job: &Job, request: &Request) -> Result<()> {
    let (before, groups) = {
        let table = job.routes.table();
        let usable = |(id, route): (&u64, &crate::routes::Route)| {
            let moves = moves_in(&route.roster, |rank| request.get(&rank).copied());
            (!moves.is_empty()).then(|| Ok((Arc::clone(&route.roster), table.channel(*id)?, moves)))
        };
        (
            table.on_backup.clone(),
            table.routes.iter().filter_map(usable).collect::<Result<Vec<_>>>(),
        )
    };
    let checked = groups.and_then(|groups| {
        let check = |(roster, channel, moves): (Arc<Roster>, Option<Arc<dyn Channel>>, Vec<_>)| {
            let channel = channel.ok_or_else(interrupted)?;
            channel
                .check_switch(&moves)
                .map_err(|e| e.during(format!("the group {:?}", roster.name)))?;
            Ok((roster, channel, moves))
        };
        groups.into_iter().map(check).collect::<Result<Vec<_>>>()
    });
    let groups = vote(job, 0, checked)?;

    let ask = |(roster, channel, moves): &(Arc<Roster>, Arc<dyn Channel>, Vec<_>)| {
        channel.request_switch(moves, roster.timeout)
    };
    let outcomes: Vec<_> = groups.iter().map(ask).collect();
    if let Err(mut error) = vote(job, 0, outcomes.into_iter().collect::<Result<()>>()) {
        let earlier = |rank| request.contains_key(&rank).then(|| nic_for(&[rank], &before));
        for (roster, channel, _) in &groups {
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
