//! Writing a recording as a trace.

use std::cmp::Reverse;
use std::io::{self, Write};

use ms_profiler_io::Rank;
use ms_profiler_io::trace::{NestingRows, STEP_PREFIX, TraceWriter, Track};
use serde_json::json;

use super::calibration::Window;
use super::entry::{Args, Shape};
use super::store::ThreadEvents;
use crate::AnalyseOptions;

type Trace<'a> = TraceWriter<&'a mut dyn Write>;

pub(super) struct StepSpan {
    pub(super) number: u64,
    pub(super) start: u64,
    pub(super) end: u64,
}

pub(super) struct Recording {
    pub(super) window: Window,
    pub(super) steps: Vec<StepSpan>,
    pub(super) threads: Vec<ThreadEvents>,
    pub(super) dropped: u64,
}

struct SpanView<'a> {
    name: &'a str,
    start: u64,
    end: u64,
    args: Option<&'a Args>,
}

impl Recording {
    pub(super) fn write(
        &self,
        out: &mut dyn Write,
        rank: Rank,
        options: &AnalyseOptions,
    ) -> io::Result<()> {
        let mut trace = TraceWriter::new(out);
        // Perfetto reserves process 0 and thread 0 for the idle task.
        let process = rank.get().saturating_add(1);
        let mut spare_ids = self.threads.iter().map(|thread| thread.id).max().unwrap_or(0) + 1..;
        let mut spare_track = || Track::new(process, spare_ids.next().unwrap_or(u32::MAX));

        // Steps have their own track, as a span may stay open from one into the next.
        let steps = spare_track();
        trace.name_process(steps, &format!("Host, rank {rank}"))?;
        trace.name_thread(steps, "Steps")?;
        for step in self.steps.iter().filter(|step| options.includes(step.number)) {
            let name = format!("{STEP_PREFIX}{}", step.number);
            let (start, end) = self.window.times(step.start, step.end);
            trace.span(steps, &name, start, end - start, None::<&Args>)?;
        }
        if self.dropped > 0 {
            let end = self.window.elapsed(self.window.end.ticks);
            trace.instant(steps, "Dropped events", end, Some(&json!({ "count": self.dropped })))?;
        }
        for thread in &self.threads {
            self.write_thread(
                &mut trace,
                Track::new(process, thread.id),
                thread,
                options,
                &mut spare_track,
            )?;
        }
        trace.finish().map(drop)
    }

    fn write_thread(
        &self,
        trace: &mut Trace<'_>,
        track: Track,
        thread: &ThreadEvents,
        options: &AnalyseOptions,
        spare_track: &mut dyn FnMut() -> Track,
    ) -> io::Result<()> {
        trace.name_thread(track, &thread.name)?;
        let plain =
            thread.blocks.iter().flatten().filter(|span| self.is_wanted(span.start, options));
        let mut spans: Vec<SpanView<'_>> = plain
            .map(|span| SpanView { name: span.name, start: span.start, end: span.end, args: None })
            .collect();
        for entry in thread.entries.iter().filter(|entry| self.is_wanted(entry.start, options)) {
            let (name, time) = (&*entry.name, self.window.elapsed(entry.start));
            let args = Some(&entry.args).filter(|args| !args.0.is_empty());
            match entry.shape {
                Shape::Span => {
                    spans.push(SpanView { name, start: entry.start, end: entry.end, args })
                }
                Shape::Instant => trace.instant(track, name, time, args)?,
                Shape::Counter(value) => trace.counter(track, name, time, value)?,
            }
        }
        spans.sort_unstable_by_key(|span| {
            (span.start.max(self.window.start.ticks), Reverse(span.end))
        });

        let (mut rows, mut tracks) = (NestingRows::new(), vec![track]);
        for span in &spans {
            let (start, end) = self.window.times(span.start, span.end);
            let row = rows.place(start, end);
            if row == tracks.len() {
                tracks.push(spare_track());
                trace.name_thread(tracks[row], &format!("{} (overlapping)", thread.name))?;
            }
            trace.span(tracks[row], span.name, start, end - start, span.args)?;
        }
        Ok(())
    }

    fn is_wanted(&self, start: u64, options: &AnalyseOptions) -> bool {
        let begun = self.steps.partition_point(|step| step.start <= start);
        self.steps.get(begun.saturating_sub(1)).is_none_or(|step| options.includes(step.number))
    }
}
