//! One rank's share of a probe.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{AllReduce, Finding, Link, Probe, Report, judge};
use crate::backend::NicSwitch;
use crate::group::Roster;
use crate::job::Job;
use crate::staged::Staged;
use crate::store::{Proposal, Wait};
use crate::{Error, ErrorKind, Group, GroupOptions, Nic, Rank, ReduceOp, Result};

const SHORT_RUNS: usize = 20;
const LONG_RUNS: usize = 5;
/// The all-reduce's values repeat after this many elements. It is prime, so that a piece which
/// lands in the wrong place shows.
const PERIOD: i32 = 251;

pub(super) fn run(job: &Arc<Job>, probe: &Probe) -> Result<Report> {
    let has_two = job.has_backup() && job.capabilities.nic_switch == NicSwitch::Reconnect;
    let nics = if has_two { &Nic::BOTH[..] } else { &[Nic::Primary] };
    // Others may spend several limits on a dead link while this rank waits.
    let patience = job.config.setup_timeout.saturating_add(probe.link_timeout.saturating_mul(4));
    let wait = Wait::up_to(patience);
    let on_topic = |topic| Proposal::new(topic, &job.world);
    job.store.meet(Proposal { terms: &format!("{probe:?}"), ..on_topic("probe") }, wait)?;

    let (mut links, mut all_reduce, mut findings) = (Vec::new(), Vec::new(), Vec::new());
    for &nic in nics {
        let own = own_links(job, probe, nic, wait)?;
        let health = match own.iter().all(|link| link.error.is_none()) {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Nic, "a dead link")),
        };
        links.extend(own.into_iter().filter(|link| link.ranks[0] == job.launch.rank()));
        if job.store.vote(on_topic("probe/links"), health, wait).is_err() {
            continue;
        }
        match job.store.vote(on_topic("probe/sum"), all_ranks(job, probe, nic), wait) {
            Ok(figures) => all_reduce.push(figures),
            Err(error) => findings.push(judge::bad_all_reduce(nic, &error)),
        }
    }

    let links = collect(job, job.store.meet(on_topic("probe"), wait)?.serial, links)?;
    findings.extend(judge::links(&links));
    if !has_two && job.config.nics[Nic::Backup.index()].is_some() {
        findings.push(judge::untested_backup(job.capabilities.name));
    }
    let findings = first_ranks_findings(job, &findings)?;
    let report = Report::new(Some(job.capabilities.name), job.launch.world_size(), findings);
    Ok(Report { links, all_reduce, ..report })
}

/// Over the rounds each rank is paired with every other once, and once sits out.
fn own_links(job: &Arc<Job>, probe: &Probe, nic: Nic, wait: Wait<'_>) -> Result<Vec<Link>> {
    let (me, size) = (job.launch.rank(), job.launch.world_size());
    let mut links = Vec::new();
    for round in 0..size {
        job.store.meet(Proposal::new("probe", &job.world), wait)?;
        let peer = Rank::new((round + size - me.get()) % size);
        if peer != me {
            links.push(pair(job, probe, peer, nic)?);
        }
    }
    Ok(links)
}

/// Only rank 0 has seen every link, so all ranks take its findings.
fn first_ranks_findings(job: &Job, own: &[Finding]) -> Result<Vec<Finding>> {
    let is_first = job.launch.rank().get() == 0;
    let note = is_first.then(|| serde_json::to_string(own)).transpose().map_err(garbled)?;
    let proposal = Proposal { note, ..Proposal::new("probe/end", &job.world) };
    let minutes = job.store.meet(proposal, job.setup_wait())?;
    serde_json::from_str(minutes.notes.first().map_or("", |(_, note)| note)).map_err(garbled)
}

/// Brings every rank's links to rank 0.
fn collect(job: &Job, scope: u64, mut links: Vec<Link>) -> Result<Vec<Link>> {
    let (first, wait) = (Rank::new(0), job.setup_wait());
    if job.launch.rank() != first {
        job.store.post(scope, first, serde_json::to_vec(&links).map_err(garbled)?, wait)?;
        return Ok(Vec::new());
    }
    for rank in (1..job.launch.world_size()).map(Rank::new) {
        links.append(
            &mut serde_json::from_slice(&job.store.fetch(scope, rank, wait)?).map_err(garbled)?,
        );
    }
    links.sort_by_key(|link| (link.nic, link.ranks));
    Ok(links)
}

