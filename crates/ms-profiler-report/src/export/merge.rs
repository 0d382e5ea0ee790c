//! One trace of all ranks, on one clock.

use std::io::{self, Write};
use std::path::Path;

use foldhash::HashMap;
use ms_profiler_io::trace::{Event, Phase, TraceReader, TraceWriter, Track};
use ms_profiler_io::write_file;

use super::is_same_file;
use crate::model::{Interval, Names, Timeline};
use crate::report::Material;
use crate::{Error, Nanos, Rank, Report, read};

impl Report {
    /// Reads the profiles again and writes one trace for Perfetto, with each rank's clock offset
    /// removed and times counted from the job's first recorded work. A rank without a trace shows
    /// its kernel table, or else its communication operators.
    pub fn write_merged_trace(&self, path: &Path) -> Result<(), Error> {
        let origins = || {
            self.material
                .iter()
                .flat_map(|material| material.origins.iter().map(move |origin| (material, origin)))
        };
        if origins()
            .filter_map(|(_, origin)| origin.trace.as_ref())
            .any(|trace| is_same_file(trace, path))
        {
            return Err(Error::WouldOverwrite(path.to_owned()));
        }
        let first_work = origins()
            .filter_map(|(material, origin)| Some(origin.start? - material.clock_offset))
            .min();
        // Host events precede the first work, and Perfetto drops what has a negative time.
        let zero = first_work.unwrap_or_default() - LEAD;
        Ok(write_file(path, |out| {
            let mut merger =
                Merger { trace: TraceWriter::new(out), processes: 0, threads: 0, flows: 0 };
            self.material.iter().try_for_each(|material| merger.add_rank(material, zero))?;
            merger.trace.finish().map(drop)
        })?)
    }
}

/// The first work lies an hour into the merged trace.
const LEAD: Nanos = Nanos::new(3_600_000_000_000);

/// Hands out process, thread and flow numbers, which must differ between ranks.
struct Merger<'a> {
    trace: TraceWriter<&'a mut dyn Write>,
    processes: u32,
    threads: u32,
    flows: u64,
}

/// One rank's own numbers, and what they became.
#[derive(Default)]
struct Renumbering {
    spellings: Names,
    processes: HashMap<u32, u32>,
    tracks: HashMap<(u32, u32), Track>,
}

impl Merger<'_> {
    fn add_rank(&mut self, material: &Material, zero: Nanos) -> io::Result<()> {
        let (shift, mut numbers) =
            (Nanos::ZERO - material.clock_offset - zero, Renumbering::default());
        for origin in &material.origins {
            match (&origin.trace, &origin.folder) {
                (Some(trace), _) => {
                    self.copy_trace(trace, material.rank, origin.base + shift, &mut numbers)?
                }
                (None, Some(folder)) => {
                    self.draw(&read::timeline_of_folder(folder), material.rank, shift)?
                }
                (None, None) => {}
            }
        }
        Ok(())
    }

    /// A damaged trace gives what precedes the fault, which the report names.
    fn copy_trace(
        &mut self,
        path: &Path,
        rank: Rank,
        shift: Nanos,
        numbers: &mut Renumbering,
    ) -> io::Result<()> {
        let mut reader = TraceReader::open(path).map_err(io::Error::other)?;
        let mut flows = HashMap::<Vec<u8>, u64>::default();
        while let Ok(Some(event)) = reader.next_event() {
            let track = self.track_of(&event, rank, numbers)?;
            if event.phase() == Phase::Metadata && event.name() == "process_name" {
                let name = event.args().get("name").map(|name| name.text()).unwrap_or_default();
                self.trace.name_process(track, &format!("rank {rank}: {name}"))?;
            } else if event.name() != "process_sort_index" {
                let id = event.raw().get("id").map(|id| {
                    *flows.entry(id.as_bytes().to_vec()).or_insert_with(|| {
                        self.flows += 1;
                        self.flows
                    })
                });
                self.trace.copy(&event, track, shift, id)?;
            }
        }
        Ok(())
    }

    fn track_of(
        &mut self,
        event: &Event<'_>,
        rank: Rank,
        numbers: &mut Renumbering,
    ) -> io::Result<Track> {
        let Renumbering { spellings, processes, tracks } = numbers;
        let own =
            (spellings.number(&event.process().text()), spellings.number(&event.thread().text()));
        if let Some(track) = tracks.get(&own) {
            return Ok(*track);
        }
        let is_new = !processes.contains_key(&own.0);
        self.processes += u32::from(is_new);
        let process = *processes.entry(own.0).or_insert(self.processes);
        let track = self.new_track(process, &event.thread().text())?;
        if is_new {
            self.trace.name_process(track, &format!("rank {rank}: {}", event.process().text()))?;
        }
        tracks.insert(own, track);
        Ok(track)
    }

    fn new_track(&mut self, process: u32, name: &str) -> io::Result<Track> {
        self.threads += 1;
        // Perfetto takes a thread with its process's number for the main one.
        let track = Track::new(process, self.threads + (1 << 24));
        self.trace.name_thread(track, name).map(|()| track)
    }

    fn draw(&mut self, timeline: &Timeline, rank: Rank, shift: Nanos) -> io::Result<()> {
        self.processes += 1;
        self.trace.name_process(Track::new(self.processes, 0), &format!("rank {rank}: device"))?;
        self.draw_rows(
            "Computing",
            timeline
                .runs
                .iter()
                .map(|run| (run.time, &**timeline.names.text(run.op_type)))
                .collect(),
            shift,
        )?;
        self.draw_rows(
            "Communication",
            timeline.calls.iter().map(|call| (call.time, &*call.op)).collect(),
            shift,
        )
    }

    /// Spans that overlap go on separate rows.
    fn draw_rows(
        &mut self,
        title: &str,
        mut spans: Vec<(Interval, &str)>,
        shift: Nanos,
    ) -> io::Result<()> {
        spans.sort();
        let mut rows: Vec<(Track, Nanos)> = Vec::new();
        for (time, name) in spans {
            let row = rows.iter().position(|(_, end)| *end <= time.start).unwrap_or(rows.len());
            if row == rows.len() {
                rows.push((self.new_track(self.processes, title)?, time.end));
            }
            rows[row].1 = time.end;
            self.trace.span(rows[row].0, name, time.start + shift, time.length(), None::<&()>)?;
        }
        Ok(())
    }
}
