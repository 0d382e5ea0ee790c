//! Timelines from a RAS status, which counts each rank's launches per communicator.

use std::collections::BTreeMap;

use super::roster::{self, Roster, Said};
use crate::Rank;
use crate::model::{Signature, State};
use crate::read::log::event::{ProcessId, RasRank, What};

type Members<'a> = BTreeMap<u32, (Said<'a>, &'a RasRank)>;

pub(super) fn add(roster: &mut Roster<'_>) {
    let mut communicators: BTreeMap<&str, Members<'_>> = BTreeMap::new();
    for said in roster.events() {
        if let What::RasRank(member) = &said.event.what {
            communicators
                .entry(&member.communicator)
                .or_default()
                .insert(member.local, (said, member));
        }
    }
    let size = |members: &Members<'_>| members.values().next().map_or(0, |(_, member)| member.size);
    let Some(world) = communicators.values().max_by_key(|members| size(members)) else { return };
    let mut ranks: BTreeMap<&ProcessId, Vec<Rank>> = BTreeMap::new();
    world.values().for_each(|(_, member)| {
        ranks.entry(&member.process).or_default().push(Rank::new(member.local))
    });
    let everyone = || communicators.values().flat_map(BTreeMap::values);
    let outsider = everyone()
        .find(|(_, member)| !ranks.contains_key(&member.process) && member.counts.is_some());
    if let Some((said, _)) =
        outsider.or(everyone().next().filter(|_| size(world) < roster.least_size()))
    {
        return roster.unplaced(
            said.statement("no communicator here spans the job, so global ranks are unknown"),
        );
    }
    roster.note_size(size(world));
    if let Some((said, _)) = everyone().next() {
        roster.testimony.alarms.push(said.statement(
            "RAS counts launches, not completions, so equal counts do not rule out a hang",
        ));
    }

    let mut waits = Vec::new();
    for (name, members) in &communicators {
        let global = |member: &RasRank| match ranks.get(&member.process).map(Vec::as_slice) {
            Some(&[rank]) => Some(rank),
            _ => (member.size == size(world)).then_some(Rank::new(member.local)),
        };
        let places = members
            .values()
            .filter_map(|(_, member)| Some((member.local, global(member)?)))
            .collect();
        let view = roster::group(
            name.split('/').next().unwrap_or(name).to_owned() + &suffix(name, &communicators),
            Some(size(members)),
            &places,
        );
        let answers = || members.values().filter_map(|(_, member)| member.counts.as_ref());
        let total = |counts: &BTreeMap<String, u32>| {
            counts.values().fold(0u32, |sum, &count| sum.saturating_add(count))
        };
        let (least, most) =
            (answers().map(total).min().unwrap_or(0), answers().map(total).max().unwrap_or(0));
        let fewest = |operation: &String| {
            answers().map(|counts| counts.get(operation).copied().unwrap_or(0)).min().unwrap_or(0)
        };
        let floor: BTreeMap<&String, u32> = answers()
            .next()
            .into_iter()
            .flatten()
            .map(|(operation, _)| (operation, fewest(operation)))
            .collect();
        let lacks_member = answers().count() < size(members) as usize;
        for &(said, member) in members.values() {
            let Some(rank) = global(member) else { continue };
            let Some(counts) = &member.counts else {
                roster
                    .failures
                    .entry(rank)
                    .or_insert(said.statement("it does not answer NCCL's RAS network"));
                continue;
            };
            roster.counted.insert(rank);
            roster.view(rank, &view, said.log, said.event.line);
            // What a rank has launched beyond the others names the operation where they part.
            let surplus: Vec<&String> = counts
                .iter()
                .filter(|(name, count)| **count > floor.get(name).copied().unwrap_or(0))
                .map(|(name, _)| name)
                .collect();
            let signature = Signature::named(if let [only] = surplus[..] { only } else { "" });
            let (seq, state) = match total(counts) {
                own if own > least => (least + 1, State::Unfinished),
                own if least == most && lacks_member => (own.max(1), State::Unfinished),
                0 => continue,
                own => (own, State::Issued),
            };
            let signature =
                if least < most && seq == least { Signature::named("") } else { signature };
            // A count that differs shows a wait; one that merely lacks a member may not.
            waits.push((least == most, rank, view.clone(), said, seq, signature, state));
        }
    }
    waits.sort_by_key(|wait| wait.0);
    waits.into_iter().for_each(|(_, rank, view, said, seq, signature, state)| {
        roster.push(rank, &view, said, seq, signature, state)
    });
}

/// Tells apart communicators that share their first hash.
fn suffix(name: &str, all: &BTreeMap<&str, Members<'_>>) -> String {
    let Some((hash, _)) = name.split_once('/') else { return String::new() };
    match all.range(hash..name).count() {
        0 => String::new(),
        earlier => format!(".{earlier}"),
    }
}
