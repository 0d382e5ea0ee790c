//! A window that moves over a JSON file, one value at a time.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::RawValue;
use super::scan::{self, Scan, Stop};
use crate::input::Input;
use crate::{Error, ErrorKind, Result};

/// Small enough to stay in the processor's cache between the read and the scan.
const WINDOW: usize = 128 << 10;
const MAX_VALUE: usize = 64 << 20;

pub(crate) struct Stream<'a> {
    source: Input<'a>,
    path: PathBuf,
    window: Vec<u8>,
    position: usize,
    /// The bytes that came before the window.
    passed: u64,
    /// Held back until the bytes before it are used up.
    failure: Option<io::Error>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(source: Input<'a>, path: &Path) -> Self {
        Self {
            source,
            path: path.to_owned(),
            window: Vec::new(),
            position: 0,
            passed: 0,
            failure: None,
        }
    }

    /// Runs a scanner on the unread bytes, and steps over the length that it returns.
    #[inline]
    pub(crate) fn scan<T>(
        &mut self,
        scanner: impl Fn(&[u8]) -> Scan<(T, usize)>,
    ) -> Result<(T, &[u8])> {
        loop {
            let start = self.position;
            match scanner(&self.window[start..]) {
                Ok((result, length)) => {
                    self.position += length;
                    return Ok((result, &self.window[start..self.position]));
                }
                Err(Stop::Incomplete) => self.refill()?,
                Err(Stop::Expected(what, at)) => {
                    self.position += at;
                    return Err(self.expected(what));
                }
            }
        }
    }

    /// The next byte that is neither white space nor a comma. It stays unread.
    #[inline]
    pub(crate) fn peek(&mut self) -> Result<u8> {
        loop {
            match self.window.get(self.position) {
                Some(b' ' | b'\n' | b'\r' | b'\t' | b',') => self.position += 1,
                Some(&byte) => return Ok(byte),
                None => self.refill()?,
            }
        }
    }

    /// Steps over the next byte if it is this one.
    #[inline]
    pub(crate) fn take(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == byte;
        self.position += usize::from(found);
        Ok(found)
    }

    pub(crate) fn enter_object(&mut self) -> Result<()> {
        if self.take(b'{')? { Ok(()) } else { Err(self.expected("an object")) }
    }

    /// The next key of the object that was entered, or `None` after its end.
    pub(crate) fn key(&mut self) -> Result<Option<String>> {
        if self.take(b'}')? {
            return Ok(None);
        }
        let (key, bytes) = self.scan(|bytes| scan::key(bytes, 0))?;
        Ok(Some(RawValue(&bytes[..=key.end]).text().into_owned()))
    }

    pub(crate) fn value(&mut self) -> Result<RawValue<'_>> {
        self.peek()?;
        Ok(RawValue(self.scan(|bytes| Ok(((), scan::value(bytes, 0, 0)?)))?.1))
    }

    /// Fails if more follows, as when two files were joined, or if a checksum is wrong.
    pub(crate) fn expect_end(&mut self) -> Result<()> {
        match self.peek() {
            Ok(_) => Err(self.expected("the end of the file")),
            Err(error) if error.kind() == ErrorKind::CutOff => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn expected(&self, what: &str) -> Error {
        let offset = self.passed + self.position as u64;
        self.error(
            ErrorKind::Invalid,
            format!("expected {what} at byte {offset}; the rest was not read"),
        )
    }

    pub(crate) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, message).at(&self.path)
    }

    #[cold]
    fn refill(&mut self) -> Result<()> {
        self.passed += self.position as u64;
        self.window.drain(..self.position);
        self.position = 0;
        let kept = self.window.len();
        if kept >= MAX_VALUE {
            let message = format!("the value at byte {} exceeds 64 MiB", self.passed);
            return Err(self.error(ErrorKind::TooLarge, message));
        }
        if self.failure.is_none() {
            // Doubling keeps the rescans of a long value linear.
            let wanted = kept.max(WINDOW);
            self.window.reserve(wanted);
            self.failure =
                self.source.by_ref().take(wanted as u64).read_to_end(&mut self.window).err();
        }
        let end = self.passed + kept as u64;
        match &self.failure {
            _ if self.window.len() > kept => Ok(()),
            Some(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
                Err(Error::reading(&self.path, cause).near(format_args!("after byte {end}")))
            }
            _ if end == 0 => Err(self.error(ErrorKind::CutOff, "the file is empty")),
            _ => Err(self.error(ErrorKind::CutOff, format!("the file is cut off at byte {end}"))),
        }
    }
}
