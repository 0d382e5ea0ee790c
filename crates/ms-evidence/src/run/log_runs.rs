//! Logs often hold several runs of a job, in one file or many. The last that went wrong is kept.
//!
//! Files are of different runs if different processes hold one place in them, if the scheduler or
//! the launcher numbers them differently, or if days lie between them. Files that were written at
//! the same time share their fate.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::path::Path;
use std::time::SystemTime;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};

use super::attempts;
use super::model::{Run, SetAside, duration_phrase};
use crate::Time;
use crate::log::{Event, Log, Stage, What};

/// Ranks of one run print their last lines within this many seconds of each other.
const SLACK: f64 = 30.0;

pub(super) fn keep_one(run: &mut Run) {
    let restarted: Vec<_> = run.logs.iter_mut().filter_map(keep_one_attempt).collect();
    if let Some(most) = restarted.iter().map(|it| it.others).max() {
        run.later_run_finished =
            restarted.iter().filter(|it| it.has_failed).all(|it| it.later_finished)
                && restarted.iter().any(|it| it.later_finished);
        let paths: Vec<_> = restarted.into_iter().map(|it| it.path).collect();
        let reason =
            if most == 1 { "another attempt".to_owned() } else { format!("{most} other attempts") };
        run.set_aside.push(SetAside::new(paths, reason));
        drop_stale_timeouts(&mut run.logs);
    }
    keep_previous_containers(run);
    keep_one_set_of_files(run);
}

/// `kubectl logs --previous` shows an earlier attempt, which the current containers may have made good.
fn keep_previous_containers(run: &mut Run) {
    let is_previous = |log: &Log| {
        let name = log.path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        name.split(['.', '-', '_']).any(|word| matches!(word, "previous" | "prev"))
            || log.path.parent().is_some_and(|folder| folder.ends_with("previous"))
    };
    let current = || run.logs.iter().filter(|log| !is_previous(log));
    if run.logs.iter().any(|log| is_previous(log) && went_wrong(&log.events))
        && current().any(|log| has_finished(&log.events))
        && !current().any(|log| went_wrong(&log.events))
    {
        let paths = current().map(|log| log.path.clone()).collect();
        run.set_aside.push(SetAside::new(paths, "a later attempt"));
        run.logs.retain(is_previous);
        run.later_run_finished = true;
    }
}

fn went_wrong(events: &[Event]) -> bool {
    events.iter().any(|event| event.what.is_trouble())
}

fn has_finished(events: &[Event]) -> bool {
    events.iter().any(|event| event.what == What::Finished) && !went_wrong(events)
}

struct Restarted {
    path: std::path::PathBuf,
    others: usize,
    has_failed: bool,
    later_finished: bool,
}

fn keep_one_attempt(log: &mut Log) -> Option<Restarted> {
    let attempts = Some(attempts::split(&log.events)).filter(|attempts| attempts.len() > 1)?;
    let last = attempts.last()?;
    let failed = attempts.iter().rfind(|&attempt| went_wrong(&log.events[attempt.clone()]));
    let chosen = failed.unwrap_or(last);
    let later_finished = chosen != last && has_finished(&log.events[last.clone()]);
    let line = |event: usize| log.events.get(event).map_or(u32::MAX, |event| event.line);
    let lines = chosen.start.checked_sub(1).map_or(0, line)..line(chosen.end);
    log.launches.retain(|launch| lines.contains(&launch.line));
    // The size may be stated once for all attempts; the last statement before the end holds.
    let size = (0..chosen.end).rfind(|&at| matches!(log.events[at].what, What::WorldSize(_)));
    let mut places = 0..;
    log.events.retain(|_| places.next().is_some_and(|at| chosen.contains(&at) || Some(at) == size));
    Some(Restarted {
        path: log.path.clone(),
        others: attempts.len() - 1,
        has_failed: failed.is_some(),
        later_finished,
    })
}

