//! Finding a table's header row, and with it the separator.

use csv::{ByteRecord, ReaderBuilder};

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];

pub(super) struct Header {
    /// Where the header's line starts.
    pub(super) offset: usize,
    pub(super) lines_before: u64,
    pub(super) separator: u8,
    /// The number of columns, up to the last that has a heading.
    pub(super) width: usize,
    /// For each wanted heading, its column.
    pub(super) columns: Vec<Option<usize>>,
}

/// The first line of `head` with the first `required` of the headings, or else those that the
/// likeliest line lacks.
pub(super) fn find<'h>(
    head: &[u8],
    headings: &[&'h str],
    required: usize,
) -> Result<Header, Vec<&'h str>> {
    let mut lacking = headings[..required].to_vec();
    let (mut offset, mut lines_before) = (0, 0);
    for line in head.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        for separator in SEPARATORS {
            let Some(cells) = split(line, separator) else { continue };
            let column_of =
                |heading: &&str| cells.iter().position(|cell| is_heading(cell, heading));
            let columns: Vec<Option<usize>> = headings.iter().map(column_of).collect();
            let absent: Vec<&str> = (0..required)
                .filter(|&index| columns[index].is_none())
                .map(|index| headings[index])
                .collect();
            if absent.is_empty() {
                // The parser counts a CRLF only once it is in the next row.
                let ends_in_crlf = head[offset + line.len() - 1..].starts_with(b"\r\n");
                lines_before += u64::from(ends_in_crlf);
                let unnamed = cells.iter().rev().take_while(|cell| cell.trim_ascii().is_empty());
                let width = cells.len() - unnamed.count();
                return Ok(Header { offset, lines_before, separator, width, columns });
            } else if absent.len() < lacking.len() {
                lacking = absent;
            }
        }
        offset += line.len();
        lines_before += u64::from(line.ends_with(b"\n"));
    }
    Err(lacking)
}

fn split(line: &[u8], separator: u8) -> Option<ByteRecord> {
    let mut reader = ReaderBuilder::new().has_headers(false).delimiter(separator).from_reader(line);
    reader.byte_records().next()?.ok()
}

/// Compares letters and digits alone, in any case.
pub(super) fn is_heading(cell: &[u8], heading: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
    }
    letters(cell).eq(letters(heading.as_bytes()))
}
