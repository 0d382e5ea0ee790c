//! Timelines from HCCL's plog and console errors.

mod groups;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use self::groups::{DEFAULT_GROUP, Groups, Member, Process, host_folder};
use super::roster::{self, Roster, Said};
use crate::Rank;
use crate::model::{Family, GroupView, Peer, Signature, State};
use crate::read::log::event::{HcclTimeout, What};

/// All lines of one time-out, and the one to cite.
struct Waiter<'a> {
    said: Said<'a>,
    timeout: HcclTimeout,
}

/// A line tells its process, or else perhaps the rank in its prefix.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Speaker<'a> {
    Prefix(Option<Rank>),
    Process(Process<'a>),
}

/// The global rank at each place of a group.
type Places = BTreeMap<u32, Rank>;

struct Assembly<'a> {
    groups: Groups<'a>,
    ranks: BTreeMap<Process<'a>, Rank>,
    waiters: BTreeMap<Rank, Waiter<'a>>,
}

pub(super) fn add(roster: &mut Roster<'_>) {
    let groups = Groups::from_init_lines(roster);
    roster.testimony.other_attempts += usize::from(!groups.superseded.is_empty());
    let mut assembly = Assembly { groups, ranks: stated_ranks(roster), waiters: BTreeMap::new() };
    roster.heard.extend(assembly.ranks.values());
    let timeouts = assembly.timeouts(roster);
    assembly.groups.find_job(roster, &mut assembly.ranks);
    assembly.place(roster, timeouts);
    assembly.add_failures(roster);
    assembly.add_bystanders(roster);
    assembly.add_waits(roster);
}

/// The processes whose global rank a line gives.
fn stated_ranks<'a>(roster: &Roster<'a>) -> BTreeMap<Process<'a>, Rank> {
    let stated = |said: Said<'a>| match &said.event.what {
        &What::Process { pid, rank } => Some((Process::of(said, pid), rank)),
        What::HcclTimeout(part) => Some((Process::of(said, part.pid?), said.rank?)),
        _ => None,
    };
    roster.events().filter_map(stated).collect()
}

impl<'a> Assembly<'a> {
    /// Also learns the sizes of the groups that they name.
    fn timeouts(&mut self, roster: &Roster<'a>) -> BTreeMap<Speaker<'a>, Waiter<'a>> {
        let mut timeouts = BTreeMap::new();
        for said in roster.events() {
            let What::HcclTimeout(part) = &said.event.what else { continue };
            let speaker = match part.pid.map(|pid| Process::of(said, pid)) {
                Some(process) if self.groups.superseded.contains(&process) => continue,
                Some(process) => Speaker::Process(process),
                None => Speaker::Prefix(said.rank),
            };
            timeouts.entry(speaker).or_insert_with(|| Waiter::new(said)).merge(said, part);
        }
        for Waiter { timeout, .. } in timeouts.values_mut() {
            if timeout.group.is_none() {
                timeout.group =
                    timeout.tag.as_deref().and_then(|tag| self.groups.named_in_tag(tag));
            }
            self.groups.sizes.extend(timeout.group.clone().zip(timeout.size));
        }
        timeouts
    }

    /// Ties each time-out to a global rank.
    fn place(&mut self, roster: &mut Roster<'_>, timeouts: BTreeMap<Speaker<'a>, Waiter<'a>>) {
        for (speaker, Waiter { said, timeout }) in timeouts {
            let stated = match speaker {
                Speaker::Prefix(rank) => rank,
                Speaker::Process(process) => self.ranks.get(&process).copied(),
            };
            let in_world = timeout.group.as_ref().is_some_and(|group| self.groups.is_world(group));
            match stated.or(timeout.local.filter(|_| in_world).map(Rank::new)) {
                Some(rank) => self
                    .waiters
                    .entry(rank)
                    .or_insert_with(|| Waiter::new(said))
                    .merge(said, &timeout),
                None => {
                    roster.unplaced(said.statement("nothing ties this process to a global rank"))
                }
            }
        }
    }

