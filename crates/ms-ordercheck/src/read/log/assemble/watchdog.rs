//! Timelines from the watchdog's time-outs and counters.

use std::collections::{BTreeMap, BTreeSet};

use super::roster::{self, Roster, Said};
use crate::Rank;
use crate::model::{Family, GroupView, Peer, Signature, State};
use crate::read::log::event::{GroupTag, Timeout, What};

/// The host runs only so far ahead of the device.
const MAX_QUEUED: u32 = 256;

/// What one rank said about one group.
struct Account<'a> {
    rank: Rank,
    local: Option<u32>,
    said: Said<'a>,
    timeout: Option<&'a Timeout>,
    /// Enqueued and completed.
    counters: Option<(u32, u32)>,
}

impl Account<'_> {
    /// A counter holds the number of the last operation, and sends and receives have numbers of
    /// their own. That shows where the counters do not surround the one that timed out.
    fn counts_p2p(&self) -> bool {
        let seq = self.timeout.and_then(|timeout| timeout.seq);
        seq.zip(self.counters)
            .is_some_and(|(seq, (enqueued, completed))| completed >= seq || enqueued < seq)
    }
}

pub(super) fn add(roster: &mut Roster<'_>, beside_dumps: bool) {
    let mut entries = Vec::new();
    for (tag, accounts) in accounts(roster) {
        let locals: BTreeSet<_> = accounts.iter().map(|account| account.local).collect();
        // Older releases print a number that parallel groups share.
        let is_one_group = tag.is_world() || locals.len() == accounts.len();
        let places =
            accounts.iter().filter_map(|account| Some((account.local?, account.rank))).collect();
        let size = accounts.iter().find_map(|account| group_size(account.timeout?));
        if let Some(size) = size.filter(|&size| tag.is_world() || size > roster.least_size()) {
            roster.note_size(size);
        }
        let has_p2p = accounts.iter().any(|account| {
            account.counts_p2p()
                || account.timeout.is_some_and(|timeout| is_p2p(timeout, &accounts))
        });
        let is_pair = size.or(roster.testimony.world_size.filter(|_| tag.is_world())) == Some(2);
        let counted = accounts.iter().all(|account| roster.counted.contains(&account.rank));
        for account in &accounts {
            let view = match is_one_group {
                true if tag.is_world() => {
                    GroupView { name: tag.name.clone(), is_world: true, ..GroupView::default() }
                }
                true => roster::group(tag.name.clone(), size, &places),
                false => GroupView {
                    name: format!("{} of rank {}", tag.name, account.rank),
                    ..GroupView::default()
                },
            };
            let view =
                GroupView { description: tag.description.clone(), is_sparse: counted, ..view };
            let signature = account.timeout.map(|timeout| {
                let peer = account
                    .local
                    .filter(|&local| is_pair && local < 2)
                    .map(|local| Peer::InGroup(1 - local));
                signature(timeout, is_p2p(timeout, &accounts), peer, beside_dumps)
            });
            entries.push(Entry { account: Account { ..*account }, view, signature, has_p2p });
        }
    }
    // A rank waits where it timed out first; counters only add what is queued behind that.
    entries.sort_by_key(|entry| (entry.signature.is_none(), entry.account.said.event.line));
    entries.into_iter().for_each(|entry| entry.add(roster));
}

struct Entry<'a> {
    account: Account<'a>,
    view: GroupView,
    signature: Option<Signature>,
    has_p2p: bool,
}

