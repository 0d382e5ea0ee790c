//! Reads files as editors save them.

use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use crate::Error;

const MAX_JSON_BYTES: u64 = 64 << 20;

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(
            &rest.as_chunks::<2>().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>(),
        )
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

pub(crate) fn read_json<T: DeserializeOwned>(
    path: &Path,
    expected: &'static str,
) -> Result<T, Error> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_JSON_BYTES + 1).read_to_end(&mut bytes));
    read.map_err(|source| Error::Open { path: path.to_owned(), source })?;
    let invalid = |cause: String| Error::Invalid { path: path.to_owned(), expected, cause };
    if bytes.len() as u64 > MAX_JSON_BYTES {
        return Err(invalid(format!("it is larger than {} MiB", MAX_JSON_BYTES >> 20)));
    }
    serde_json::from_str(&decode(&bytes)).map_err(|error| invalid(error.to_string()))
}
