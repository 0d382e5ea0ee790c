//! UTF-16, as spreadsheets and PowerShell save text, read as UTF-8.

use std::io::{self, Cursor, Read};

const CHUNK_BYTES: u64 = 16 << 10;

pub(super) struct Utf16Reader<R> {
    inner: R,
    unit: fn([u8; 2]) -> u16,
    /// Bytes of a character whose end has not been read yet.
    pending: Vec<u8>,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16Reader<R> {
    pub(super) fn new(inner: R, unit: fn([u8; 2]) -> u16) -> Self {
        Self { inner, unit, pending: Vec::new(), decoded: Cursor::default() }
    }

    /// Returns whether there was more input.
    fn decode_chunk(&mut self) -> io::Result<bool> {
        if (&mut self.inner).take(CHUNK_BYTES).read_to_end(&mut self.pending)? == 0 {
            return if self.pending.is_empty() {
                Ok(false)
            } else {
                Err(io::ErrorKind::UnexpectedEof.into())
            };
        }
        let mut units: Vec<u16> =
            self.pending.as_chunks().0.iter().copied().map(self.unit).collect();
        units.pop_if(|last| (0xd800..0xdc00).contains(last));
        self.pending.drain(..2 * units.len());
        self.decoded = Cursor::new(String::from_utf16_lossy(&units));
        Ok(true)
    }
}

impl<R: Read> Read for Utf16Reader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.decoded.read(buffer)?;
            if count > 0 || buffer.is_empty() || !self.decode_chunk()? {
                return Ok(count);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_survive_chunk_borders_and_half_a_one_is_a_cut() {
        let text = format!("a{}", "\u{1f600}".repeat(CHUNK_BYTES as usize));
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let decode = |bytes| io::read_to_string(Utf16Reader::new(bytes, u16::from_le_bytes));
        assert_eq!(decode(&bytes[..]).unwrap(), text);
        assert_eq!(decode(&bytes[..3]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
    }
}
