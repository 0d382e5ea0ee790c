//! Reading a trace one event at a time.

use std::io::Read;
use std::path::Path;

use super::event::{Event, Places};
use crate::json::{RawValue, Stream};
use crate::{ErrorKind, Nanos, Rank, Result, input};

const KEPT_PROPERTIES: [&str; 2] = ["distributedInfo", "baseTimeNanoseconds"];

#[derive(Clone, Copy, PartialEq)]
enum State {
    Fresh,
    InBareArray,
    InTraceEvents,
    Finished,
}

/// Streams a bare array of events, or an object with `traceEvents`, in constant memory.
///
/// A cut-off or damaged trace gives the events before the fault, then one error that says where
/// the fault lies, then no more events.
pub struct TraceReader<'a> {
    stream: Stream<'a>,
    state: State,
    properties: Vec<(String, Vec<u8>)>,
}

impl<'a> TraceReader<'a> {
    /// Opens a plain or gzipped file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(input::open_binary(path)?, path)
    }

    /// Reads plain or gzipped bytes. Errors call them `name`.
    pub fn new(source: impl Read + Send + 'a, name: &Path) -> Result<Self> {
        let stream = Stream::new(input::decode(Box::new(source), name)?, name);
        Ok(Self { stream, state: State::Fresh, properties: Vec::new() })
    }

    /// The next event, or `None` at the end.
    #[inline]
    pub fn next_event(&mut self) -> Result<Option<Event<'_>>> {
        // Any early return leaves the reader finished.
        let mut state = std::mem::replace(&mut self.state, State::Finished);
        if state == State::Fresh {
            state = self.find_events()?;
        }
        if state == State::Finished {
            return Ok(None);
        }
        if self.stream.peek()? != b'{' {
            return self.finish(state).map(|()| None);
        }
        let (places, text) = self.stream.scan(Places::scan)?;
        self.state = state;
        Ok(Some(Event { text, places }))
    }

    /// Kineto's `distributedInfo.rank`. Like its neighbours it may follow the events, so ask last.
    pub fn rank(&self) -> Option<Rank> {
        self.distributed_info("rank").map(Rank::new)
    }

    /// Kineto's `distributedInfo.world_size`.
    pub fn world_size(&self) -> Option<u32> {
        self.distributed_info("world_size")
    }

    /// Kineto's `baseTimeNanoseconds`, from which its events' times count.
    pub fn base_time(&self) -> Option<Nanos> {
        self.property("baseTimeNanoseconds")?.time(0)
    }

    fn distributed_info(&self, key: &str) -> Option<u32> {
        self.property("distributedInfo")?.get(key)?.integer()?.try_into().ok()
    }

    fn property(&self, key: &str) -> Option<RawValue<'_>> {
        self.properties.iter().find(|(name, _)| name == key).map(|(_, text)| RawValue(text))
    }

    #[cold]
    fn find_events(&mut self) -> Result<State> {
        if self.stream.take(b'[')? {
            if matches!(self.stream.peek()?, b'{' | b']') {
                return Ok(State::InBareArray);
            }
        } else if self.stream.take(b'{')? && self.read_properties()? && self.stream.take(b'[')? {
            return Ok(State::InTraceEvents);
        }
        let message =
            "this is no trace: expected an array of events, or an object with `traceEvents`";
        Err(self.stream.error(ErrorKind::WrongFormat, message))
    }

    /// Reads to the end of the outer object, or to its events, and says whether it met them.
    fn read_properties(&mut self) -> Result<bool> {
        while let Some(key) = self.stream.key()? {
            if key == "traceEvents" {
                return Ok(true);
            }
            let value = self.stream.value()?;
            if KEPT_PROPERTIES.contains(&key.as_str()) {
                self.properties.retain(|(name, _)| *name != key);
                self.properties.push((key, value.as_bytes().to_vec()));
            }
        }
        Ok(false)
    }

    #[cold]
    fn finish(&mut self, state: State) -> Result<()> {
        if !self.stream.take(b']')? {
            return Err(self.stream.expected("an event"));
        }
        if state == State::InTraceEvents && self.read_properties()? {
            return Err(self.stream.expected("only one `traceEvents`"));
        }
        self.stream.expect_end()
    }
}
