//! One round of fail-over: stop, pool what every rank has done, and go on.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::agreement::Progress;
use super::links::suspects;
use super::{Agreement, FailoverEvent, builder};
use crate::job::Job;
use crate::rank::name_ranks;
use crate::routes::Link;
use crate::store::{Proposal, Wait};
use crate::sync::spawn;
use crate::{Error, ErrorKind, Nic, Rank, Result};

#[derive(Serialize, Deserialize)]
struct Report {
    progress: Progress,
    /// The ids of the channels that this rank has ready.
    standbys: Vec<u64>,
    unheard: Vec<Rank>,
}

/// Freezes this rank at once. The rest has a thread, so that the heartbeats go on.
pub(super) fn begin(job: &Arc<Job>, round: u64, unheard: Vec<Rank>) {
    let (began, target) = (Instant::now(), Agreement::network(round));
    let frozen = job.routes.change(|table| {
        let progress = table.agreement.enter(round)?;
        let (mut stopped, mut standbys) = (Vec::new(), Vec::new());
        for route in table.routes.values_mut() {
            stopped.extend(route.links[route.nic.index()].take());
            standbys.extend(route.links.iter().flatten().map(|link| link.id));
            route.nic = target;
        }
        let moved = if target == Nic::Backup { job.launch.world_size() } else { 0 };
        table.on_backup = (0..moved).map(Rank::new).collect();
        job.store.prefer(target);
        Some((stopped, Report { progress, standbys, unheard }))
    });
    let Some((stopped, report)) = frozen else { return };
    let shared = Arc::clone(job);
    let started = spawn("recovery", move || {
        stopped.into_iter().for_each(|link| link.channel.abort());
        match settle(&shared, round, &report) {
            Ok(Some(suspects)) => {
                announce(&shared, &FailoverEvent { to: target, suspects, pause: began.elapsed() });
            }
            Err(error) if !is_over(&shared, round) => {
                shared.routes.end(&error.during(format!("failing over to the {target} link")));
            }
            Ok(None) | Err(_) => {}
        }
    });
    started.map(drop).unwrap_or_else(|error| job.routes.end(&error));
}

pub(super) fn is_over(job: &Job, round: u64) -> bool {
    let table = job.routes.table();
    table.agreement.round() != round || table.end.is_some()
}

/// Returns the suspects, or nothing if a later round has taken over.
fn settle(job: &Arc<Job>, round: u64, own: &Report) -> Result<Option<Vec<Rank>>> {
    let garbled = |error: serde_json::Error| Error::new(ErrorKind::Rendezvous, error.to_string());
    let (topic, note) =
        (format!("fail-over/{round}"), serde_json::to_string(own).map_err(garbled)?);
    // Longer than the silence limit, whose error says more.
    let wait = Wait { limit: super::silence_limit(job) * 2, is_moot: &|| is_over(job, round) };
    let minutes =
        job.store.meet(Proposal { note: Some(note), ..Proposal::new(&topic, &job.world) }, wait)?;
    let parse =
        |(rank, note): &(Rank, String)| Ok((*rank, serde_json::from_str(note).map_err(garbled)?));
    let reports: Vec<(Rank, Report)> = minutes.notes.iter().map(parse).collect::<Result<_>>()?;
    let mut holders: HashMap<u64, usize> = HashMap::new();
    for id in reports.iter().flat_map(|(_, report)| &report.standbys) {
        *holders.entry(*id).or_default() += 1;
    }

    let settled = job.routes.change(|table| {
        table.agreement.settle(round, reports.iter().map(|(_, r)| &r.progress)).then(|| {
            let (mut rosters, mut useless) = (Vec::new(), Vec::new());
            for route in table.routes.values_mut() {
                let is_partial =
                    |link: &mut Link| holders.get(&link.id) != Some(&route.roster.ranks.len());
                useless.extend(route.links.iter_mut().filter_map(|link| link.take_if(is_partial)));
                rosters.push(Arc::clone(&route.roster));
            }
            (rosters, useless)
        })
    });
    let Some((rosters, _useless)) = settled else { return Ok(None) };
    rosters.iter().try_for_each(|roster| builder::connect_missing(job, roster, round))?;
    let dead = reports.iter().flat_map(|(rank, r)| r.unheard.iter().map(|peer| (*rank, *peer)));
    Ok(Some(suspects(dead)))
}

fn announce(job: &Job, event: &FailoverEvent) {
    let FailoverEvent { to, suspects, pause } = event;
    let suspects = name_ranks(suspects.iter().copied());
    tracing::warn!(%to, suspects, ?pause, "a link died, and the job has moved to the other network");
    if let Some(callback) = job.config.failover.as_ref().and_then(|f| f.on_switch.as_ref()) {
        callback(event);
    }
}
