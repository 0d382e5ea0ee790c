//! One event, borrowed from the reader's window.

use std::borrow::Cow;
use std::ops::Range;

use crate::Nanos;
use crate::decimal::MICROS;
use crate::json::RawValue;
use crate::json::scan::{self, Scan};

/// What an event marks: its `ph`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// A span with a duration.
    Complete,
    /// A span's start.
    Begin,
    /// The end of the thread's latest begun span.
    End,
    /// A moment.
    Instant,
    /// A sample of a value.
    Counter,
    /// The name or order of a process or thread.
    Metadata,
    /// An arrow's tail.
    FlowStart,
    /// An arrow's head.
    FlowEnd,
    /// Anything else.
    Other,
}

/// Where the usual members lie in an event's text. An absent one is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Places {
    phase: Range<u32>,
    name: Range<u32>,
    category: Range<u32>,
    process: Range<u32>,
    thread: Range<u32>,
    start: Range<u32>,
    duration: Range<u32>,
    args: Range<u32>,
}

impl Places {
    #[inline]
    pub(super) fn scan(bytes: &[u8]) -> Scan<(Self, usize)> {
        let mut places = Self::default();
        let length = scan::object(bytes, 0, 0, |key, place| {
            let slot = match key {
                b"ph" => &mut places.phase,
                b"name" => &mut places.name,
                b"cat" => &mut places.category,
                b"pid" => &mut places.process,
                b"tid" => &mut places.thread,
                b"ts" => &mut places.start,
                b"dur" => &mut places.duration,
                b"args" => &mut places.args,
                _ => return,
            };
            // The stream's limit on a value's size keeps these within 32 bits.
            *slot = place.start as u32..place.end as u32;
        })?;
        Ok((places, length))
    }
}

/// An event of a trace. Members are decoded when asked for, and an absent text is empty.
#[derive(Clone, Debug)]
pub struct Event<'a> {
    pub(super) text: &'a [u8],
    pub(super) places: Places,
}

impl<'a> Event<'a> {
    /// `ph`.
    #[inline]
    pub fn phase(&self) -> Phase {
        match self.member(&self.places.phase).unquoted() {
            b"X" => Phase::Complete,
            b"B" => Phase::Begin,
            b"E" => Phase::End,
            b"i" | b"I" => Phase::Instant,
            b"C" => Phase::Counter,
            b"M" => Phase::Metadata,
            b"s" => Phase::FlowStart,
            b"f" => Phase::FlowEnd,
            _ => Phase::Other,
        }
    }

    /// `name`.
    #[inline]
    pub fn name(&self) -> Cow<'a, str> {
        self.member(&self.places.name).text()
    }

    /// `cat`.
    #[inline]
    pub fn category(&self) -> Cow<'a, str> {
        self.member(&self.places.category).text()
    }

    /// `pid`, which is a number or a name.
    #[inline]
    pub fn process(&self) -> RawValue<'a> {
        self.member(&self.places.process)
    }

    /// `tid`, which is a number or a name.
    #[inline]
    pub fn thread(&self) -> RawValue<'a> {
        self.member(&self.places.thread)
    }

    /// `ts`, from a number or a string.
    #[inline]
    pub fn start(&self) -> Option<Nanos> {
        self.member(&self.places.start).time(MICROS)
    }

    /// `dur`, from a number or a string.
    #[inline]
    pub fn duration(&self) -> Option<Nanos> {
        self.member(&self.places.duration).time(MICROS)
    }

    /// `args`.
    #[inline]
    pub fn args(&self) -> RawValue<'a> {
        self.member(&self.places.args)
    }

    /// The whole event, for its other members.
    #[inline]
    pub fn raw(&self) -> RawValue<'a> {
        RawValue(self.text)
    }

    #[inline]
    fn member(&self, place: &Range<u32>) -> RawValue<'a> {
        RawValue(&self.text[place.start as usize..place.end as usize])
    }
}
