//! Finds the input files, recognises their format and reads them into the model.

mod discover;
mod fault;
mod flight;
mod log;
mod members;
mod mindspore;
mod naming;
mod open;
mod recognise;
mod utf16;
mod walk;

#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use self::discover::RankFile;
use self::fault::Outcome;
use crate::Error;
use crate::model::{Basis, Job, Problem, Tables, Testimony, Timeline};

const PIECES_PER_THREAD: usize = 8;

/// Called with the bytes read so far and the bytes in all.
pub(crate) type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

pub(crate) struct Input {
    pub(crate) job: Job,
    /// Every path was a `rank_N` folder, so the user picked these ranks.
    pub(crate) picked_ranks: bool,
}

pub(crate) fn load(paths: &[PathBuf], progress: Progress<'_>) -> Result<Input, Error> {
    // A stream can be read only once, so it is not probed: it can only be a log.
    let is_stream = |path: &PathBuf| {
        path.as_os_str() == log::STANDARD_INPUT
            || path.metadata().is_ok_and(|m| !m.is_file() && !m.is_dir())
    };
    let (streams, stored): (Vec<PathBuf>, Vec<PathBuf>) =
        paths.iter().cloned().partition(is_stream);
    let mut found = discover::discover(&stored)?;
    found.unrecognised.extend(streams);
    tracing::debug!(
        ranks = found.files.len(),
        ignored = found.unrecognised.len(),
        "found the input"
    );

    let tables = Tables::default();
    let (mut timelines, mut problems) = read_ranks(found.files, found.basis, &tables, progress);
    problems.extend(found.problems);
    let mut testimony = Testimony::default();
    if found.basis != Basis::Prediction {
        let beside_dumps = found.basis == Basis::Dump;
        let logs = log::read(&found.unrecognised, beside_dumps, &tables, progress);
        if beside_dumps {
            add_ranks_without_dump(&mut timelines, logs.timelines);
        } else if logs.recognised {
            timelines = logs.timelines;
        } else {
            let other_files = found.unrecognised.len();
            return Err(Error::NothingRecognised { paths: paths.to_vec(), other_files });
        }
        problems.extend(logs.problems);
        testimony = logs.testimony;
    }
    let job = Job { testimony, ..tables.into_job(found.basis, timelines, problems) };
    Ok(Input { job, picked_ranks: found.picked_ranks })
}

fn read_ranks(
    files: Vec<RankFile>,
    basis: Basis,
    tables: &Tables,
    progress: Progress<'_>,
) -> (Vec<Timeline>, Vec<Problem>) {
    let total = files.iter().map(|file| file.bytes).sum();
    let done = AtomicU64::new(0);
    let outcomes: Vec<Outcome> = (files.par_iter())
        // Each piece of work gets new buffers, so pieces of one file would spend their time allocating.
        .with_min_len(files.len() / (PIECES_PER_THREAD * rayon::current_num_threads()))
        .map_init(Scratch::default, |scratch, file| {
            let outcome = read_file(file, basis, tables, scratch);
            progress(done.fetch_add(file.bytes, Ordering::Relaxed) + file.bytes, total);
            outcome
        })
        .collect();

    let (mut timelines, mut problems) = (Vec::with_capacity(files.len()), Vec::new());
    for (file, Outcome { timeline, fault }) in files.into_iter().zip(outcomes) {
        timelines.extend(timeline);
        problems.extend(fault.map(|fault| fault.in_file(file.path, Some(file.rank))));
    }
    (timelines, problems)
}

/// A log can show where a rank waits, but not that it issued nothing else.
fn add_ranks_without_dump(dumps: &mut Vec<Timeline>, logged: Vec<Timeline>) {
    let dumped: foldhash::HashSet<_> = dumps.iter().map(|timeline| timeline.rank).collect();
    let waiting = logged
        .into_iter()
        .filter(|timeline| !dumped.contains(&timeline.rank) && !timeline.ops.is_empty());
    dumps.extend(waiting.map(|timeline| Timeline { lacks_tail: true, ..timeline }));
}

/// Buffers that a thread keeps from file to file.
#[derive(Default)]
struct Scratch {
    lines: Vec<u8>,
    dump: flight::Scratch,
}

fn read_file(file: &RankFile, basis: Basis, tables: &Tables, scratch: &mut Scratch) -> Outcome {
    let timeline = Timeline::new(file.rank, Some(file.path.clone()));
    match (open::open(&file.path), basis) {
        (Ok(source), Basis::Prediction) => {
            mindspore::read(source, timeline, tables, &mut scratch.lines)
        }
        (Ok(source), _) => flight::read(source, timeline, tables, &mut scratch.dump),
        (Err(error), _) => Outcome::nothing(error.into()),
    }
}
