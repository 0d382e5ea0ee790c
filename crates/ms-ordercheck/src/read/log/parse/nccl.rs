//! NCCL's INFO lines for the subsystems INIT and COLL.

use super::fields::Fields;
use crate::Rank;
use crate::read::log::event::{Init, Launch, ProcessId, Split, Stage, What};
use crate::read::log::scan::Message;

/// Splits `host:pid:tid [device] NCCL INFO rest`.
fn header(before: &str) -> Option<(ProcessId, u32, &str)> {
    let (head, rest) = before.rsplit_once("] NCCL INFO ")?;
    let (ids, device) = head.rsplit_once(" [")?;
    let mut ids = ids.rsplitn(3, ':').skip(1);
    let pid = ids.next()?.parse().ok()?;
    let host =
        ids.next()?.rsplit(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)).next()?;
    Some((ProcessId { host: host.to_owned(), pid }, device.parse().unwrap_or(0), rest))
}

pub(super) fn init(message: &Message<'_>) -> Option<What> {
    let (process, device, head) = header(message.before)?;
    let stages = [
        ("- Init START", Stage::Started),
        ("- Init COMPLETE", Stage::Complete),
        ("- Destroy COMPLETE", Stage::Destroyed),
        ("- Abort COMPLETE", Stage::Aborted),
    ];
    let found =
        stages.into_iter().filter_map(|(ending, stage)| Some((message.text.find(ending)?, stage)));
    let (end, stage) = found.min_by_key(|&(end, _)| end)?;
    let text = &message.text[..end];
    let number = text.number("splitCount ").or_else(|| text.number("childCount "));
    let (local, size) = (head.rank(" rank ")?, text.rank("nranks ")?);
    let init = Init {
        process,
        device: text.number("cudaDev ").unwrap_or(device),
        pointer: head.hex("comm ")?,
        local,
        size,
        shared_id: text.hex("commId "),
        split: text.hex("parent ").map(|parent| Split {
            parent,
            number,
            colour: text.number("color ").unwrap_or(0),
        }),
        stage,
    };
    (local < size).then(|| What::NcclInit(Box::new(init)))
}

pub(super) fn launch(message: &Message<'_>, prefix: Option<Rank>) -> Option<Launch> {
    let (process, device, name) = header(message.before)?;
    let text = message.text.split("NCCL INFO").next()?;
    Some(Launch {
        process,
        device,
        rank: text.rank("globalrank ").map(Rank::new).or(prefix),
        pointer: text.hex(" comm ")?,
        size: text.rank("[nranks=")?,
        name: name.strip_suffix(": ")?.to_owned(),
        count: text.number(" count ")?,
        dtype: text.number(" datatype ")?,
        root: text.rank(" root ").unwrap_or(0),
    })
}
