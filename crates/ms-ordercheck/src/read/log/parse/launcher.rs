//! What Python and the launchers print around the workers' messages.

use super::fields::Fields;
use crate::Rank;
use crate::read::log::event::What;
use crate::read::log::scan::Message;

/// The last line of a traceback: an exception's name at the start of the worker's own text.
pub(super) fn raised(message: &Message<'_>) -> Option<What> {
    let prefix = message
        .before
        .trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '.' || c == '_');
    let starts_line =
        prefix.is_empty() || [":", ": ", "] ", ") "].iter().any(|end| prefix.ends_with(end));
    let name = &message.before[prefix.len()..];
    let is_exception = !name.is_empty() || message.text.starts_with("Exception");
    (starts_line && is_exception)
        .then(|| What::Raised(format!("{name}{}", message.text.trim_end())))
}

/// `failed (exitcode: -6) local_rank: 1`, or `rank : 5 (local_rank: 1)`.
pub(super) fn worker(message: &Message<'_>) -> Option<What> {
    let local = message.text.rank("local_rank: ")?;
    if let Some(rest) = message.before.after_last("failed (exitcode: ") {
        return Some(What::WorkerFailed { local, exit_code: rest.leading()? });
    }
    let (label, rank) = message.before.strip_suffix(" (")?.rsplit_once(": ")?;
    label
        .trim_end()
        .ends_with("rank")
        .then_some(What::Worker { rank: Rank::new(rank.leading_rank()?), local })
}

/// `dist_world_size=8` or `using world size: 8`, but no group's or host's size.
pub(super) fn world_size(message: &Message<'_>) -> Option<What> {
    let qualifier =
        message.before.rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
    let is_partial = ["parallel ", "local "].iter().any(|word| message.before.ends_with(word));
    let size = message
        .text
        .get("world_size".len()..)?
        .trim_start()
        .strip_prefix([':', '='])?
        .leading_rank()?;
    (matches!(qualifier, "" | "dist_" | "global_") && !is_partial && size > 0)
        .then_some(What::WorldSize(size))
}