/// A rank that is silent in the last attempt may still have an earlier one's time-out in its file.
fn drop_stale_timeouts(logs: &mut [Log]) {
    let timeouts = logs.iter().flat_map(|log| &log.events).filter_map(|event| match &event.what {
        What::Timeout(timeout) if !timeout.is_repeat => Some((event.time?, timeout.limit_seconds)),
        _ => None,
    });
    let Some((latest, limit)) = timeouts.max_by(|a, b| a.0.order(&b.0)) else {
        return;
    };
    for event in logs.iter_mut().flat_map(|log| &mut log.events) {
        let is_undated_repeat =
            event.time.is_none() && matches!(&event.what, What::Timeout(it) if it.is_repeat);
        let is_old =
            event.time.is_some_and(|time| latest.seconds_since(time) > limit.max(1).into());
        if is_undated_repeat || (is_old && event.what.is_alarm()) {
            event.what = What::Alive;
        }
    }
}

/// One log, as far as it tells which run it is of.
struct File {
    log: usize,
    went_wrong: bool,
    /// In seconds from a common origin.
    span: Option<(f64, f64)>,
    /// What a run has one of, and which one this file has.
    claims: Vec<(u64, u64)>,
    /// The id of its first communicator, which only the files of one run share.
    communicator: Option<u64>,
    /// Orders files that have no times, or equal ones.
    order: (Option<u64>, Option<SystemTime>),
}

fn keep_one_set_of_files(run: &mut Run) {
    let origin = run.events().find_map(|(_, event)| event.time);
    // The kernel's log and a listing of jobs speak of many runs.
    let is_jobs = |log: &Log| {
        log.events
            .iter()
            .any(|it| !matches!(it.what, What::Host { .. } | What::Error | What::Scheduler { .. }))
    };
    let logs = run.logs.iter().enumerate().filter(|(_, log)| is_jobs(log));
    let mut sets = written_together(logs.map(|(nth, log)| File::of(nth, log, origin)).collect());
    let rank = |set: &Vec<File>| set.iter().map(File::preference).max();
    sets.sort_by_cached_key(|set| std::cmp::Reverse(rank(set)));
    let Some(anchor) = sets.first().and_then(|set| set.iter().max_by_key(|file| file.preference()))
    else {
        return;
    };
    let (anchor_end, anchor_age) = (anchor.span.map(|span| span.1), anchor.age());
    let anchor_span = span_of(&sets[0]);

    let mut held: HashMap<u64, u64> = HashMap::default();
    let mut others: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for mut set in sets {
        let gap = span_of(&set).zip(anchor_span).map_or(0.0, |(a, b)| (a.0 - b.1).max(b.0 - a.1));
        let conflicts = |file: &File, held: &HashMap<u64, u64>| {
            file.claims.iter().any(|(place, own)| held.get(place).is_some_and(|it| it != own))
        };
        let is_other = gap > Time::ZONES_APART || set.iter().any(|file| conflicts(file, &held));
        let set_end = span_of(&set).map(|span| span.1);
        set.sort_by_key(|file| std::cmp::Reverse(file.preference()));
        for file in set {
            if !is_other && !conflicts(&file, &held) {
                held.extend(file.claims);
                continue;
            }
            run.later_run_finished |=
                file.age() > anchor_age && has_finished(&run.logs[file.log].events);
            let reason = match set_end
                .zip(anchor_end)
                .map(|(own, anchor)| own - anchor)
                .filter(|gap| gap.abs() > SLACK)
            {
                Some(gap) => format!(
                    "logs that are {} {}",
                    duration_phrase(gap),
                    if gap < 0.0 { "older" } else { "newer" }
                ),
                None => "logs of another run".to_owned(),
            };
            others.entry(reason).or_default().push(file.log);
        }
    }
    let mut is_kept = vec![true; run.logs.len()];
    for (reason, logs) in others {
        logs.iter().for_each(|&log| is_kept[log] = false);
        run.set_aside.push(SetAside::new(
            logs.iter().map(|&log| run.logs[log].path.clone()).collect(),
            reason,
        ));
    }
    let mut is_kept = is_kept.into_iter();
    run.logs.retain(|_| is_kept.next().unwrap_or(true));
}

fn span_of(set: &[File]) -> Option<(f64, f64)> {
    set.iter().filter_map(|file| file.span).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))
}

