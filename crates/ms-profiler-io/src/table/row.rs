//! The cells of one row, as texts, counts and times.

use std::borrow::Cow;
use std::path::PathBuf;

use csv::ByteRecord;

use super::header::{self, Header};
use crate::decimal::scaled_decimal;
use crate::{Error, ErrorKind, Nanos, Result};

/// A timestamp with an exponent is whole only if this many characters come before it.
const WHOLE_MANTISSA: usize = 17;
/// An error quotes this many characters of a cell.
const QUOTED: usize = 40;

/// The current row. Cells are asked for by their place in the list of headings.
pub(crate) struct Row {
    pub(super) cells: ByteRecord,
    pub(super) header: Header,
    pub(super) headings: &'static [&'static str],
    pub(super) path: PathBuf,
}

impl Row {
    /// Without any number, as blank rows and units are; or a sum, a comment, or the header again.
    pub(super) fn is_filler(&self) -> bool {
        let first = self
            .cells
            .iter()
            .map(<[u8]>::trim_ascii)
            .find(|cell| !cell.is_empty())
            .unwrap_or_default();
        let is_sum = first.eq_ignore_ascii_case(b"total")
            && (0..2).any(|column| self.cell(column).is_empty());
        is_sum
            || !self.cells.as_slice().iter().any(u8::is_ascii_digit)
            || (self.cells.len() < self.header.width && first.starts_with(b"#"))
            || (0..2).all(|column| header::is_heading(self.cell(column), self.headings[column]))
    }

    /// Empty where the value is absent.
    fn cell(&self, column: usize) -> &[u8] {
        let cell = self.header.columns[column].and_then(|index| self.cells.get(index));
        let cell = cell.unwrap_or_default().trim_ascii();
        if cell.eq_ignore_ascii_case(b"N/A") { &[] } else { cell }
    }

    pub(crate) fn optional_text(&self, column: usize) -> Option<String> {
        let cell = self.cell(column);
        // Our writer puts an apostrophe before what a spreadsheet would run.
        let cell = cell.strip_prefix(b"'").filter(|rest| is_formula(rest)).unwrap_or(cell);
        (!cell.is_empty()).then(|| String::from_utf8_lossy(cell).trim().to_owned())
    }

    pub(crate) fn text(&self, column: usize) -> Result<String> {
        self.optional_text(column).ok_or_else(|| self.expected("a name", column))
    }

    pub(crate) fn optional_count(&self, column: usize) -> Result<Option<u64>> {
        let whole = |thousandths: i64| {
            u64::try_from(thousandths / 1000).ok().filter(|_| thousandths % 1000 == 0)
        };
        let count = self.number(column, 3)?.map(whole);
        count.map(|count| count.ok_or_else(|| self.expected("a whole number", column))).transpose()
    }

    pub(crate) fn count(&self, column: usize) -> Result<u64> {
        self.optional_count(column)?.ok_or_else(|| self.expected("a whole number", column))
    }

    pub(crate) fn optional_time(&self, column: usize, scale: i32) -> Result<Option<Nanos>> {
        Ok(self.number(column, scale)?.map(Nanos::new))
    }

    pub(crate) fn time(&self, column: usize, scale: i32) -> Result<Nanos> {
        self.optional_time(column, scale)?.ok_or_else(|| self.expected("a time", column))
    }

    /// A moment. A spreadsheet shortens those to `1.73641E+15`, which puts all rows at one time.
    pub(crate) fn timestamp(&self, column: usize, scale: i32) -> Result<Nanos> {
        match self.cell(column).iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')) {
            Some(..WHOLE_MANTISSA) => {
                Err(self.expected("all digits (use the file as the profiler wrote it)", column))
            }
            _ => self.time(column, scale),
        }
    }

    fn number(&self, column: usize, scale: i32) -> Result<Option<i64>> {
        let mut cell = Cow::Borrowed(self.cell(column));
        // Where commas separate cells, one inside a number might as well group thousands.
        if self.header.separator != b',' && cell.contains(&b',') {
            cell = cell.iter().map(|&byte| if byte == b',' { b'.' } else { byte }).collect();
        }
        if cell.is_empty() {
            return Ok(None);
        }
        scaled_decimal(&cell, scale)
            .map(Some)
            .ok_or_else(|| self.expected("a plain number", column))
    }

    pub(crate) fn expected(&self, what: &str, column: usize) -> Error {
        let found: String =
            String::from_utf8_lossy(self.cell(column)).chars().take(QUOTED).collect();
        let heading = self.headings[column];
        self.error(
            ErrorKind::Invalid,
            &format!("expected {what} under `{heading}`, found {found:?}"),
        )
    }

    pub(super) fn error(&self, kind: ErrorKind, message: &str) -> Error {
        self.locate(Error::new(kind, message))
    }

    /// Adds the file and this row's line.
    pub(super) fn locate(&self, error: Error) -> Error {
        let line = self.header.lines_before + self.cells.position().map_or(0, csv::Position::line);
        error.near(format_args!("line {line}")).at(&self.path)
    }
}

pub(super) fn is_formula(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
}
