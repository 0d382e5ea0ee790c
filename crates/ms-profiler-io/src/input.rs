//! Opening a file as UTF-8, however it was compressed or saved.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use serde_json::{Map, Value};

use crate::{Error, ErrorKind, Result};

/// For the files that are read whole: info, metadata and clock files.
const MAX_SMALL_FILE: u64 = 128 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// UTF-16 is converted this many units at a time.
const UTF16_BATCH: usize = 4096;

pub(crate) type Input<'a> = Box<dyn Read + Send + 'a>;

pub(crate) fn open_binary(path: &Path) -> Result<File> {
    File::open(path).map_err(|cause| Error::io("open", path, &cause))
}

pub(crate) fn open(path: &Path) -> Result<Input<'static>> {
    decode(Box::new(open_binary(path)?), path)
}

/// Undoes gzip, byte order marks and UTF-16.
pub(crate) fn decode<'a>(source: Input<'a>, path: &Path) -> Result<Input<'a>> {
    let failed = |cause| Error::reading(path, &cause);
    let (mut head, mut rest) = split_head(source).map_err(failed)?;
    if head.starts_with(&GZIP_MAGIC) {
        let packed = BufReader::with_capacity(1 << 16, Cursor::new(head).chain(rest));
        (head, rest) = split_head(Box::new(MultiGzDecoder::new(packed))).map_err(failed)?;
    }
    let (mark, utf16): (usize, Option<UnitReader>) = match head[..] {
        [0xef, 0xbb, 0xbf] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
        _ => (0, None),
    };
    let text = Cursor::new(head.split_off(mark)).chain(rest);
    Ok(match utf16 {
        Some(unit) => {
            Box::new(Utf16 { source: BufReader::new(text), unit, ready: Cursor::default() })
        }
        None => Box::new(text),
    })
}

fn split_head(mut source: Input<'_>) -> io::Result<(Vec<u8>, Input<'_>)> {
    let mut head = Vec::new();
    source.by_ref().take(3).read_to_end(&mut head)?;
    Ok((head, source))
}

type UnitReader = fn([u8; 2]) -> u16;

struct Utf16<R> {
    source: R,
    unit: UnitReader,
    ready: Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for Utf16<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.ready.fill_buf()?.is_empty() {
            let mut units = Vec::new();
            while has_room(&units) && !self.source.fill_buf()?.is_empty() {
                let mut pair = [0; 2];
                self.source.read_exact(&mut pair)?;
                units.push((self.unit)(pair));
            }
            self.ready = Cursor::new(String::from_utf16_lossy(&units).into_bytes());
        }
        self.ready.read(out)
    }
}

/// A batch must not end between the halves of a surrogate pair.
fn has_room(batch: &[u16]) -> bool {
    let ends_in_first_half = matches!(batch.last(), Some(0xd800..0xdc00));
    batch.len() < UTF16_BATCH || (batch.len() == UTF16_BATCH && ends_in_first_half)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let read = open(path)?.take(MAX_SMALL_FILE + 1).read_to_end(&mut bytes);
    let length = read.map_err(|cause| Error::reading(path, &cause))?;
    if length as u64 > MAX_SMALL_FILE {
        return Err(Error::new(ErrorKind::TooLarge, "the file exceeds 128 MiB").at(path));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

pub(crate) fn read_object(path: &Path) -> Result<Map<String, Value>> {
    serde_json::from_str(&read_text(path)?).map_err(|cause| {
        let kind = if cause.is_eof() { ErrorKind::CutOff } else { ErrorKind::Invalid };
        Error::new(kind, format!("expected one JSON object: {cause}")).at(path)
    })
}

/// The vendor writes an integer now as a number, now as a string.
pub(crate) fn integer<T: TryFrom<i128>>(value: &Value) -> Option<T> {
    let wide = match value {
        Value::Number(number) => number.as_i128()?,
        other => other.as_str()?.trim().parse().ok()?,
    };
    wide.try_into().ok()
}
