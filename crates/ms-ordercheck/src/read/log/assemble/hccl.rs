//! Timelines from HCCL's plog and console errors.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::roster::{self, Roster, Said};
use crate::Rank;
use crate::model::{Family, GroupView, Peer, Signature, State};
use crate::read::log::event::{HcclTimeout, What};

/// A host's folder and a process id.
type Process<'a> = (&'a Path, u32);

#[derive(Default)]
struct Groups<'a> {
    sizes: BTreeMap<String, u32>,
    /// A later init of the same place is a later run.
    places: BTreeMap<(String, u32), (Process<'a>, Said<'a>)>,
}

/// `run/plog` and `debug/plog` lie in the host's folder, as its console log does.
fn process<'a>(said: Said<'a>, pid: u32) -> Process<'a> {
    let is_inner = |folder: &&Path| {
        folder
            .file_name()
            .is_some_and(|name| ["plog", "run", "debug"].iter().any(|inner| name == *inner))
    };
    (
        said.log.path.ancestors().skip(1).find(|folder| !is_inner(folder)).unwrap_or(Path::new("")),
        pid,
    )
}

pub(super) fn add(roster: &mut Roster<'_>) {
    let mut groups = Groups::default();
    let mut ranks: BTreeMap<Process<'_>, Rank> = BTreeMap::new();
    let mut inits: Vec<Said<'_>> =
        roster.events().filter(|said| matches!(said.event.what, What::HcclInit { .. })).collect();
    // A plog's name ends in the time at which its process started.
    inits.sort_by_key(|said| {
        said.log.path.to_string_lossy().rsplit_once('_').map(|(_, time)| time.to_owned())
    });
    for &said in &inits {
        if let What::HcclInit { pid, group, local, size } = &said.event.what {
            groups.sizes.insert(group.clone(), *size);
            groups.places.insert((group.clone(), *local), (process(said, *pid), said));
        }
    }
    let current: BTreeSet<Process<'_>> = groups.places.values().map(|place| place.0).collect();
    let mut superseded = BTreeSet::new();
    let mut timeouts: BTreeMap<(Option<Process<'_>>, Option<Rank>), (Said<'_>, HcclTimeout)> =
        BTreeMap::new();
    for said in roster.events() {
        match &said.event.what {
            &What::Process { pid, rank } => _ = ranks.insert(process(said, pid), rank),
            &What::HcclInit { pid, .. } if !current.contains(&process(said, pid)) => {
                _ = superseded.insert(process(said, pid))
            }
            What::HcclTimeout(part) => {
                let process = part.pid.map(|pid| process(said, pid));
                ranks.extend(process.zip(said.rank));
                let key = (process, said.rank.filter(|_| process.is_none()));
                merge(timeouts.entry(key).or_insert((said, HcclTimeout::default())), said, part);
            }
            _ => {}
        }
    }
    timeouts.retain(|key, _| key.0.is_none_or(|process| !superseded.contains(&process)));
    roster.testimony.other_attempts += usize::from(!superseded.is_empty());
    for (_, timeout) in timeouts.values_mut() {
        timeout.group =
            timeout.group.take().or_else(|| group_in_tag(timeout.tag.as_deref()?, &groups));
        groups.sizes.extend(timeout.group.clone().zip(timeout.size));
    }

    // The largest group is the job, unless a rank is known that it has no place for, or it has a twin.
    roster.heard.extend(ranks.values());
    let largest = groups.sizes.values().copied().max().filter(|&size| size >= roster.least_size());
    let mut spanning: BTreeMap<u32, BTreeSet<Process<'_>>> = BTreeMap::new();
    let is_largest =
        |group: &String| largest.is_some() && groups.sizes.get(group).copied() == largest;
    for ((_, local), (process, _)) in
        groups.places.iter().filter(|((group, _), _)| is_largest(group))
    {
        spanning.entry(*local).or_default().insert(*process);
    }
    let is_job = spanning.values().all(|processes| processes.len() == 1);
    if let Some(size) = largest.filter(|_| is_job) {
        roster.note_size(size);
        for (local, process) in
            spanning.iter().filter_map(|(local, processes)| Some((*local, *processes.first()?)))
        {
            ranks.entry(process).or_insert(Rank::new(local));
        }
    }
    let is_world = |group: &String| {
        is_job && is_largest(group) || group == "group_name_0" && !groups.sizes.contains_key(group)
    };

    let mut waiters: BTreeMap<Rank, (Said<'_>, HcclTimeout)> = BTreeMap::new();
    for ((process, prefix), (said, timeout)) in timeouts {
        let in_world =
            timeout.local.filter(|_| timeout.group.as_ref().is_some_and(is_world)).map(Rank::new);
        match process.and_then(|process| ranks.get(&process).copied()).or(prefix).or(in_world) {
            Some(rank) => {
                merge(waiters.entry(rank).or_insert((said, HcclTimeout::default())), said, &timeout)
            }
            None => roster.unplaced(said.statement("nothing ties this process to a global rank")),
        }
    }
    roster.failures.retain(|rank, _| !waiters.contains_key(rank));
    for said in roster.events() {
        if let What::HcclError { pid, text } = &said.event.what
            && let Some(&rank) =
                ranks.get(&process(said, *pid)).filter(|rank| !waiters.contains_key(rank))
        {
            roster.failures.entry(rank).or_insert(said.statement(text));
        }
    }

    let mut places: BTreeMap<&String, BTreeMap<u32, Rank>> = BTreeMap::new();
    for ((group, local), (process, said)) in &groups.places {
        let Some(&rank) = ranks.get(process) else { continue };
        places.entry(group).or_default().insert(*local, rank);
        roster.heard.insert(rank);
        // A process whose debug log would be here, and has no error, never issued the operation.
        if waiters.values().any(|(waiter, timeout)| {
            timeout.index.is_some() && self::process(*waiter, 0).0 == process.0
        }) {
            roster.view(
                rank,
                &GroupView { name: "(set-up)".to_owned(), ..GroupView::default() },
                said.log,
                said.event.line,
            );
        }
    }
    for (&rank, (_, timeout)) in &waiters {
        if let (Some(group), Some(local)) = (&timeout.group, timeout.local) {
            places.entry(group).or_default().entry(local).or_insert(rank);
        }
    }
    let indices: BTreeMap<_, u32> = waiters
        .values()
        .filter_map(|(_, timeout)| Some((&timeout.group, timeout.index?)))
        .collect();
    for (&rank, (said, timeout)) in &waiters {
        let (none, world) = (BTreeMap::new(), "group_name_0".to_owned());
        let name = timeout.group.as_ref().unwrap_or(&world);
        let known = places.get(name).unwrap_or(&none);
        let view = match is_world(name) || timeout.group.is_none() {
            true => GroupView { name: name.clone(), is_world: true, ..GroupView::default() },
            false => roster::group(name.clone(), groups.sizes.get(name).copied(), known),
        };
        let remote = timeout.remote.and_then(|local| {
            if view.is_world { Some(Rank::new(local)) } else { known.get(&local).copied() }
        });
        roster.testimony.awaited.extend(remote);
        let seq = timeout.index.or(indices.get(&timeout.group).copied()).unwrap_or(1);
        roster.push(rank, &view, *said, seq, signature(timeout, remote), State::Unfinished);
    }
}

/// The first value of each field counts, and a plog is cited before a console, as it says more.
fn merge<'a>(known: &mut (Said<'a>, HcclTimeout), said: Said<'a>, part: &HcclTimeout) {
    let (old, new) = (known.1.clone(), part.clone());
    if old.index.is_none() && new.index.is_some() {
        known.0 = said;
    }
    known.1 = HcclTimeout {
        pid: old.pid.or(new.pid),
        tag: old.tag.or(new.tag),
        group: old.group.or(new.group),
        local: old.local.or(new.local),
        size: old.size.or(new.size),
        remote: old.remote.or(new.remote),
        index: old.index.or(new.index),
        count: old.count.or(new.count),
        dtype: old.dtype.or(new.dtype),
    };
}