impl Entry<'_> {
    fn add(self, roster: &mut Roster<'_>) {
        let Self {
            account: Account { rank, said, timeout, counters, .. },
            view,
            signature,
            has_p2p,
        } = self;
        if roster.failures.contains_key(&rank) {
            return;
        }
        let state = if view.is_sparse { State::Issued } else { State::Unfinished };
        let seq = timeout.map(|timeout| timeout.seq.unwrap_or(1));
        let (enqueued, completed) = counters.unwrap_or((0, 0));
        if let Some(signature) = &signature {
            if view.is_sparse {
                mark_launch_unfinished(roster, rank, signature);
            }
            roster.push(rank, &view, said, seq.unwrap_or(1), signature.clone(), state);
        }
        let group = roster.view(rank, &view, said.log, said.event.line) as usize;
        let queued =
            (seq.unwrap_or(completed).saturating_add(1)..=enqueued).take(MAX_QUEUED as usize);
        if !has_p2p {
            queued.for_each(|seq| roster.push(rank, &view, said, seq, Signature::named(""), state));
            let view = &mut roster.timeline(rank, &said.log.path).groups[group];
            view.issued = view.issued.max(completed);
        } else if signature.is_none() && enqueued > completed {
            roster.push(
                rank,
                &view,
                said,
                0,
                Signature { family: Family::Unpaired, ..Signature::named("") },
                state,
            );
        }
    }
}

/// NCCL's lines never say that an operation ended; the time-out says that the last like it did not.
fn mark_launch_unfinished(roster: &mut Roster<'_>, rank: Rank, timed_out: &Signature) {
    let Some(timeline) = roster.timelines.get_mut(&rank) else { return };
    let launches = || {
        (0..timeline.ops.len())
            .rev()
            .filter(|&op| !timeline.groups[timeline.ops[op].group as usize].is_sparse)
    };
    let alike = roster.tables.signatures_where(|launch| {
        launch.family == timed_out.family && launch.input.shapes == timed_out.input.shapes
    });
    if let Some(op) = launches()
        .find(|&op| alike.contains(&timeline.ops[op].signature))
        .or_else(|| launches().next())
    {
        timeline.ops[op].state = State::Unfinished;
    }
}

/// A batch is a collective if all who timed out in the group are in a batch of that number.
fn is_p2p(timeout: &Timeout, accounts: &[Account<'_>]) -> bool {
    let differs = |account: &Account<'_>| {
        account
            .timeout
            .is_some_and(|other| (other.seq, &other.operation) != (timeout.seq, &timeout.operation))
    };
    !Family::of(&timeout.operation).is_collective()
        || (timeout.operation == "COALESCED" && accounts.iter().any(differs))
}

fn signature(timeout: &Timeout, is_p2p: bool, peer: Option<Peer>, beside_dumps: bool) -> Signature {
    let mut signature = Signature::named(&timeout.operation);
    match (is_p2p, signature.family) {
        (true, Family::Send | Family::Receive) => signature.peer = peer,
        (true, _) => signature.family = Family::Unpaired,
        _ if beside_dumps => return Signature { family: Family::Unnamed, ..signature },

        _ => {}
    }
    if let Some((input, output)) = timeout.sizes.filter(|_| timeout.operation != "COALESCED") {
        (signature.input.shapes, signature.output.shapes) = (vec![vec![input]], vec![vec![output]]);
    }
    signature
}

/// No line states a group's size, but these two operations imply it.
fn group_size(timeout: &Timeout) -> Option<u32> {
    let (whole, part) = match (timeout.operation.as_str(), timeout.sizes?) {
        ("_ALLGATHER_BASE", (part, whole)) | ("_REDUCE_SCATTER_BASE", (whole, part)) => {
            (whole, part)
        }
        _ => return None,
    };
    u32::try_from(whole.checked_div(part)?)
        .ok()
        .filter(|&size| whole % part == 0 && (1..crate::model::MAX_RANKS).contains(&size))
}

