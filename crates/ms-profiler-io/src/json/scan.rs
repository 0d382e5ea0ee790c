//! Finding where values end. Each function takes a position and returns the one after its value.

use std::ops::Range;

const MAX_DEPTH: u32 = 128;

#[derive(Debug)]
pub(crate) enum Stop {
    /// The bytes end inside the value.
    Incomplete,
    /// What was expected, and where.
    Expected(&'static str, usize),
}

pub(crate) type Scan<T = usize> = Result<T, Stop>;

/// The next byte that is not white space, and its position.
#[inline(always)]
pub(crate) fn token(bytes: &[u8], mut at: usize) -> Scan<(u8, usize)> {
    // Most writers put no space or one space between tokens.
    match bytes.get(at..).and_then(<[u8]>::first_chunk) {
        Some(&[byte, _]) if byte > b' ' => return Ok((byte, at)),
        Some(&[b' ', byte]) if byte > b' ' => return Ok((byte, at + 1)),
        _ => {}
    }
    loop {
        match bytes.get(at) {
            Some(b' ' | b'\n' | b'\r' | b'\t') => at += 1,
            Some(&byte) => return Ok((byte, at)),
            None => return Err(Stop::Incomplete),
        }
    }
}

/// `at` is the opening quote. Eight bytes are searched at a time, as strings are most of a trace.
#[inline(always)]
pub(crate) fn string(bytes: &[u8], mut at: usize) -> Scan {
    const ONES: u64 = u64::MAX / 255;
    let marks = |word: u64, byte: u8| {
        let differences = word ^ (ONES * u64::from(byte));
        differences.wrapping_sub(ONES) & !differences & (ONES << 7)
    };
    at += 1;
    while let Some(chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(*chunk);
        let (quotes, escapes) = (marks(word, b'"'), marks(word, b'\\'));
        if quotes | escapes == 0 {
            at += 8;
        } else if quotes.trailing_zeros() < escapes.trailing_zeros() {
            return Ok(at + quotes.trailing_zeros() as usize / 8 + 1);
        } else {
            at += escapes.trailing_zeros() as usize / 8 + 2;
        }
    }
    loop {
        match bytes.get(at).ok_or(Stop::Incomplete)? {
            b'"' => return Ok(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// A number or a bare word. Python's `NaN` and `Infinity` pass.
#[inline(always)]
fn scalar(bytes: &[u8], start: usize) -> Scan {
    const IS_PART: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte < 128 {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
            byte += 1;
        }
        table
    };
    match bytes[start..].iter().position(|byte| !IS_PART[usize::from(*byte)]) {
        None => Err(Stop::Incomplete),
        Some(0) => Err(Stop::Expected("a value", start)),
        Some(length) => Ok(start + length),
    }
}

/// `at` is the value's first byte.
#[inline(always)]
pub(crate) fn value(bytes: &[u8], at: usize, depth: u32) -> Scan {
    match bytes.get(at).ok_or(Stop::Incomplete)? {
        b'"' => string(bytes, at),
        b'{' | b'[' => container(bytes, at, depth + 1),
        _ => scalar(bytes, at),
    }
}

fn container(bytes: &[u8], at: usize, depth: u32) -> Scan {
    if depth > MAX_DEPTH {
        return Err(Stop::Expected("at most 128 levels of nesting", at));
    }
    if bytes[at] == b'{' {
        return object(bytes, at, depth, |_, _| {});
    }
    let (mut byte, mut at) = token(bytes, at + 1)?;
    while byte != b']' {
        (byte, at) = after_item(bytes, value(bytes, at, depth)?, b']')?;
    }
    Ok(at + 1)
}

/// `at` is the opening brace. `visit` gets each key, without its quotes, and its value's place.
#[inline(always)]
pub(crate) fn object(
    bytes: &[u8],
    at: usize,
    depth: u32,
    mut visit: impl FnMut(&[u8], Range<usize>),
) -> Scan {
    let (mut byte, mut at) = token(bytes, at + 1)?;
    while byte != b'}' {
        let (key, place) = member(bytes, at, depth)?;
        visit(&bytes[key], place.clone());
        (byte, at) = after_item(bytes, place.end, b'}')?;
    }
    Ok(at + 1)
}

/// The places of a key, without its quotes, and of its value.
#[inline(always)]
pub(crate) fn member(bytes: &[u8], at: usize, depth: u32) -> Scan<(Range<usize>, Range<usize>)> {
    let (key, after_colon) = key(bytes, at)?;
    let (_, start) = token(bytes, after_colon)?;
    Ok((key, start..value(bytes, start, depth)?))
}

/// A key's place without its quotes, and the position after its colon.
#[inline(always)]
pub(crate) fn key(bytes: &[u8], at: usize) -> Scan<(Range<usize>, usize)> {
    if *bytes.get(at).ok_or(Stop::Incomplete)? != b'"' {
        return Err(Stop::Expected("a key in double quotes", at));
    }
    let end = string(bytes, at)?;
    match token(bytes, end)? {
        (b':', colon) => Ok((at + 1..end - 1, colon + 1)),
        (_, other) => Err(Stop::Expected("a colon", other)),
    }
}

/// The first token of the next item, or the closing bracket. A trailing comma passes.
#[inline(always)]
pub(crate) fn after_item(bytes: &[u8], at: usize, closing: u8) -> Scan<(u8, usize)> {
    match token(bytes, at)? {
        (b',', comma) => token(bytes, comma + 1),
        (byte, at) if byte == closing => Ok((byte, at)),
        (_, at) => Err(Stop::Expected("a comma or a closing bracket", at)),
    }
}
