//! Turns a message into an event. Matching is by wording, never by source line or position.

mod fields;
mod hccl;
mod launcher;
mod nccl;
pub(super) mod ras;
mod torch;

use self::fields::Fields;
use super::event::{Event, Log, What};
use super::scan::{LONGEST, Message};
use crate::Rank;
use crate::read::fault::Fault;

pub(super) struct Marker {
    pub(super) text: &'static str,
    /// How far the message can go on.
    pub(super) reach: usize,
    parse: fn(&Message<'_>) -> Option<What>,
}

const fn marker(
    text: &'static str,
    reach: usize,
    parse: fn(&Message<'_>) -> Option<What>,
) -> Marker {
    Marker { text, reach, parse }
}

/// The marker of NCCL's operation lines, which are too many to become events.
const LAUNCH: usize = 0;

pub(super) const MARKERS: [Marker; 25] = [
    marker("opCount ", 256, |_| None),
    marker("nranks ", 256, nccl::init),
    marker("Watchdog caught collective operation timeout", 400, torch::timeout),
    marker("enqueued NCCL work: ", 128, torch::counters),
    marker("enqueued HCCL work: ", 128, torch::counters),
    marker("enqueued work: ", 128, torch::counters),
    marker("Observed flight recorder dump signal", 64, |_| Some(What::Alive)),
    marker("Detected mismatch between collectives", LONGEST, torch::fingerprints),
    marker("failed to pass monitoredBarrier", 64, torch::barrier_missed),
    marker("successfully reached monitoredBarrier", 64, torch::barrier_reached),
    marker("with exception: ", 200, torch::device_error),
    marker("Entry-HcclCommInit", 512, hccl::init),
    marker("[ERROR] HCCL(", 1024, hccl::plog_error),
    marker("EI0002", 2048, hccl::console_timeout),
    marker("EI0006", 512, hccl::link_timeout),
    marker("RankID:", 32, hccl::process),
    marker("Cluster Exception Location", 300, hccl::suspect),
    marker("Traceback (most recent call last)", 64, |_| Some(What::Traceback)),
    marker("Error: ", 300, launcher::raised),
    marker("Exception: ", 300, launcher::raised),
    marker("x across cluster", 32, |_| Some(What::Folded)),
    marker("closing signal SIG", 32, |_| Some(What::Stopped)),
    marker("local_rank: ", 64, launcher::worker),
    marker("world_size", 32, launcher::world_size),
    marker("world size", 32, launcher::world_size),
];

pub(super) fn message(message: &Message<'_>, log: &mut Log) -> Result<(), Fault> {
    // The C++ runtime prints the exception without a prefix, so one before it is another's.
    let own = message.before.rsplit("what():").next().unwrap_or_default();
    let rank =
        || own.rmatch_indices("[rank").find_map(|(at, mark)| prefix_rank(&own[at + mark.len()..]));
    if message.marker == LAUNCH {
        let launch = nccl::launch(message, rank());
        return launch.map_or(Ok(()), |launch| log.push_launch(message.line, launch));
    }
    match (MARKERS[message.marker].parse)(message) {
        Some(what) => {
            log.push(Event { line: message.line, rank: rank(), time: header_time(own), what })
        }
        None => Ok(()),
    }
}

/// The text after `[rank` in `[rank3]:`.
fn prefix_rank(text: &str) -> Option<Rank> {
    let (digits, _) = text.split_once("]:")?;
    digits
        .leading_rank()
        .filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
        .map(Rank::new)
}

/// `[E309 14:20:05.613 file.cpp:1]`: an unpadded month, then a two-digit day. Times are only
/// compared, so every month counts as 31 days.
fn header_time(before: &str) -> Option<u32> {
    let (date, rest) = before.rsplit_once("[E")?.1.split_once(' ')?;
    let date: u32 = date.parse().ok().filter(|&date| date <= 1231)?;
    let mut clock = rest.split(':').map(|part| part.leading::<u8>().map(u32::from));
    let (hour, minute, second) = (clock.next()??, clock.next()??, clock.next()??);
    Some(((date / 100 * 31 + date % 100) * 24 + hour) * 3600 + minute * 60 + second)
}
