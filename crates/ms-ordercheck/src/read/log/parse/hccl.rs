//! HCCL's plog, and its errors on the console.

use super::fields::Fields;
use crate::Rank;
use crate::read::log::event::{HcclTimeout, What};
use crate::read::log::scan::Message;

pub(super) fn init(message: &Message<'_>) -> Option<What> {
    let text = message.text;
    let (local, size) = (text.rank("rank[")?, text.rank("ranks[")?);
    let pid = message.before.after_last("HCCL(")?.leading()?;
    let group = text.between("identifier[", &[']'])?.to_owned();
    (local < size).then_some(What::HcclInit { pid, group, local, size })
}

pub(super) fn plog_error(message: &Message<'_>) -> Option<What> {
    let pid = message.text.number("HCCL(")?;
    let text = message.text.after("HCCL(")?.split("[ERROR] ").next()?;
    if text.contains("Task run failed") || text.contains("[TaskExceptionHandler][Callback]") {
        return Some(timeout(text, Some(pid)));
    }
    let reason = text.after("] ").unwrap_or(text);
    (!text.contains("Cluster Exception"))
        .then(|| What::HcclError { pid, text: reason.chars().take(200).collect() })
}

pub(super) fn console_timeout(message: &Message<'_>) -> Option<What> {
    let text = message.text.after("EI0002")?.split("EI0002").next()?;
    (text.contains("times out") || text.contains("remote rank"))
        .then(|| timeout(text, text.number("PID: ")))
}

pub(super) fn link_timeout(message: &Message<'_>) -> Option<What> {
    let text = message.text.after("EI0006:")?;
    Some(What::HcclTimeout(Box::new(HcclTimeout {
        pid: text.number("PID: "),
        ..HcclTimeout::default()
    })))
}

fn timeout(text: &str, pid: Option<u32>) -> What {
    let bracketed = |key| text.between(key, &[']']).map(str::to_owned);
    let remote = text
        .split("remote rank")
        .skip(1)
        .find_map(|rest| rest.trim_start_matches([':', ' ', '[']).leading_rank());
    let operation = text.after("opData information").unwrap_or_default();
    What::HcclTimeout(Box::new(HcclTimeout {
        pid,
        tag: bracketed("tag["),
        group: bracketed("group:["),
        local: text.rank("rankId["),
        size: text.rank("rankSize["),
        remote,
        index: operation.number("index["),
        count: operation.number("count["),
        dtype: operation.between("dataType[", &[']']).map(str::to_owned),
    }))
}

/// `(PID:30410, Device:0, RankID:4)`
pub(super) fn process(message: &Message<'_>) -> Option<What> {
    let pid = message.before.after_last("(PID:")?.leading()?;
    Some(What::Process { pid, rank: Rank::new(message.text.rank("RankID:")?) })
}

pub(super) fn suspect(message: &Message<'_>) -> Option<What> {
    let place = message.text.between("]:[", &[']'])?;
    let kind = message.text.after("ExceptionType").and_then(|rest| rest.between("[", &[']']));
    Some(What::Suspect(format!(
        "HCCL suspects the device {place} ({})",
        kind.unwrap_or("no reason given")
    )))
}
