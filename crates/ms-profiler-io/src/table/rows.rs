//! Streaming the rows of any table.

use std::fmt;
use std::io::{self, Cursor, Read};
use std::path::Path;

use csv::{ByteRecord, ReaderBuilder};

use super::header;
use super::row::Row;
use crate::input::{self, Input};
use crate::{Error, ErrorKind, Result};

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

/// Gives a failure that was met in reading ahead, once the bytes before it are used up.
struct Failing(Option<io::Error>);

impl Read for Failing {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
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
        let failure = source.by_ref().take(HEAD).read_to_end(&mut head).err();
        if head.is_empty() {
            return Err(match failure {
                Some(cause) => Error::reading(path, &cause),
                None => Error::new(ErrorKind::CutOff, "the file is empty").at(path),
            });
        }
        let header = header::find(&head, headings, required).map_err(|lacking| {
            let message = format!("found no header row with the columns {}", lacking.join(", "));
            Error::new(ErrorKind::WrongFormat, message).at(path)
        })?;
        let head = Cursor::new(head.split_off(header.offset));
        let source: Input<'_> = Box::new(head.chain(Failing(failure)).chain(source));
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
            let cause = match cause.into_kind() {
                csv::ErrorKind::Io(cause) => cause,
                // Rows of any length are read as bytes, so the parser itself refuses nothing.
                other => io::Error::other(format!("{other:?}")),
            };
            self.row.locate(Error::reading(&self.row.path, &cause))
        })?;
        if self.reader.get_ref().limit() == 0 {
            let message = "the row exceeds 16 MiB; is a quote unclosed?";
            return Err(self.row.error(ErrorKind::TooLarge, message));
        }
        Ok(found)
    }

    fn parse_row(&self) -> Result<T> {
        let (cells, width) = (&self.row.cells, self.row.header.width);
        if self.reader.get_ref().get_ref().ended && cells.len() < width {
            return Err(self.row.error(ErrorKind::CutOff, "the file is cut off in this row"));
        }
        if cells.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
            let message = format!("the row has more cells than the header's {width}");
            return Err(self.row.error(ErrorKind::Invalid, &message));
        }
        (self.parse)(&self.row)
    }
}

impl<T> Iterator for Rows<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        while !self.finished {
            match self.advance() {
                Ok(true) if self.row.is_filler() => {}
                Ok(true) => return Some(self.parse_row()),
                ended => {
                    self.finished = true;
                    return ended.err().map(Err);
                }
            }
        }
        None
    }
}

impl<T> fmt::Debug for Rows<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rows").field("path", &self.row.path).finish_non_exhaustive()
    }
}
