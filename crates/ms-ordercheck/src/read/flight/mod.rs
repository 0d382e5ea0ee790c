//! PyTorch Flight Recorder dumps.
//!
//! `pickle` and `json` both fill a `tree` of plain values. `groups` and `entries` take what it says,
//! `producer` works out who wrote it, and `operations` turns entries into the model's operations.

mod calls;
mod entries;
mod groups;
mod json;
mod key;
mod operations;
mod pickle;
mod producer;
mod record;
mod sites;
mod tree;
mod value;

#[cfg(test)]
mod tests;

use std::io::{self, Read};

use self::calls::Calls;
use self::entries::{Entry, EntryReader};
use self::groups::Groups;
use self::key::Key;
use self::producer::Producer;
use self::record::Record;
use self::tree::Tree;
use self::value::Value;
use super::fault::{Fault, Outcome};
use super::open::{Limited, read_all};
use crate::model::{Tables, Timeline};

/// A dump is held whole. The default ring of 2,000 entries takes a few MiB at most.
const MAX_DUMP_BYTES: u64 = 512 << 20;

/// Kept from file to file, so that a thread allocates for its first dump only.
#[derive(Default)]
pub(super) struct Scratch {
    buffer: Vec<u8>,
    tree: Tree,
    slots: pickle::Slots,
    entries: Vec<Entry>,
}

/// The top-level value as far as it is whole, and why there is no more of it.
struct Parsed {
    root: Value,
    fault: Option<Fault>,
}

/// Whether the bytes start like a pickle or a JSON object.
pub(super) fn is_plain_data(bytes: &[u8]) -> bool {
    pickle::is_pickle(bytes) || json::is_object(bytes)
}

pub(super) fn read(
    source: impl Read,
    mut timeline: Timeline,
    tables: &Tables,
    scratch: &mut Scratch,
) -> Outcome {
    let Scratch { buffer, tree, slots, entries } = scratch;
    let (bytes, result) = read_all(Limited::new(source, MAX_DUMP_BYTES), buffer);
    let early_end = match result {
        Ok(()) => None,
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Some(Fault::from(error)),
        Err(error) => return Outcome::nothing(error.into()),
    };

    let Parsed { root, fault } = if pickle::is_pickle(bytes) {
        pickle::parse(bytes, tree, slots)
    } else if json::is_object(bytes) {
        json::parse(bytes, tree)
    } else if bytes.trim_ascii().is_empty() {
        return Outcome::nothing(Fault::truncated("the file is empty"));
    } else {
        return Outcome::nothing(Fault::unreadable(
            "it starts like neither a pickle of protocol 2 to 5 nor a JSON object",
        ));
    };
    let fault = fault.or(early_end);
    let Some(top) = tree.record(root) else {
        return Outcome::nothing(
            fault.unwrap_or_else(|| Fault::unreadable("the top level is not a dictionary")),
        );
    };
    let understood = interpret(tree, &top, fault.is_none(), tables, entries, &mut timeline);
    if fault.is_none() && !looks_whole(tree, root, &top) {
        return Outcome::nothing(Fault::unreadable(
            "it lacks the version or the entries of a Flight Recorder dump",
        ));
    }
    // What makes no sense lies before a cut, so it is the first thing wrong.
    Outcome::new(timeline, understood.err().map(Fault::unreadable).or(fault))
}

/// JSON leaves out an empty `entries`, which must not be confused with entries under a damaged key.
fn looks_whole(tree: &Tree, root: Value, top: &Record<'_>) -> bool {
    let has_some_list =
        || tree.pairs(root).into_iter().flatten().any(|[_, value]| value.list_id().is_some());
    let is_idle = || top.get(Key::PgConfig).is_some() && !has_some_list();
    top.get(Key::Version).is_some() && (top.get(Key::Entries).is_some() || is_idle())
}

/// Fills the timeline with everything before the first thing that makes no sense.
fn interpret(
    tree: &Tree,
    top: &Record<'_>,
    is_whole: bool,
    tables: &Tables,
    entries: &mut Vec<Entry>,
    timeline: &mut Timeline,
) -> Result<(), String> {
    let mut groups = Groups::declared(tree, top, timeline.rank, tables)?;
    let counters = groups::counters(tree, top)?;
    let mut calls = Calls::new(tree, tables);
    entries.clear();
    let all_read = EntryReader::new(tree, tables, &mut groups, &mut calls).read_all(top, entries);

    let is_whole = is_whole && all_read.is_ok();
    let producer = Producer::of(entries, &calls, &counters, groups.has_nameless_item());
    timeline.groups = groups.into_views();
    timeline.counters = counters;
    timeline.hides_p2p = producer.is_old_gloo;
    timeline.lazy_p2p = producer.is_gloo;
    timeline.lacks_history = producer.lacks_history(entries, timeline, is_whole);
    operations::fill(timeline, entries, &calls, &producer, is_whole).and(all_read)
}
