//! Finds known messages anywhere in a stream, in fixed memory whatever the length of its lines.

use std::borrow::Cow;
use std::io::{ErrorKind, Read};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, BuildError, MatchKind};
use memchr::{memchr_iter, memchr2, memrchr2};

use super::parse::MARKERS;
use crate::read::fault::Fault;

const CHUNK: usize = 256 << 10;
/// How much of its line a message can have before its marker, and from it on.
const BEFORE: usize = 512;
pub(super) const LONGEST: usize = 16 << 10;

/// A constant, but one that takes longer to build than a small log takes to read.
static SEARCHER: LazyLock<Result<AhoCorasick, BuildError>> = LazyLock::new(|| {
    let markers = MARKERS.iter().map(|marker| marker.text);
    AhoCorasick::builder().match_kind(MatchKind::LeftmostFirst).build(markers)
});

/// The text around a marker, without colour codes.
pub(super) struct Message<'a> {
    /// Index into [`MARKERS`].
    pub(super) marker: usize,
    pub(super) line: u32,
    pub(super) before: &'a str,
    /// From the marker on. Another message may be glued to its end.
    pub(super) text: &'a str,
}

pub(super) fn messages(
    mut source: impl Read,
    advance: &dyn Fn(usize),
    mut found: impl FnMut(&Message<'_>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let searcher = SEARCHER.as_ref().map_err(|error| Fault::unreadable(error.to_string()))?;
    let mut buffer = vec![0; BEFORE + LONGEST + CHUNK];
    let (mut filled, mut start, mut line) = (0, 0, 1usize);
    loop {
        let (count, error) = fill(&mut source, &mut buffer[filled..]);
        advance(count);
        filled += count;
        let is_last = filled < buffer.len();
        // A marker near the end waits for the next round, when its whole message is in view.
        let end = if is_last { filled } else { filled - LONGEST };
        let (bytes, mut counted) = (&buffer[..filled], start);
        for hit in searcher.find_iter(&bytes[start..]).take_while(|hit| start + hit.start() < end) {
            let (at, marker) = (start + hit.start(), hit.pattern().as_usize());
            line += memchr_iter(b'\n', &bytes[counted..at]).count();
            counted = at;
            let before = plain(last_line(&bytes[at.saturating_sub(BEFORE)..at]));
            let text = plain(first_line(&bytes[at..filled.min(at + MARKERS[marker].reach)]));
            found(&Message {
                marker,
                line: u32::try_from(line).unwrap_or(u32::MAX),
                before: &before,
                text: &text,
            })?;
        }
        if is_last {
            return error.map_or(Ok(()), |error| Err(error.into()));
        }
        line += memchr_iter(b'\n', &bytes[counted..end]).count();
        buffer.copy_within(end - BEFORE..filled, 0);
        (filled, start) = (BEFORE + LONGEST, BEFORE);
    }
}

/// Fills `buffer` unless the stream ends or fails first.
fn fill(source: &mut impl Read, buffer: &mut [u8]) -> (usize, Option<std::io::Error>) {
    let mut filled = 0;
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return (filled, Some(error)),
        }
    }
    (filled, None)
}

fn first_line(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len())]
}

fn last_line(bytes: &[u8]) -> &[u8] {
    &bytes[memrchr2(b'\n', b'\r', bytes).map_or(0, |end| end + 1)..]
}

/// As text, without colour codes.
fn plain(bytes: &[u8]) -> Cow<'_, str> {
    let text =
        std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
    if !text.contains('\x1b') {
        return text;
    }
    let mut parts = text.split("\x1b[");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |(_, rest)| rest)
    });
    Cow::Owned([first].into_iter().chain(rest).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_found_once_and_whole_wherever_a_chunk_ends() {
        let message = "\x1b[36m[rank3]:\x1b[0m Watchdog caught collective operation timeout: it";
        for padding in (CHUNK - 200..CHUNK + BEFORE + 200).step_by(7) {
            let log =
                format!("\n\n{}\r{message}\nrest{}", "x".repeat(padding), "y".repeat(2 * LONGEST));
            let mut seen = Vec::new();
            let keep = |m: &Message<'_>| {
                seen.push((m.line, format!("{}{}", m.before, m.text)));
                Ok(())
            };
            messages(log.as_bytes(), &|_| {}, keep).unwrap();
            assert_eq!(
                seen,
                [(3, "[rank3]: Watchdog caught collective operation timeout: it".to_owned())]
            );
        }
    }
}
