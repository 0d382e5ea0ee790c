//! Workers that ended by themselves before any rank timed out.

use std::collections::BTreeMap;

use foldhash::HashMap;
use ms_evidence::log::{Exit, Launcher, Log, Status, What};
use ms_evidence::{Rank, Run, Time};

use super::builder::quote;
use crate::index::log_facts::Quote;

/// By how many seconds two hosts' clocks may differ.
const CLOCKS_APART: f64 = 10.0;

/// Where a launcher does not say which of its workers ended, each of them is listed.
pub(super) fn of(run: &Run) -> BTreeMap<Rank, Quote> {
    let alarms = run.logs.iter().filter_map(time_of_first_alarm);
    let first_alarm = alarms.min_by(Time::order);
    let (mut of_ranks, mut of_hosts) = (BTreeMap::new(), HashMap::default());
    for log in &run.logs {
        let alarm_line = log.events.iter().find(|it| it.what.is_alarm()).map(|it| it.line);
        for event in &log.events {
            let What::Exit(exit @ Exit { was_stopped: false, .. }) = event.what else { continue };
            let is_early = match event.time.zip(first_alarm) {
                Some((own, alarm)) => alarm.seconds_since(own) > CLOCKS_APART,
                None => matches!(exit.status, Status::Code(_)) && Some(event.line) < alarm_line,
            };
            if !is_early {
                continue;
            }
            match (event.speaker.rank, &event.speaker.host) {
                (Some(rank), _) => {
                    let text = format!("rank {rank} ended with {}", exit.status);
                    of_ranks.insert(rank, quote(log, event.line, text));
                }
                (None, Some(host)) if exit.launcher == Launcher::DeepSpeed => {
                    let text = format!("a rank on {host} ended with {}", exit.status);
                    of_hosts.insert(host, quote(log, event.line, text));
                }
                _ => {}
            }
        }
    }
    let hosts =
        run.processes.ranks.iter().filter_map(|(&rank, it)| Some((rank, it.host.as_ref()?)));
    of_ranks.extend(hosts.filter_map(|(rank, host)| Some((rank, of_hosts.get(host)?.clone()))));
    of_ranks
}

/// Older watchdogs print no time, but the launcher's next line follows within moments.
fn time_of_first_alarm(log: &Log) -> Option<Time> {
    log.events.iter().skip_while(|it| !it.what.is_alarm()).find_map(|it| it.time)
}
