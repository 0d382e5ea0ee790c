//! Streaming the rows of any table.

use std::borrow::Cow;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use csv::{ByteRecord, ReaderBuilder};

use super::header::{self, Header};
use crate::input::{self, Input};
use crate::units::scaled_decimal;
use crate::{Error, ErrorKind, Nanos, Result};

/// The header must start and end within this many bytes.
const HEAD: u64 = 64 << 10;
const MAX_ROW: u64 = 16 << 20;

/// The rows of a table. A bad row gives an error with its line, and reading goes on.
pub struct Rows<T> {
    /// The limit is renewed for each row, so that an unclosed quote cannot swallow the memory.
    reader: csv::Reader<io::Take<Watched>>,
    row: Row,
    parse: fn(&Row) -> Result<T>,
    finished: bool,
}

/// Notes the file's end, which the parser meets in a row only if no line break closes it.
struct Watched {
    source: Input<'static>,
    ended: bool,
}

impl Read for Watched {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.source.read(out).inspect(|length| self.ended = *length == 0)
    }
}

/// The current row. Cells are asked for by their place in the list of headings.
pub(crate) struct Row {
    cells: ByteRecord,
    header: Header,
    headings: &'static [&'static str],
    path: PathBuf,
}

impl<T> Rows<T> {
    /// The first `required` headings must be there.
    pub(crate) fn open(
        path: &Path,
        headings: &'static [&'static str],
        required: usize,
        parse: fn(&Row) -> Result<T>,
    ) -> Result<Self> {
        let mut source = input::open(path)?;
        let mut head = Vec::new();
        let read = source.by_ref().take(HEAD).read_to_end(&mut head);
        if head.is_empty() {
            read.map_err(|cause| Error::io("read the file", &cause).at(path))?;
            return Err(Error::new(ErrorKind::CutOff, "the file is empty").at(path));
        }
        let header = header::find(&head, headings, required).map_err(|lacking| {
            let message = format!("found no header row with the columns {}", lacking.join(", "));
            Error::new(ErrorKind::WrongFormat, message).at(path)
        })?;
        let source: Input<'_> = Box::new(Cursor::new(head.split_off(header.offset)).chain(source));
        let reader = ReaderBuilder::new()
            .delimiter(header.separator)
            .flexible(true)
            .from_reader(Watched { source, ended: false }.take(0));
        let row = Row { cells: ByteRecord::new(), header, headings, path: path.to_owned() };
        Ok(Self { reader, row, parse, finished: false })
    }

    fn advance(&mut self) -> Result<bool> {
        self.reader.get_mut().set_limit(MAX_ROW);
        let found = self.reader.read_byte_record(&mut self.row.cells).map_err(|cause| {
            let message = format!("the rest cannot be read: {cause}");
            self.row.error(ErrorKind::CutOff, &message)
        })?;
        if self.reader.get_ref().limit() == 0 {
            return Err(self
                .row
                .error(ErrorKind::TooLarge, "the row exceeds 16 MiB; is a quote unclosed?"));
        }
        Ok(found)
    }
}

impl<T> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        while !self.finished {
            match self.advance() {
                Ok(true) if self.row.is_filler() => {}
                Ok(true) => {
                    let (cells, width) = (&self.row.cells, self.row.header.width);
                    let overflows =
                        cells.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty());
                    return Some(if self.reader.get_ref().get_ref().ended && cells.len() < width {
                        Err(self.row.error(ErrorKind::CutOff, "the file is cut off in this row"))
                    } else if overflows {
                        let message = format!("the row has more cells than the header's {width}");
                        Err(self.row.error(ErrorKind::Invalid, &message))
                    } else {
                        (self.parse)(&self.row)
                    });
                }
                ended => {
                    self.finished = true;
                    return ended.err().map(Err);
                }
            }
        }
        None
    }
}

impl Row {
    /// Without any number, as blank rows and units are; or a sum, a comment, or the header again.
    fn is_filler(&self) -> bool {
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
            Some(..17) => {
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
        let found: String = String::from_utf8_lossy(self.cell(column)).chars().take(40).collect();
        let heading = self.headings[column];
        self.error(
            ErrorKind::Invalid,
            &format!("expected {what} under `{heading}`, found {found:?}"),
        )
    }

    fn error(&self, kind: ErrorKind, message: &str) -> Error {
        let line = self.header.lines_before + self.cells.position().map_or(0, csv::Position::line);
        Error::new(kind, format!("line {line}: {message}")).at(&self.path)
    }
}

pub(super) fn is_formula(text: &[u8]) -> bool {
    matches!(text.first(), Some(b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r'))
}
