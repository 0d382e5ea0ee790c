//! The files about operators that ran on the CPU.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::decimal::{MILLIS, scaled_decimal};
use crate::table::Rows;
use crate::{Error, ErrorKind, Nanos, Result, input};

/// A line holds every run of one operator.
const MAX_LINE: u64 = 256 << 20;

/// One run of an operator, from `cpu_op_execute_timestamp_<rank>.txt`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuRun {
    /// The operator's full name.
    pub name: String,
    /// Its category, such as `HostCpuOps`.
    pub category: String,
    /// Its start, in Unix time.
    pub start: Nanos,
    /// Its duration.
    pub duration: Nanos,
    /// The thread that ran it.
    pub thread: u64,
}

impl CpuRun {
    /// Streams the file. After an error, `visit` has had everything before the bad entry.
    pub fn read(path: impl AsRef<Path>, mut visit: impl FnMut(Self)) -> Result<()> {
        read_lines(path.as_ref(), "`name;type;start,duration,thread ...`", |line| {
            let (rest, runs) = line.rsplit_once(';')?;
            let (name, category) = rest.rsplit_once(';')?;
            runs.split_whitespace().try_for_each(|run| {
                let mut parts = run.split(',');
                visit(Self {
                    name: name.to_owned(),
                    category: category.to_owned(),
                    start: Nanos::new(parts.next()?.parse().ok()?),
                    duration: Nanos::new(scaled_decimal(parts.next()?.as_bytes(), MILLIS)?),
                    thread: parts.next()?.parse().ok()?,
                });
                Some(())
            })
        })
    }
}

/// An operator's input shapes, from `cpu_framework_<rank>.txt`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuInputs {
    /// The operator's type.
    pub op_type: String,
    /// Its name.
    pub name: String,
    /// Each input's shape as spelt, such as `[16, 32]` or `NoShape`.
    pub shapes: Vec<String>,
}

impl CpuInputs {
    /// Streams the file. After an error, `visit` has had everything before the bad line.
    pub fn read(path: impl AsRef<Path>, mut visit: impl FnMut(Self)) -> Result<()> {
        read_lines(path.as_ref(), "`type;name;id;input_1:shape;...`", |line| {
            let mut parts = line.split(';');
            let (op_type, name) = (parts.next()?.to_owned(), parts.next()?.to_owned());
            let shapes =
                parts.filter_map(|part| Some(part.split_once(':')?.1.to_owned())).collect();
            visit(Self { op_type, name, shapes });
            Some(())
        })
    }
}

/// All runs of an operator or of a type of operator.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CpuTotal {
    /// The operator's type.
    pub op_type: String,
    /// Its full name, unless the row sums up a type.
    pub name: Option<String>,
    /// The number of runs.
    pub count: u64,
    /// Their summed duration.
    pub total: Nanos,
}

impl CpuTotal {
    /// Streams `cpu_op_detail_info_<rank>.csv`.
    pub fn read_by_operator(path: impl AsRef<Path>) -> Result<Rows<Self>> {
        Self::read(
            path.as_ref(),
            &["op_type", "op_occurrences", "op_total_time(ms)", "full_op_name"],
        )
    }

    /// Streams `cpu_op_type_info_<rank>.csv`.
    pub fn read_by_type(path: impl AsRef<Path>) -> Result<Rows<Self>> {
        Self::read(
            path.as_ref(),
            &["op_type", "type_occurrences", "total_compute_time", "full_op_name"],
        )
    }

    fn read(path: &Path, headings: &'static [&'static str]) -> Result<Rows<Self>> {
        Rows::open(path, headings, 3, |row| {
            let (op_type, name) = (row.text(0)?, row.optional_text(3));
            Ok(Self { op_type, name, count: row.count(1)?, total: row.time(2, MILLIS)? })
        })
    }
}

fn read_lines(path: &Path, form: &str, mut parse: impl FnMut(&str) -> Option<()>) -> Result<()> {
    let mut source = BufReader::new(input::open(path)?);
    let mut line = Vec::new();
    for number in 1_u64.. {
        line.clear();
        let place = format_args!("line {number}");
        let read = source.by_ref().take(MAX_LINE).read_until(b'\n', &mut line);
        match read.map_err(|cause| Error::reading(path, &cause).near(place))? as u64 {
            0 => break,
            MAX_LINE => {
                let error = Error::new(ErrorKind::TooLarge, "the line exceeds 256 MiB");
                return Err(error.near(place).at(path));
            }
            _ => {}
        }
        let text = String::from_utf8_lossy(line.trim_ascii());
        if !text.is_empty() && parse(&text).is_none() {
            let kind = if line.ends_with(b"\n") { ErrorKind::Invalid } else { ErrorKind::CutOff };
            return Err(Error::new(kind, format!("expected {form}")).near(place).at(path));
        }
    }
    Ok(())
}
