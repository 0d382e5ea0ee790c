//! HCCL's groups, and the process that holds each place in them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::Rank;
use crate::read::log::assemble::roster::{Roster, Said};
use crate::read::log::event::What;

/// torch_npu's name for the group of all ranks.
pub(super) const DEFAULT_GROUP: &str = "group_name_0";
const NUMBERED_PREFIX: &str = "group_name_";

/// Processes on different hosts can have the same id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Process<'a> {
    pub(super) host: &'a Path,
    pid: u32,
}

impl<'a> Process<'a> {
    pub(super) fn of(said: Said<'a>, pid: u32) -> Self {
        Self { host: host_folder(said), pid }
    }
}

/// `run/plog` and `debug/plog` lie in the host's folder, as its console log does.
pub(super) fn host_folder(said: Said<'_>) -> &Path {
    let is_inner =
        |folder: &Path| ["plog", "run", "debug"].iter().any(|inner| folder.ends_with(inner));
    said.log.path.ancestors().skip(1).find(|folder| !is_inner(folder)).unwrap_or(Path::new(""))
}

/// A process, and the line at which it joined a group.
pub(super) struct Member<'a> {
    pub(super) process: Process<'a>,
    pub(super) said: Said<'a>,
}

#[derive(Default)]
pub(super) struct Groups<'a> {
    pub(super) sizes: BTreeMap<String, u32>,
    /// By group and place in it.
    pub(super) members: BTreeMap<(&'a str, u32), Member<'a>>,
    /// Processes of earlier runs: later ones took all their places.
    pub(super) superseded: BTreeSet<Process<'a>>,
    /// The size of the groups that span the job.
    job_size: Option<u32>,
}

impl<'a> Groups<'a> {
    pub(super) fn from_init_lines(roster: &Roster<'a>) -> Self {
        let mut inits: Vec<Said<'_>> = roster
            .events()
            .filter(|said| matches!(said.event.what, What::HcclInit { .. }))
            .collect();
        // A plog's name ends in the time at which its process started.
        inits.sort_by_cached_key(|said| {
            said.log.path.to_string_lossy().rsplit_once('_').map(|(_, time)| time.to_owned())
        });
        let mut groups = Self::default();
        for said in inits {
            let What::HcclInit { pid, ref group, local, size } = said.event.what else { continue };
            let process = Process::of(said, pid);
            groups.sizes.insert(group.clone(), size);
            groups.members.insert((group, local), Member { process, said });
            groups.superseded.insert(process);
        }
        for member in groups.members.values() {
            groups.superseded.remove(&member.process);
        }
        groups
    }

    /// The largest group is the job, unless a rank is known that it has no place for, or it has a
    /// twin. Its places are then global ranks, and are added to `ranks`.
    pub(super) fn find_job(
        &mut self,
        roster: &mut Roster<'_>,
        ranks: &mut BTreeMap<Process<'a>, Rank>,
    ) {
        let largest = self.sizes.values().copied().max();
        let Some(size) = largest.filter(|&size| size >= roster.least_size()) else { return };
        let mut holders: BTreeMap<u32, Process<'a>> = BTreeMap::new();
        for (&(group, local), member) in &self.members {
            let is_largest = self.sizes.get(group) == Some(&size);
            if is_largest && *holders.entry(local).or_insert(member.process) != member.process {
                return;
            }
        }
        self.job_size = Some(size);
        roster.note_size(size);
        for (local, process) in holders {
            ranks.entry(process).or_insert(Rank::new(local));
        }
    }

    pub(super) fn is_world(&self, group: &str) -> bool {
        match self.sizes.get(group) {
            Some(&size) => Some(size) == self.job_size,
            None => group == DEFAULT_GROUP,
        }
    }

    /// A tag is `<operation>_<group>`, perhaps with an algorithm's name after it.
    pub(super) fn named_in_tag(&self, tag: &str) -> Option<String> {
        let (_, rest) = tag.split_once('_')?;
        let numbered = rest
            .strip_prefix(NUMBERED_PREFIX)
            .map(|id| NUMBERED_PREFIX.len() + id.bytes().take_while(u8::is_ascii_digit).count());
        let known = || {
            self.sizes.keys().filter(|name| rest.starts_with(name.as_str())).map(String::len).max()
        };
        Some(rest[..numbered.or_else(known).unwrap_or(rest.len())].to_owned())
    }
}
