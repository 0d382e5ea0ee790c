//! MindSpore's `comm_execute_order.csv`.
//!
//! Every step of a job repeats the same few rows under a new index, so a row is parsed once and then
//! found again by its raw bytes.

mod cells;
mod header;
mod lines;
mod row;
mod row_cache;
mod tensors;

#[cfg(test)]
mod tests;

use std::io::Read;

pub(super) use self::header::has_header;
use self::lines::Lines;
use self::row::{Row, RowParser};
use self::row_cache::RowCache;
use super::fault::{Fault, Outcome};
use crate::model::{Op, SiteId, State, Tables, Timeline};

const MAX_OPERATIONS: usize = 1 << 26;

pub(super) fn read(
    source: impl Read,
    mut timeline: Timeline,
    tables: &Tables,
    buffer: &mut Vec<u8>,
) -> Outcome {
    let mut lines = Lines::new(source, buffer);
    match read_rows(&mut lines, &mut timeline, tables) {
        Err(fault) if lines.is_corrupt() => Outcome::nothing(fault),
        result => Outcome::new(timeline, result.err()),
    }
}

fn read_rows(
    lines: &mut Lines<'_, impl Read>,
    timeline: &mut Timeline,
    tables: &Tables,
) -> Result<(), Fault> {
    let (header, splitter) = header::find(lines)?;
    let mut cache = RowCache::new(&header);
    let mut parser = RowParser::new(header, splitter, timeline.rank, tables);
    while let Some(line) = lines.next_line()? {
        let row = cache.get_or_parse(&line, || parser.parse(&line, &mut timeline.groups))?;
        let Some(Row { group, signature, is_collective }) = row else { continue };
        if timeline.ops.len() == MAX_OPERATIONS {
            return Err(Fault::unreadable(format!(
                "line {}: more than {MAX_OPERATIONS} operations",
                line.number
            )));
        }
        let view = &mut timeline.groups[group as usize];
        view.issued += u32::from(is_collective);
        view.carries_p2p |= !is_collective;
        timeline.ops.push(Op {
            group,
            seq: if is_collective { view.issued } else { 0 },
            signature,
            site: SiteId::NONE,
            position: line.number,
            state: State::Issued,
            joins_previous: false,
        });
    }
    Ok(())
}
