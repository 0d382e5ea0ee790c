//! Reading a trace one event at a time.

use std::fmt;
use std::io::Read;
use std::path::Path;

use super::event::{Event, Places};
use crate::json::{RawValue, Stream};
use crate::{ErrorKind, Nanos, Rank, Result, input};

#[derive(Clone, Copy, Debug, PartialEq)]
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
    /// Kineto's `distributedInfo`, as JSON.
    distributed_info: Vec<u8>,
    base_time: Option<Nanos>,
}

impl<'a> TraceReader<'a> {
    /// Opens a plain or gzipped file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::new(input::open_binary(path)?, path)
    }

    /// Reads plain or gzipped bytes. Errors call them `name`.
    pub fn new(source: impl Read + Send + 'a, name: impl AsRef<Path>) -> Result<Self> {
        let name = name.as_ref();
        let stream = Stream::new(input::decode(Box::new(source), name)?, name);
        Ok(Self { stream, state: State::Fresh, distributed_info: Vec::new(), base_time: None })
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
        self.base_time
    }

    fn distributed_info(&self, key: &str) -> Option<u32> {
        RawValue(&self.distributed_info).get(key)?.integer()?.try_into().ok()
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
            match key.as_str() {
                "distributedInfo" => self.distributed_info = value.as_bytes().to_vec(),
                "baseTimeNanoseconds" => self.base_time = value.integer().map(Nanos::new),
                _ => {}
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

impl fmt::Debug for TraceReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TraceReader").field("state", &self.state).finish_non_exhaustive()
    }
}