fn accounts<'a>(roster: &mut Roster<'a>) -> BTreeMap<GroupTag, Vec<Account<'a>>> {
    let mut accounts: BTreeMap<(GroupTag, Rank), Account<'a>> = BTreeMap::new();
    // A time-out names no group, so it is joined to the counters of the same rank and number.
    let mut group_at: BTreeMap<(Rank, Option<u32>, u32), &GroupTag> = BTreeMap::new();
    let mut timeouts: Vec<(Said<'a>, &'a Timeout)> = Vec::new();
    for said in roster.events() {
        match &said.event.what {
            &What::Counters { ref group, local, failed_at, enqueued, completed } => {
                let Some(rank) = said.rank.or(group.is_world().then_some(Rank::new(local))) else {
                    roster.unplaced(
                        said.statement("this line gives only the rank's place in its group"),
                    );
                    continue;
                };
                let waits_at = failed_at.or((enqueued > completed).then(|| completed + 1));
                if let Some(seq) = waits_at.filter(|&seq| {
                    failed_at.is_some() || !group_at.contains_key(&(rank, Some(local), seq))
                }) {
                    group_at.insert((rank, Some(local), seq), group);
                }

                let account = Account {
                    rank,
                    local: Some(local),
                    said,
                    timeout: None,
                    counters: Some((enqueued, completed)),
                };
                accounts.entry((group.clone(), rank)).or_insert(account);
            }
            What::Timeout(timeout) => timeouts.push((said, timeout)),
            _ => {}
        }
    }
    for (said, timeout) in &timeouts {
        if let (Some(rank), Some(group), Some(seq)) = (said.rank, &timeout.group, timeout.seq) {
            group_at.entry((rank, timeout.local, seq)).or_insert(group);
        }
    }
    let placed: BTreeSet<_> = timeouts
        .iter()
        .filter(|(said, t)| said.rank.is_some() || !t.is_repeat)
        .map(|(_, t)| (t.local, t.seq))
        .collect();
    timeouts.retain(|(said, t)| {
        said.rank.is_some() || !t.is_repeat || !placed.contains(&(t.local, t.seq))
    });
    timeouts.sort_by_key(|(_, timeout)| timeout.is_repeat);

    // The oldest wording has no prefix. Its numbers are global only if all are of one group.
    let bare: Vec<_> = timeouts
        .iter()
        .filter(|(said, t)| said.rank.is_none() && !t.is_repeat)
        .map(|(_, t)| t.local)
        .collect();
    let bare_is_world = bare.iter().collect::<BTreeSet<_>>().len() == bare.len()
        && timeouts
            .iter()
            .all(|(said, t)| said.rank.is_none_or(|rank| t.local == Some(rank.get())));
    let group_by_seq: BTreeMap<u32, &GroupTag> =
        group_at.iter().map(|(key, &group)| (key.2, group)).collect();
    for (said, timeout) in timeouts {
        let as_global = timeout.local.map(Rank::new);
        let is_global = timeout.group.as_ref().map_or(bare_is_world, GroupTag::is_world);
        let Some(rank) = said.rank.or(as_global.filter(|_| is_global)) else {
            roster.unplaced(
                said.statement("this time-out gives only the rank's place in an unnamed group"),
            );
            continue;
        };
        let joined = timeout
            .seq
            .and_then(|seq| group_at.get(&(rank, timeout.local, seq)).or(group_by_seq.get(&seq)))
            .copied();
        let fits = |group: &&GroupTag| !group.is_world() || as_global == Some(rank);
        let unnamed = || GroupTag {
            name: if bare_is_world { "0" } else { "unnamed" }.to_owned(),
            description: String::new(),
        };
        let mut group =
            timeout.group.as_ref().or(joined.filter(fits)).cloned().unwrap_or_else(unnamed);
        if let Some(((world, _), _)) =
            accounts.iter().find(|((known, _), _)| group.is_world() && known.is_world())
        {
            group = world.clone();
        }
        let account = accounts.entry((group, rank)).or_insert(Account {
            rank,
            local: timeout.local,
            said,
            timeout: None,
            counters: None,
        });
        if account.timeout.is_none() {
            (account.said, account.timeout) = (said, Some(timeout));
        }
    }

    let mut by_group: BTreeMap<GroupTag, Vec<Account<'a>>> = BTreeMap::new();
    for ((group, rank), account) in accounts {
        roster.heard.insert(rank);
        by_group.entry(group).or_default().push(account);
    }
    by_group
}
