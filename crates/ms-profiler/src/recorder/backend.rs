//! The recorder as a back end.

use ms_profiler_io::{ProfilerInfo, trace, write_file};

use super::Recorder;
use super::calibration::{Anchor, Window};
use super::export::{Recording, StepSpan};
use crate::{AnalyseOptions, BackendError, Cycle, ProfilerInterface};

pub(crate) struct HostBackend {
    recorder: Recorder,
    cycle: Option<Cycle>,
    started: Option<Anchor>,
    step_start: u64,
    steps: Vec<StepSpan>,
    finished: Option<Recording>,
}

impl HostBackend {
    pub(crate) fn new(recorder: Recorder) -> Self {
        Self {
            recorder,
            cycle: None,
            started: None,
            step_start: 0,
            steps: Vec::new(),
            finished: None,
        }
    }
}

impl ProfilerInterface for HostBackend {
    fn name(&self) -> &str {
        "the host recorder"
    }

    fn init(&mut self, cycle: &Cycle) -> Result<(), BackendError> {
        self.cycle = Some(cycle.clone());
        self.recorder.store.prepare();
        Ok(())
    }

    fn start(&mut self) -> Result<(), BackendError> {
        let store = &self.recorder.store;
        // Spans that ended between two recordings belong to neither.
        store.drain();
        self.started = Some(Anchor::now(store));
        store.set_recording(true);
        Ok(())
    }

    fn stop(&mut self) -> Result<(), BackendError> {
        let Some(start) = self.started.take() else { return Ok(()) };
        let store = &self.recorder.store;
        store.set_recording(false);
        let (threads, dropped) = store.drain();
        let window = Window { start, end: Anchor::now(store) };
        if dropped > 0 {
            tracing::warn!(
                dropped,
                "events were dropped; raise `memory_cap` or record fewer steps"
            );
        }
        self.finished =
            Some(Recording { window, threads, dropped, steps: std::mem::take(&mut self.steps) });
        Ok(())
    }

    fn analyse(&mut self, options: &AnalyseOptions) -> Result<(), BackendError> {
        let (Some(cycle), Some(recording)) = (&self.cycle, &self.finished) else { return Ok(()) };
        // The info goes first, so that no trace is ever without its rank and base time.
        describe(cycle, recording)?.write(cycle.folder.info(cycle.rank))?;
        let path = cycle.folder.output().join(trace::FILE_NAME);
        write_file(&path, |out| recording.write(out, cycle.rank, options))?;
        tracing::info!(folder = %cycle.folder.path().display(), "profile saved");
        Ok(())
    }

    fn clear(&mut self) -> Result<(), BackendError> {
        (self.cycle, self.finished) = (None, None);
        self.recorder.store.release_reserve();
        Ok(())
    }

    fn begin_step(&mut self, _step: u64) {
        self.step_start = self.recorder.store.now();
    }

    fn end_step(&mut self, number: u64) {
        if self.started.is_some() {
            self.steps.push(StepSpan {
                number,
                start: self.step_start,
                end: self.recorder.store.now(),
            });
        }
    }

    fn is_empty(&self) -> bool {
        self.recorder.store.is_empty()
    }
}

fn describe(cycle: &Cycle, recording: &Recording) -> serde_json::Result<ProfilerInfo> {
    let mut info = ProfilerInfo::new(cycle.rank);
    info.set_start(recording.window.start.unix, recording.window.start.ticks);
    info.set_dropped_events(recording.dropped);
    info.set(&["ms_profiler_info", "recorder"], concat!("ms-profiler ", env!("CARGO_PKG_VERSION")));
    info.set(&["profiler_parameters", "activities"], ["CPU"].as_slice());
    info.set(&["profiler_parameters", "export_type"], ["text"].as_slice());
    if let Some(schedule) = cycle.schedule {
        info.set(&["profiler_parameters", "schedule"], serde_json::to_value(schedule)?);
    }
    Ok(info)
}
