//! Tells a file's format from its name and its first bytes.

use std::io::Read;
use std::path::Path;

use memchr::memmem;

use super::naming::{plain_name, without_dump_extension};
use super::{flight, mindspore, open};
use crate::model::Basis;

const HEAD_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Known(Basis),
    /// Empty, or some pickle or JSON object: it may be what is left of a dump.
    Stub,
    Other,
    /// Written beside the input by the same producers, and never input itself.
    Companion,
}

pub(super) fn recognise(path: &Path) -> Kind {
    let name = plain_name(path);
    if name == "execute_order.csv" || name.contains("py_traceback") {
        return Kind::Companion;
    }
    if name.starts_with("comm_execute_order") && name.ends_with(".csv") {
        return Kind::Known(Basis::Prediction);
    }
    let head = head(path);
    let is_data = flight::is_plain_data(&head);
    if is_data && has_dump_keys(&head) {
        Kind::Known(Basis::Dump)
    } else if may_be_table(&name) && mindspore::has_header(&head) {
        Kind::Known(Basis::Prediction)
    } else if is_data || head.is_empty() {
        Kind::Stub
    } else {
        Kind::Other
    }
}

/// Whether the name is one that torch or torch_npu gives a dump by default.
pub(super) fn has_default_dump_name(path: &Path) -> bool {
    const PREFIXES: [&str; 3] = ["comm_lib_trace_rank_", "nccl_trace_rank_", "hccl_trace_rank_"];
    let name = plain_name(path);
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && without_dump_extension(&name).ends_with(|c: char| c.is_ascii_digit())
}

fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::with_capacity(HEAD_BYTES);
    // What came before an error is enough here; the reader meets the error again and reports it.
    let _ =
        open::open(path).and_then(|source| source.take(HEAD_BYTES as u64).read_to_end(&mut head));
    head
}

/// Keeps out scripts and notes that merely quote the header.
fn may_be_table(name: &str) -> bool {
    name.rsplit_once('.').is_none_or(|(_, extension)| {
        matches!(extension, "csv" | "tsv" | "tab" | "txt")
            || extension.bytes().all(|byte| byte.is_ascii_digit())
    })
}

fn has_dump_keys(head: &[u8]) -> bool {
    let has = |word: &str| memmem::find(head, word.as_bytes()).is_some();
    let in_entry = || {
        ["collective_seq_id", "time_created_ns", "profiling_name", "frames"].into_iter().any(has)
    };
    // A profiler trace lists the groups under `pg_config` too.
    let is_profile = || has("distributedInfo") || has("traceEvents");
    let has_groups = || has("pg_status") || (has("pg_config") && has("version"));
    (has_groups() || (has("entries") && has("pg_id") && in_entry())) && !is_profile()
}
