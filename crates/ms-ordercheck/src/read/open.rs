//! Opens a file as plain bytes: unpacked if it is gzip, UTF-8 if it was UTF-16, with no byte-order mark.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::utf16::Utf16Reader;

/// A small gzip file can unpack without end; a real log is far smaller than this.
const MAX_UNPACKED_BYTES: u64 = 64 << 30;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(super) type Source = Box<dyn Read>;

pub(super) fn open(path: &Path) -> io::Result<Source> {
    let file = File::open(path)
        .map_err(|error| io::Error::new(error.kind(), format!("cannot open it: {error}")))?;
    decode(Box::new(file))
}

pub(super) fn decode(mut source: Source) -> io::Result<Source> {
    let mut start = first_bytes(&mut source)?;
    if start.starts_with(&GZIP_MAGIC) {
        let unpacked = MultiGzDecoder::new(rejoin(&start, source));
        source = Box::new(Limited::new(unpacked, MAX_UNPACKED_BYTES));
        start = first_bytes(&mut source)?;
    }
    // A byte-order mark tells the encoding. Without one, UTF-16 shows by the zeros in ASCII text.
    Ok(match start.as_slice() {
        [0xef, 0xbb, 0xbf, rest @ ..] => rejoin(rest, source),
        [0xff, 0xfe, rest @ ..] | rest @ [1..0x80, 0, 1..0x80, 0] => {
            Box::new(Utf16Reader::new(rejoin(rest, source), u16::from_le_bytes))
        }
        [0xfe, 0xff, rest @ ..] | rest @ [0, 1..0x80, 0, 1..0x80] => {
            Box::new(Utf16Reader::new(rejoin(rest, source), u16::from_be_bytes))
        }
        all => rejoin(all, source),
    })
}

fn first_bytes(source: &mut Source) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(4);
    source.take(4).read_to_end(&mut start)?;
    Ok(start)
}

fn rejoin(start: &[u8], rest: Source) -> Source {
    Box::new(Cursor::new(start.to_vec()).chain(rest))
}

/// Everything up to the end or an error. Unlike `read_to_end`, it does not clear a reused buffer first.
pub(super) fn read_all(mut source: impl Read, buffer: &mut Vec<u8>) -> (&[u8], io::Result<()>) {
    // New room has to be zeroed, so a small file gets little of it.
    const LEAST_GROWTH: usize = 4 << 10;
    const MOST_GROWTH: usize = 256 << 10;
    let mut filled = 0;
    loop {
        if filled == buffer.len() {
            buffer.resize(filled + filled.clamp(LEAST_GROWTH, MOST_GROWTH), 0);
        }
        match source.read(&mut buffer[filled..]) {
            Ok(count @ 1..) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            end => return (&buffer[..filled], end.map(drop)),
        }
    }
}

/// Fails past the limit, where [`Read::take`] would pretend that the input ends.
pub(super) struct Limited<R> {
    inner: R,
    limit: u64,
    seen: u64,
}

impl<R> Limited<R> {
    pub(super) fn new(inner: R, limit: u64) -> Self {
        Self { inner, limit, seen: 0 }
    }
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.seen += count as u64;
        if self.seen > self.limit {
            return Err(io::Error::other(format!(
                "the content is larger than the limit of {} MiB",
                self.limit >> 20
            )));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passing_the_limit_is_an_error_and_not_an_end() {
        let read = |limit| Limited::new(&[7u8; 10][..], limit).read_to_end(&mut Vec::new());
        assert_eq!(read(10).unwrap(), 10);
        assert!(read(9).is_err());
    }
}
