//! Recording what is already instrumented with `tracing`.

use std::fmt;
use std::thread::{self, ThreadId};

use serde_json::Value;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Subscriber};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::{LookupSpan, SpanRef};

use super::Recorder;
use super::entry::{Args, Entry, Shape};

/// A `tracing` layer that records spans, from enter to exit and with their fields as arguments,
/// and events as instants. Spans made outside recorded steps are passed over.
///
/// One subscriber serves any number of ranks in a process:
///
/// ```
/// use ms_profiler::{Profiler, RecorderLayer};
/// use tracing_subscriber::prelude::*;
///
/// # let scratch = tempfile::tempdir()?;
/// # let output = scratch.path();
/// tracing_subscriber::registry().with(RecorderLayer::per_thread()).init();
/// std::thread::scope(|ranks| {
///     for rank in 0..2 {
///         ranks.spawn(move || {
///             let mut profiler = Profiler::builder().rank(rank).output_path(output).build()?;
///             profiler.start()?;
///             tracing::info_span!("forward", rank).in_scope(|| { /* work */ });
///             profiler.stop()
///         });
///     }
/// });
/// assert_eq!(std::fs::read_dir(output)?.count(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct RecorderLayer {
    fixed: Option<Recorder>,
}

/// A span's state, once for each layer that records it.
#[derive(Default)]
struct Tracked(Vec<Tracking>);

struct Tracking {
    layer: usize,
    recorder: Recorder,
    args: Args,
    /// The threads that are in the span, innermost last.
    stays: Vec<Stay>,
}

struct Stay {
    thread: ThreadId,
    /// `None` if it began outside the recorded steps.
    start: Option<u64>,
}

impl Tracking {
    fn enter(&mut self) {
        let start = self.recorder.is_recording().then(|| self.recorder.store.now());
        self.stays.push(Stay { thread: thread::current().id(), start });
    }

    /// A span can outlive its cycle, and must not fill the memory after it.
    fn exit(&mut self, name: &'static str) {
        let (end, thread) = (self.recorder.store.now(), thread::current().id());
        if let Some(place) = self.stays.iter().rposition(|stay| stay.thread == thread)
            && let Some(start) = self.stays.remove(place).start
            && self.recorder.is_recording()
        {
            let (name, args) = (name.into(), self.args.clone());
            self.recorder.store.add(Entry { name, start, end, shape: Shape::Span, args });
        }
    }
}

impl RecorderLayer {
    /// Sends all threads' spans to one recorder: for a process that is one rank.
    pub fn new(recorder: Recorder) -> Self {
        Self { fixed: Some(recorder) }
    }

    /// Sends each span to the [`Recorder::current`] of the thread that makes it, or else to its
    /// parent span's recorder. A span keeps its recorder when another thread enters it.
    pub fn per_thread() -> Self {
        Self { fixed: None }
    }

    /// A layer stays where it is once its subscriber is in use.
    fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    fn recorder_for<'a, S: LookupSpan<'a> + 'a>(
        &self,
        parent: impl FnOnce() -> Option<SpanRef<'a, S>>,
    ) -> Option<Recorder> {
        let inherited = || self.with_tracking(parent(), |tracking| tracking.recorder.clone());
        self.fixed
            .clone()
            .or_else(Recorder::current)
            .or_else(inherited)
            .filter(Recorder::is_recording)
    }

    fn with_tracking<'a, S: LookupSpan<'a>, T>(
        &self,
        span: Option<SpanRef<'a, S>>,
        act: impl FnOnce(&mut Tracking) -> T,
    ) -> Option<T> {
        let span = span?;
        let mut extensions = span.extensions_mut();
        let Tracked(all) = extensions.get_mut()?;
        all.iter_mut().find(|tracking| tracking.layer == self.identity()).map(act)
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for RecorderLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let Some(recorder) = self.recorder_for(|| span.parent()) else { return };
        let mut args = Args::default();
        attributes.record(&mut args);
        let mut extensions = span.extensions_mut();
        let mut tracked: Tracked = extensions.remove().unwrap_or_default();
        tracked.0.push(Tracking { layer: self.identity(), recorder, args, stays: Vec::new() });
        extensions.insert(tracked);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        // A field's `Debug` may itself use `tracing`, so it runs outside the span's lock.
        if self.with_tracking(context.span(id), |_| ()).is_some() {
            let mut fresh = Args::default();
            values.record(&mut fresh);
            self.with_tracking(context.span(id), |tracking| {
                fresh.0.into_iter().for_each(|(key, value)| tracking.args.set(key, value));
            });
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        self.with_tracking(context.span(id), Tracking::enter);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let Some(name) = context.metadata(id).map(tracing::Metadata::name) else { return };
        self.with_tracking(context.span(id), |tracking| tracking.exit(name));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let Some(recorder) = self.recorder_for(|| context.event_span(event)) else { return };
        let mut args = Args::default();
        event.record(&mut args);
        let message = args.0.iter().position(|(key, _)| *key == "message");
        let name = match message.map(|place| args.0.remove(place)) {
            Some((_, Value::String(message))) => message.into(),
            _ => event.metadata().name().into(),
        };
        recorder.mark(name, Shape::Instant, args);
    }
}

impl Visit for Args {
    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(
            field.name(),
            if value.is_finite() { value.into() } else { value.to_string().into() },
        );
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value.into());
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value.into());
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}").into());
    }
}