/// Sets of files whose times overlap, or that have no times and share a communicator.
fn written_together(files: Vec<File>) -> Vec<Vec<File>> {
    let (mut timed, untimed): (Vec<File>, Vec<File>) =
        files.into_iter().partition(|file| file.span.is_some());
    timed.sort_by(|a, b| a.span.partial_cmp(&b.span).unwrap_or(std::cmp::Ordering::Equal));
    let (mut sets, mut end): (Vec<Vec<File>>, f64) = (Vec::new(), f64::NEG_INFINITY);
    for file in timed {
        let (first, last) = file.span.unwrap_or_default();
        match sets.last_mut().filter(|_| first <= end + SLACK) {
            Some(set) => set.push(file),
            None => sets.push(vec![file]),
        }
        end = end.max(last);
    }
    let mut by_communicator: HashMap<u64, usize> = HashMap::default();
    for file in untimed {
        let set = file
            .communicator
            .map_or(sets.len(), |id| *by_communicator.entry(id).or_insert(sets.len()));
        sets.resize_with(sets.len().max(set + 1), Vec::new);
        sets[set].push(file);
    }
    sets
}

impl File {
    fn of(nth: usize, log: &Log, origin: Option<Time>) -> Self {
        let own_events = log.events.iter().filter(|event| !matches!(event.what, What::Host { .. }));
        let times = own_events.filter_map(|event| Some(event.time?.seconds_since(origin?)));
        let attempt = number_in(&log.path, "attempt_");
        let job = log.events.iter().find_map(|event| match event.what {
            What::JobId(job) => Some(job),
            _ => None,
        });
        let job = job.or_else(|| number_in(&log.path, "slurm-"));
        // Processes that share a device may hold one place in two of their later communicators.
        let mut started = HashSet::default();
        let is_first = |event: &&Event| match &event.what {
            What::NcclInit(init) => {
                matches!(init.stage, Stage::Started | Stage::Complete)
                    && started.insert(init.process.clone())
            }
            _ => true,
        };
        let events = log.events.iter().filter(is_first);
        let mut claims: Vec<_> = events.filter_map(|event| claim(log, event)).collect();
        claims.extend(attempt.map(|attempt| (hash("attempt"), attempt)));
        claims.extend(job.map(|job| (hash("job"), job)));
        let communicator = log.events.iter().find_map(|event| match &event.what {
            What::NcclInit(init) => init.shared_id,
            _ => None,
        });
        Self {
            log: nth,
            went_wrong: went_wrong(&log.events),
            span: times.map(|time| (time, time)).reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))),
            claims,
            communicator,
            order: (attempt.or(job), log.modified),
        }
    }

    fn age(&self) -> impl Ord + use<> {
        (self.order.0, self.span.map(|span| span.1 as i64), self.order.1, self.log)
    }

    fn preference(&self) -> impl Ord + use<> {
        (self.went_wrong, self.age())
    }
}

/// A place that one process holds in a run, and that process.
fn claim(log: &Log, event: &Event) -> Option<(u64, u64)> {
    let speaker = &event.speaker;
    let (place, pid) = match &event.what {
        What::NcclInit(init) if init.split.is_none() => (
            hash((&init.process.host, init.bus, init.device, init.local, init.size)),
            init.process.pid,
        ),
        What::HcclInit { pid, group, local, size } => {
            (hash((log.host_folder(), group, local, size)), *pid)
        }
        What::Exit(_) | What::Identity(_) => (hash(speaker.rank?), speaker.pid?),
        // A rank times out only once, at one moment.
        What::Timeout(timeout) if !timeout.is_repeat => {
            return Some((hash((speaker.rank?, "waits")), hash((event.time?, &event.text))))
                .filter(|_| is_first_timeout(log, event));
        }
        _ => return None,
    };
    Some((place, pid.into()))
}

/// In a file of few events, whether no earlier one is a time-out of the same rank.
fn is_first_timeout(log: &Log, event: &Event) -> bool {
    const NEARBY: usize = 64;
    let earlier = &log.events[..log.events.partition_point(|it| it.line < event.line)];
    let is_own =
        |it: &Event| it.speaker.rank == event.speaker.rank && matches!(it.what, What::Timeout(_));
    earlier.len() < NEARBY && !earlier.iter().any(is_own)
}

fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// The number after `prefix` at the start of a name in the path.
fn number_in(path: &Path, prefix: &str) -> Option<u64> {
    let digits = path.iter().rev().find_map(|part| part.to_str()?.strip_prefix(prefix))?;
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