/// A tag is `<operation>_<group>`, perhaps with an algorithm's name after it.
fn group_in_tag(tag: &str, groups: &Groups<'_>) -> Option<String> {
    let (_, rest) = tag.split_once('_')?;
    let numbered = rest
        .strip_prefix("group_name_")
        .map(|id| "group_name_".len() + id.bytes().take_while(u8::is_ascii_digit).count());
    let known =
        groups.sizes.keys().filter(|name| rest.starts_with(name.as_str())).map(String::len).max();
    Some(rest[..numbered.or(known).unwrap_or(rest.len())].to_owned())
}

fn signature(timeout: &HcclTimeout, remote: Option<Rank>) -> Signature {
    let name = timeout.tag.as_deref().and_then(|tag| tag.split('_').next()).unwrap_or_default();
    let mut signature = Signature::named(name);
    if name.contains("SendRecv") {
        signature.family = Family::Unpaired;
    }
    signature.peer = remote.filter(|_| !signature.family.is_collective()).map(Peer::Global);
    let tensors = if signature.family == Family::Receive {
        &mut signature.output
    } else {
        &mut signature.input
    };
    tensors.shapes.extend(timeout.count.map(|count| vec![count]));
    tensors.dtype.clone_from(&timeout.dtype);
    signature
}