    /// The errors of a rank that timed out follow from its waiting; those of others are their own.
    fn add_failures(&self, roster: &mut Roster<'a>) {
        roster.failures.retain(|rank, _| !self.waiters.contains_key(rank));
        for said in roster.events() {
            if let What::HcclError { pid, text } = &said.event.what
                && let Some(&rank) = self.ranks.get(&Process::of(said, *pid))
                && !self.waiters.contains_key(&rank)
            {
                roster.failures.entry(rank).or_insert(said.statement(text));
            }
        }
    }

    /// A process whose debug log would be here, and has no error, never issued the operation.
    fn add_bystanders(&self, roster: &mut Roster<'_>) {
        let from_plogs = self.waiters.values().filter(|waiter| waiter.timeout.index.is_some());
        let hosts: BTreeSet<&Path> = from_plogs.map(|waiter| host_folder(waiter.said)).collect();
        let set_up = GroupView { name: "(set-up)".to_owned(), ..GroupView::default() };
        for Member { process, said } in self.groups.members.values() {
            let Some(&rank) = self.ranks.get(process) else { continue };
            roster.heard.insert(rank);
            if hosts.contains(process.host) {
                roster.view(rank, &set_up, said.log, said.event.line);
            }
        }
    }

    fn places(&self) -> BTreeMap<&str, Places> {
        let mut places: BTreeMap<&str, Places> = BTreeMap::new();
        for (&(group, local), member) in &self.groups.members {
            if let Some(&rank) = self.ranks.get(&member.process) {
                places.entry(group).or_default().insert(local, rank);
            }
        }
        for (&rank, Waiter { timeout, .. }) in &self.waiters {
            if let (Some(group), Some(local)) = (&timeout.group, timeout.local) {
                places.entry(group).or_default().entry(local).or_insert(rank);
            }
        }
        places
    }

    fn add_waits(&self, roster: &mut Roster<'_>) {
        let mut places = self.places();
        // A console gives no index, so it takes that of a plog in the same group.
        let indices: BTreeMap<&Option<String>, u32> = (self.waiters.values())
            .filter_map(|waiter| Some((&waiter.timeout.group, waiter.timeout.index?)))
            .collect();
        let mut views: BTreeMap<&Option<String>, GroupView> = BTreeMap::new();
        for (&rank, Waiter { said, timeout }) in &self.waiters {
            let name = timeout.group.as_deref().unwrap_or(DEFAULT_GROUP);
            let known = places.entry(name).or_default();
            let view = views.entry(&timeout.group).or_insert_with(|| {
                if timeout.group.is_none() || self.groups.is_world(name) {
                    roster::world(name.to_owned())
                } else {
                    roster::group(name.to_owned(), self.groups.sizes.get(name).copied(), known)
                }
            });
            let remote = timeout.remote.and_then(|local| {
                if view.is_world { Some(Rank::new(local)) } else { known.get(&local).copied() }
            });
            roster.testimony.awaited.extend(remote);
            let seq = timeout.index.or(indices.get(&timeout.group).copied()).unwrap_or(1);
            roster.push(rank, view, *said, seq, signature(timeout, remote), State::Unfinished);
        }
    }
}

impl<'a> Waiter<'a> {
    fn new(said: Said<'a>) -> Self {
        Self { said, timeout: HcclTimeout::default() }
    }

    /// The first value of each field counts, and a plog is cited before a console, as it says more.
    fn merge(&mut self, said: Said<'a>, part: &HcclTimeout) {
        let (old, new) = (std::mem::take(&mut self.timeout), part.clone());
        if old.index.is_none() && new.index.is_some() {
            self.said = said;
        }
        self.timeout = HcclTimeout {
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
}

fn signature(timeout: &HcclTimeout, remote: Option<Rank>) -> Signature {
    let name = timeout.tag.as_deref().and_then(|tag| tag.split('_').next()).unwrap_or_default();
    let mut signature = Signature::named(name);
    if name.contains("SendRecv") {
        signature.family = Family::Unpaired;
    }
    signature.peer = remote.filter(|_| !signature.family.is_collective()).map(Peer::Global);
    let tensors = signature.tensors_mut();
    tensors.shapes.extend(timeout.count.map(|count| vec![count]));
    tensors.dtype.clone_from(&timeout.dtype);
    signature
}
