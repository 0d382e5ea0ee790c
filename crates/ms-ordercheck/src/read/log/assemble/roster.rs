//! The timelines under construction, and what is known of the job so far.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use foldhash::HashMap;

use crate::Rank;
use crate::model::{
    GroupView, LogLine, MAX_RANKS, Members, Op, Signature, SignatureId, SiteId, State, Statement,
    Tables, Testimony, Timeline,
};
use crate::read::log::event::{Event, Log};

pub(super) struct Roster<'a> {
    pub(super) logs: &'a [Log],
    pub(super) tables: &'a Tables,
    pub(super) testimony: Testimony,
    pub(super) timelines: BTreeMap<Rank, Timeline>,
    pub(super) heard: BTreeSet<Rank>,
    pub(super) failures: BTreeMap<Rank, Statement>,
    /// Ranks whose every launch is counted, so that a watchdog's silence about them adds nothing.
    pub(super) counted: BTreeSet<Rank>,
    /// Per log, the rank that the file's name gives.
    owners: Vec<Option<Rank>>,
    views: HashMap<(Rank, String), u32>,
}

/// An event with its file, and its speaker's global rank if the prefix or the file's name gives it.
#[derive(Clone, Copy)]
pub(super) struct Said<'a> {
    pub(super) log: &'a Log,
    pub(super) event: &'a Event,
    pub(super) rank: Option<Rank>,
}

impl Said<'_> {
    pub(super) fn statement(&self, text: impl Into<String>) -> Statement {
        self.log.statement(self.event.line, text)
    }
}

impl<'a> Roster<'a> {
    pub(super) fn new(logs: &'a [Log], tables: &'a Tables) -> Self {
        let owner = |log: &Log| {
            // A launcher may name a host's file after its first rank or its node rank.
            owner_by_name(&log.path).filter(|&rank| {
                log.events.iter().all(|event| event.rank.is_none_or(|own| own == rank))
            })
        };
        let owners: Vec<Option<Rank>> = logs.iter().map(owner).collect();
        let prefixes = logs.iter().flat_map(|log| &log.events).filter_map(|event| event.rank);
        let heard = prefixes.chain(owners.iter().flatten().copied()).collect();
        let (testimony, timelines, failures, counted, views) = Default::default();
        Self { logs, tables, testimony, timelines, heard, failures, counted, owners, views }
    }

    pub(super) fn events(&self) -> impl Iterator<Item = Said<'a>> + use<'a> {
        let files = self.logs.iter().zip(self.owners.clone());
        files.flat_map(|(log, owner)| {
            log.events.iter().map(move |event| Said { log, event, rank: event.rank.or(owner) })
        })
    }

    pub(super) fn owner(&self, log: usize) -> Option<Rank> {
        self.owners[log]
    }

    /// The job has at least this many ranks, and `size` is a group's, so it may be the job's.
    pub(super) fn note_size(&mut self, size: u32) {
        self.testimony.world_size = self.testimony.world_size.max(Some(size.min(MAX_RANKS)));
    }

    /// The least size that the job can have.
    pub(super) fn least_size(&self) -> u32 {
        self.heard
            .last()
            .map_or(0, |last| last.get() + 1)
            .max(self.testimony.world_size.unwrap_or(0))
    }

    /// Notes a line whose rank or group cannot be told; the first is cited.
    pub(super) fn unplaced(&mut self, statement: Statement) {
        self.testimony.unplaced.get_or_insert(statement);
    }

    pub(super) fn timeline(&mut self, rank: Rank, path: &Path) -> &mut Timeline {
        self.heard.insert(rank);
        let new = || Timeline { lacks_history: true, ..Timeline::new(rank, Some(path.to_owned())) };
        self.timelines.entry(rank).or_insert_with(new)
    }

    /// The rank's index for the group that `view` names; `view` is added if it is new.
    pub(super) fn view(&mut self, rank: Rank, view: &GroupView, log: &Log, line: u32) -> u32 {
        let path = &log.path;
        let next = self.timeline(rank, path).groups.len() as u32;
        let index = *self.views.entry((rank, view.name.clone())).or_insert(next);
        if index == next {
            let log = Some(LogLine { path: path.to_owned(), line });
            self.timeline(rank, path).groups.push(GroupView { log, ..view.clone() });
        }
        index
    }

    /// Adds an operation; `seq` counts only for a collective, and only if it is above the last.
    pub(super) fn push(
        &mut self,
        rank: Rank,
        view: &GroupView,
        said: Said<'_>,
        seq: u32,
        signature: Signature,
        state: State,
    ) {
        let group = self.view(rank, view, said.log, said.event.line);
        let seq = if signature.family.is_collective() { seq.max(1) } else { 0 };
        let signature = self.tables.signature(signature);
        append(self.timeline(rank, &said.log.path), group, seq, signature, said.event.line, state);
    }

    pub(super) fn finish(mut self) -> (Vec<Timeline>, Testimony) {
        self.testimony.heard = self.heard.into_iter().collect();
        self.testimony.failures = self.failures.into_iter().collect();
        self.testimony.awaited.sort_unstable();
        (self.timelines.into_values().collect(), self.testimony)
    }
}

pub(super) fn append(
    timeline: &mut Timeline,
    group: u32,
    seq: u32,
    signature: SignatureId,
    position: u32,
    state: State,
) {
    let view = &mut timeline.groups[group as usize];
    if seq == 0 || seq > view.issued {
        view.issued = view.issued.max(seq);
        timeline.ops.push(Op {
            group,
            seq,
            signature,
            site: SiteId::NONE,
            position,
            state,
            joins_previous: false,
        });
    }
}

/// The group of all ranks, whose size may not be known.
pub(super) fn world(name: String) -> GroupView {
    GroupView { name, is_world: true, ..GroupView::default() }
}

/// A group of which some places are known. Its members are listed only if all are.
pub(super) fn group(name: String, size: Option<u32>, places: &BTreeMap<u32, Rank>) -> GroupView {
    let distinct: BTreeSet<Rank> = places.values().copied().collect();
    let least = places.last_key_value().map_or(0, |(last, _)| last + 1);
    let is_whole = size == Some(least) && distinct.len() == least as usize;
    GroupView {
        name,
        members: is_whole.then(|| places.values().copied().collect::<Members>()),
        // Nobody waits in a group of one.
        has_unseen_member: !is_whole
            && distinct.len() < size.unwrap_or(0).max(least).max(2) as usize,
        ..GroupView::default()
    }
}

/// `rank_3.log`, `rank3/stderr` or msrun's `worker_3.log`, but no `local_rank` or `node_rank`.
fn owner_by_name(path: &Path) -> Option<Rank> {
    path.iter().rev().take(2).find_map(|part| {
        let name = part.to_string_lossy().to_lowercase();
        let (start, rest) =
            name.rsplit_once("rank").or_else(|| Some(("", name.strip_prefix("worker_")?)))?;
        let start = start.trim_end_matches(['_', '-']);
        let digits =
            rest.trim_start_matches(['_', '-']).split(|c: char| !c.is_ascii_digit()).next()?;
        let number = digits.parse().ok().filter(|&number| number < MAX_RANKS)?;
        (!start.ends_with("local") && !start.ends_with("node")).then_some(Rank::new(number))
    })
}
