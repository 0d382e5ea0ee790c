//! Messages of PyTorch's and torch_npu's process groups.

use super::fields::Fields;
use crate::model::Signature;
use crate::read::log::event::{Fingerprint, GroupTag, Timeout, What};
use crate::read::log::scan::Message;

pub(super) fn timeout(message: &Message<'_>) -> Option<What> {
    let work = message.text.after("CCL(")?.split(" ran for").next()?;
    let own = own_part(message.before);
    Some(What::Timeout(Box::new(Timeout {
        local: own.after_last("[Rank ").and_then(Fields::leading_rank),
        group: group_prefix(own).map(|(group, _)| group),
        seq: work.number("SeqNum="),
        operation: work.between("OpType=", &[',', ')'])?.to_owned(),
        // A batch prints the largest unsigned number, which does not parse and so stays unknown.
        sizes: work
            .number("NumelIn=")
            .zip(work.number("NumelOut="))
            .filter(|&(input, output)| input >= 0 && output >= 0),
        limit_seconds: work.number("Timeout(ms)=").map_or(0, |ms: u32| ms / 1000),
        is_repeat: own.contains("with exception") || message.before.trim_end().ends_with("what():"),
    })))
}

/// What follows the last log header, so that a message glued in front lends nothing.
fn own_part(before: &str) -> &str {
    let starts = [".cpp:", ".ts:", "what():", "timing out."]
        .into_iter()
        .filter_map(|mark| before.rfind(mark));
    &before[starts.max().unwrap_or(0)..]
}

/// `[PG ID 1 PG GUID 2(tp) Rank 3]`, `[PG 0 (default_pg) Rank 3]` or `[PG 1 Rank 3]`.
fn group_prefix(own: &str) -> Option<(GroupTag, u32)> {
    let (group, rest) = own.after_last("[PG ")?.split_once(" Rank ")?;
    let group = group.after("PG GUID ").unwrap_or(group);
    let (name, description) = group.split_once('(').unwrap_or((group, ""));
    let description = description.strip_suffix(')').unwrap_or(description).to_owned();
    Some((GroupTag { name: name.trim().to_owned(), description }, rest.leading_rank()?))
}

pub(super) fn counters(message: &Message<'_>) -> Option<What> {
    let own = own_part(message.before);
    let (group, local) = group_prefix(own)?;
    let count = |text: &str| text.number::<i128>("work: ");
    // "Nothing yet" is printed as -1, as 0 or as garbage.
    let enqueued = u32::try_from(count(message.text)?).unwrap_or(0);
    let completed = u32::try_from(count(message.text.after("completed")?)?)
        .ok()
        .filter(|&done| done <= enqueued);
    let failed_at = own.number("sequence id: ").or_else(|| own.number("work: "));
    Some(What::Counters { group, local, failed_at, enqueued, completed: completed.unwrap_or(0) })
}

/// The watchdog also ends on the rank's own device error.
pub(super) fn device_error(message: &Message<'_>) -> Option<What> {
    let text = message.text.after(": ")?;
    (message.before.ends_with("terminated ") && !text.contains("Watchdog caught"))
        .then(|| What::Raised(text.to_owned()))
}

pub(super) fn fingerprints(message: &Message<'_>) -> Option<What> {
    let text = message.text.split("Collectives differ").next()?;
    let mut parts = text.split("Rank ").skip(1).map(fingerprint);
    Some(What::Fingerprints { own: parts.next()??, other: parts.next().flatten() })
}

/// `1 is running collective: CollectiveFingerPrint(SequenceNumber=3, OpType=ALLREDUCE, ...`
fn fingerprint(text: &str) -> Option<Box<Fingerprint>> {
    let word = |text: &str| {
        text.trim_start_matches('[')
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
            .map(str::to_owned)
    };
    let mut signature = Signature::named(&word(text.after("OpType=")?)?);
    if let Some(shape) = text.between("TensorShape=[", &[']']) {
        signature.input.shapes.push(shape.split(',').filter_map(Fields::leading).collect());
    }
    signature.input.dtype =
        text.after("TensorDtypes=").and_then(word).filter(|dtype| !dtype.is_empty());
    Some(Box::new(Fingerprint {
        local: text.leading_rank()?,
        number: text.number("SequenceNumber="),
        signature,
    }))
}

/// `Rank 2 failed to pass`, or `Ranks 1, 2 failed to pass`.
pub(super) fn barrier_missed(message: &Message<'_>) -> Option<What> {
    let list = message.before.after_last("Rank")?.trim_start_matches('s');
    let local: Option<Vec<u32>> = list.split(',').map(Fields::leading_rank).collect();
    Some(What::BarrierMissed { local: local? })
}

pub(super) fn barrier_reached(message: &Message<'_>) -> Option<What> {
    Some(What::BarrierReached { local: message.before.after_last("Rank ")?.leading_rank()? })
}
