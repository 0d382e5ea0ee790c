//! A timeline from a trace of any producer, in one pass. Events come in any order, and the names
//! of processes may come last, so each producer's part collects first and decides at the end.

mod ascend;
mod host;
mod kineto;

use std::path::Path;

use foldhash::HashMap;
use ms_profiler_io::Error;
use ms_profiler_io::trace::{Event, Phase, STEP_PREFIX, TraceReader};

use self::ascend::Ascend;
use self::host::Host;
use self::kineto::Kineto;
use crate::model::{Interval, Names, Timeline};
use crate::{Nanos, Rank};

/// Times below this, the year 2001, count from a base and not from 1970.
const EARLIEST_UNIX_TIME: Nanos = Nanos::new(1_000_000_000_000_000_000);

#[derive(Default)]
pub(super) struct Trace {
    /// In Unix time, if the base is known.
    pub(super) timeline: Timeline,
    pub(super) base: Nanos,
    pub(super) rank: Option<Rank>,
    pub(super) world_size: Option<u32>,
    pub(super) fault: Option<Error>,
    /// Spans whose times could not be read.
    pub(super) untimed: usize,
}

/// A process and a thread, as numbers of their spellings.
type Track = (u32, u32);

/// A span whose meaning depends on its track's name.
#[derive(Clone, Copy)]
struct Span {
    time: Interval,
    track: Track,
    name: u32,
}

#[derive(Default)]
struct Collector {
    names: Names,
    step_starts: Vec<(Nanos, u64)>,
    spans: Vec<Span>,
    begun: HashMap<Track, Vec<(Nanos, String)>>,
    untimed: usize,
    ascend: Ascend,
    kineto: Kineto,
    host: Host,
}

/// `base` is used unless the trace has its own or is in Unix time already.
pub(super) fn read(path: &Path, base: Nanos) -> Trace {
    let mut reader = match TraceReader::open(path) {
        Ok(reader) => reader,
        Err(error) => return Trace { fault: Some(error), ..Trace::default() },
    };
    let mut collector = Collector::default();
    let fault = loop {
        match reader.next_event() {
            Ok(Some(event)) if is_merged_mark(&event) => return Trace::default(),
            Ok(Some(event)) => collector.add(&event),
            ended => break ended.err(),
        }
    };
    let untimed = collector.untimed;
    let mut timeline = collector.finish();
    let is_relative = timeline.start().is_none_or(|start| start < EARLIEST_UNIX_TIME);
    let base = if is_relative { reader.base_time().unwrap_or(base) } else { Nanos::ZERO };
    shift(&mut timeline, base);
    Trace { timeline, base, rank: reader.rank(), world_size: reader.world_size(), fault, untimed }
}

fn is_merged_mark(event: &Event<'_>) -> bool {
    event.phase() == Phase::Metadata
        && event.args().get("name").is_some_and(|name| name.text() == super::MERGED_MARK)
}

fn shift(timeline: &mut Timeline, base: Nanos) {
    let Timeline { runs, calls, copies, computing, step_starts, .. } = timeline;
    let times =
        runs.iter_mut().map(|run| &mut run.time).chain(calls.iter_mut().map(|call| &mut call.time));
    for time in
        times.chain(copies.iter_mut().map(|copy| &mut copy.0)).chain(computing.iter_mut().flatten())
    {
        *time = Interval { start: time.start + base, end: time.end + base };
    }
    step_starts.iter_mut().for_each(|(start, _)| *start += base);
}

/// The step whose span had begun last at a moment. Earlier moments go to the first step.
fn step_at(step_starts: &[(Nanos, u64)], time: Nanos) -> Option<u64> {
    let begun = step_starts.partition_point(|(start, _)| *start <= time);
    step_starts.get(begun.saturating_sub(1)).map(|(_, step)| *step)
}

impl Collector {
    fn add(&mut self, event: &Event<'_>) {
        match event.phase() {
            Phase::Complete => self.untimed += usize::from(self.add_complete(event).is_none()),
            Phase::Begin => {
                let track = self.track(event);
                self.begun
                    .entry(track)
                    .or_default()
                    .extend(event.start().map(|start| (start, event.name().into_owned())));
            }
            Phase::End => {
                let track = self.track(event);
                if let Some(((start, name), end)) =
                    self.begun.get_mut(&track).and_then(Vec::pop).zip(event.start())
                {
                    let time = Interval::new(start, end - start);
                    if !self.add_step(&name, start) {
                        self.spans.push(Span { time, track, name: self.names.number(&name) });
                    }
                }
            }
            Phase::Metadata => {
                let track = self.track(event);
                self.ascend.add_track_name(event, track);
            }
            Phase::FlowStart | Phase::FlowEnd => self.ascend.add_flow(event),
            _ => {}
        }
    }

    /// `None` if a time that is needed cannot be read.
    fn add_complete(&mut self, event: &Event<'_>) -> Option<()> {
        let time = || Some(Interval::new(event.start()?, event.duration()?));
        let category = event.category();
        match &*category {
            "kernel" | "Kernel" => self.kineto.add_kernel(event, time()?, &mut self.names),
            "gpu_memcpy" | "gpu_memset" | "Memcpy" | "Memset" => {
                self.kineto.add_copy(event, time()?)
            }
            "cuda_runtime" | "cuda_driver" | "Runtime" => self.kineto.add_launch(event),
            "python_function"
            | "gpu_user_annotation"
            | "cuda_sync"
            | "overhead"
            | "enqueue"
            | "dequeue"
            | "Trace" => {}
            _ => {
                let name = event.name();
                if name.starts_with(STEP_PREFIX) && self.add_step(&name, event.start()?) {
                    return Some(());
                }
                let is_framework = matches!(&*category, "cpu_op" | "user_annotation" | "Operator");
                if is_framework && (self.kineto.saw_device() || self.ascend.saw_device()) {
                    return Some(());
                }
                let span = Span { time: time()?, track: self.track(event), name: 0 };
                let claimed = self.host.claims(event, &name, span, &mut self.names)
                    || (!is_framework && self.ascend.claims(event, &name, span, &mut self.names));
                // An annotation also covers the time in which its thread waits.
                if !claimed && category != "user_annotation" {
                    self.spans.push(Span { name: self.names.number(&name), ..span });
                }
            }
        }
        Some(())
    }

    fn add_step(&mut self, name: &str, start: Nanos) -> bool {
        let step = name.strip_prefix(STEP_PREFIX).and_then(|number| number.trim().parse().ok());
        self.step_starts.extend(step.map(|step| (start, step)));
        step.is_some()
    }

    fn track(&mut self, event: &Event<'_>) -> Track {
        (self.names.number(&event.process().text()), self.names.number(&event.thread().text()))
    }

    fn finish(mut self) -> Timeline {
        self.step_starts.sort();
        let mut timeline =
            Timeline { step_starts: self.step_starts, names: self.names, ..Timeline::default() };
        if self.kineto.saw_device() {
            self.kineto.finish(&mut timeline);
        } else if self.ascend.saw_device() {
            self.ascend.finish(&self.spans, &mut timeline);
        } else {
            self.spans.retain(|span| !self.ascend.is_redundant(span));
            self.host.finish(self.spans, &mut timeline);
        }
        timeline
    }
}
