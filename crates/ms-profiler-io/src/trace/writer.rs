//! Writing a trace one event at a time.

use std::io::{self, Write};

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::{Event, RawValue};
use crate::Nanos;

/// A row of the timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Track {
    process: u32,
    thread: u32,
}

impl Track {
    /// The row of a thread in a process.
    pub const fn new(process: u32, thread: u32) -> Self {
        Self { process, thread }
    }
}

/// Writes a bare array of events, as the vendor does.
///
/// Give times relative to a nearby base: viewers read them as floats, which cannot hold Unix time
/// to the nanosecond. Spans on one track must nest.
///
/// ```
/// use ms_profiler_io::Nanos;
/// use ms_profiler_io::trace::{TraceReader, TraceWriter, Track};
///
/// let mut writer = TraceWriter::new(Vec::new());
/// writer.span(Track::new(1, 1), "forward", Nanos::ZERO, Nanos::new(1_500), None::<&()>)?;
/// let bytes = writer.finish()?;
///
/// let mut reader = TraceReader::new(&bytes[..], "in memory")?;
/// assert_eq!(reader.next_event()?.and_then(|span| span.duration()), Some(Nanos::new(1_500)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct TraceWriter<W> {
    out: W,
    started: bool,
}

impl<W: Write> TraceWriter<W> {
    /// Writes to `out`, which should be buffered.
    pub fn new(out: W) -> Self {
        Self { out, started: false }
    }

    /// Names the track's process.
    pub fn name_process(&mut self, track: Track, name: &str) -> io::Result<()> {
        self.begin('M', track, "process_name")?;
        self.end(Some(&json!({ "name": name })))
    }

    /// Names the track's thread.
    pub fn name_thread(&mut self, track: Track, name: &str) -> io::Result<()> {
        self.begin('M', track, "thread_name")?;
        self.end(Some(&json!({ "name": name })))
    }

    /// Writes a span. `args` must serialise as a map.
    pub fn span(
        &mut self,
        track: Track,
        name: &str,
        start: Nanos,
        duration: Nanos,
        args: Option<&impl Serialize>,
    ) -> io::Result<()> {
        self.begin('X', track, name)?;
        write!(self.out, r#","ts":{},"dur":{}"#, start.micros(), duration.micros())?;
        self.end(args)
    }

    /// Writes a moment. `args` must serialise as a map.
    pub fn instant(
        &mut self,
        track: Track,
        name: &str,
        time: Nanos,
        args: Option<&impl Serialize>,
    ) -> io::Result<()> {
        self.begin('i', track, name)?;
        write!(self.out, r#","ts":{},"s":"t""#, time.micros())?;
        self.end(args)
    }

    /// Writes a counter's sample. JSON has no infinity or NaN, so such a sample becomes a moment.
    pub fn counter(&mut self, track: Track, name: &str, time: Nanos, value: f64) -> io::Result<()> {
        if !value.is_finite() {
            return self.instant(track, name, time, Some(&json!({ "value": value.to_string() })));
        }
        self.begin('C', track, name)?;
        write!(self.out, r#","ts":{}"#, time.micros())?;
        self.end(Some(&json!({ "value": value })))
    }

    /// Writes an event of another trace on `track`, `shift` later, and with `id` in place of its
    /// own, if given. What the reader let pass but is not strict JSON is written as a string.
    pub fn copy(
        &mut self,
        event: &Event<'_>,
        track: Track,
        shift: Nanos,
        id: Option<u64>,
    ) -> io::Result<()> {
        self.open(track)?;
        if let Some(start) = event.start() {
            write!(self.out, r#","ts":{}"#, (start + shift).micros())?;
        }
        if let Some(duration) = event.duration() {
            write!(self.out, r#","dur":{}"#, duration.micros())?;
        }
        for (key, value) in event.raw().members() {
            match (key, id) {
                (b"pid" | b"tid" | b"ts" | b"dur", _) => {}
                (b"id", Some(id)) => write!(self.out, r#","id":{id}"#)?,
                _ => {
                    self.out.write_all(b",")?;
                    self.strict_member(key, value)?;
                }
            }
        }
        self.out.write_all(b"}")
    }

    /// Closes the array and hands the destination back.
    pub fn finish(mut self) -> io::Result<W> {
        self.out.write_all(if self.started { b"\n]\n" } else { b"[]\n" })?;
        Ok(self.out)
    }

    fn strict_member(&mut self, key: &[u8], value: RawValue<'_>) -> io::Result<()> {
        serde_json::to_writer(&mut self.out, &String::from_utf8_lossy(key))?;
        self.out.write_all(b":")?;
        let text = std::str::from_utf8(value.as_bytes());
        if text.is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok()) {
            return self.out.write_all(value.as_bytes());
        }
        if value.members().next().is_none() {
            return Ok(serde_json::to_writer(&mut self.out, &value.text())?);
        }
        for (index, (key, value)) in value.members().enumerate() {
            self.out.write_all(if index == 0 { b"{" } else { b"," })?;
            self.strict_member(key, value)?;
        }
        self.out.write_all(b"}")
    }

    fn open(&mut self, track: Track) -> io::Result<()> {
        let separator = if std::mem::replace(&mut self.started, true) { ',' } else { '[' };
        write!(self.out, "{separator}\n{{\"pid\":{},\"tid\":{}", track.process, track.thread)
    }

    fn begin(&mut self, phase: char, track: Track, name: &str) -> io::Result<()> {
        self.open(track)?;
        write!(self.out, r#","ph":"{phase}","name":"#)?;
        Ok(serde_json::to_writer(&mut self.out, name)?)
    }

    fn end(&mut self, args: Option<&impl Serialize>) -> io::Result<()> {
        if let Some(args) = args {
            self.out.write_all(br#","args":"#)?;
            serde_json::to_writer(&mut self.out, args)?;
        }
        self.out.write_all(b"}")
    }
}