fn garbled(error: serde_json::Error) -> Error {
    Error::new(ErrorKind::Rendezvous, format!("a rank's results cannot be read: {error}"))
}

fn agree(job: &Job, probe: &Probe, ranks: Vec<Rank>) -> Result<Roster> {
    Roster::agree(job, "probe", ranks, GroupOptions::new().timeout(probe.link_timeout), false)
}

/// Runs `work` on a group that exists only for it.
fn with_group<T>(
    job: &Arc<Job>,
    roster: Roster,
    nic: Nic,
    work: impl FnOnce(&Group) -> Result<T>,
) -> Result<T> {
    let wait = Wait::up_to(roster.timeout);
    let group = Group::connect_on(job, roster, nic, wait)?;
    let outcome = work(&group);
    let outcome = job.store.vote(
        Proposal::new("probe/done", &group.roster().members),
        outcome,
        job.setup_wait(),
    );
    group.forget();
    outcome
}

fn pair(job: &Arc<Job>, probe: &Probe, peer: Rank, nic: Nic) -> Result<Link> {
    let ranks = [job.launch.rank().min(peer), job.launch.rank().max(peer)];
    let roster = agree(job, probe, ranks.into())?;
    let same_host = roster.local_size == 2;
    let one_way = |group: &Group, bytes: usize, runs| {
        let mut buffer = Staged::new(group, vec![0_u8; bytes])?;
        let round_trip = best_of(runs, || match group.rank().get() {
            0 => group.send(&buffer, 1).and_then(|()| group.receive(&mut buffer, 1)),
            _ => group.receive(&mut buffer, 0).and_then(|()| group.send(&buffer, 0)),
        })?;
        Ok(round_trip / 2.0)
    };
    let times = with_group(job, roster, nic, |group| {
        Ok((one_way(group, 4, SHORT_RUNS)?, one_way(group, probe.message_size, LONG_RUNS)?))
    });
    let error = times.as_ref().err().map(Error::to_string);
    let (latency_us, megabytes_per_s) =
        times.ok().map(|(short, long)| (short, probe.message_size as f64 / long)).unzip();
    Ok(Link { ranks, nic, same_host, latency_us, megabytes_per_s, error })
}

fn all_ranks(job: &Arc<Job>, probe: &Probe, nic: Nic) -> Result<AllReduce> {
    let (me, size) = (job.launch.rank().get() as i32, job.launch.world_size() as i32);
    with_group(job, agree(job, probe, (0..size as u32).map(Rank::new).collect())?, nic, |group| {
        let places = 0..(probe.message_size / size_of::<i32>()) as i32;
        let mut buffer =
            Staged::new(group, places.clone().map(|place| place % PERIOD + me).collect())?;
        let mut single = Staged::new(group, vec![0_i32])?;
        group.all_reduce(&mut buffer, ReduceOp::Sum)?;
        let latency_us = best_of(SHORT_RUNS, || group.all_reduce(&mut single, ReduceOp::Sum))?;
        // The maximum of equal values leaves the sums as they are.
        let long = best_of(LONG_RUNS, || group.all_reduce(&mut buffer, ReduceOp::Max))?;
        let sum_of_ranks = (0..size).fold(0, i32::wrapping_add);
        for (place, got) in places.zip(buffer.into_vec()?) {
            let expected = (place % PERIOD * size).wrapping_add(sum_of_ranks);
            if got != expected {
                let text = format!("element {place} is {got}, not {expected}");
                return Err(Error::new(ErrorKind::Engine, text));
            }
        }
        Ok(AllReduce { nic, latency_us, megabytes_per_s: probe.message_size as f64 / long })
    })
}

/// In microseconds.
fn best_of(runs: usize, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut best = Duration::MAX;
    for _ in 0..runs {
        let start = Instant::now();
        work()?;
        best = best.min(start.elapsed());
    }
    Ok(best.max(Duration::from_nanos(1)).as_secs_f64() * 1e6)
}
