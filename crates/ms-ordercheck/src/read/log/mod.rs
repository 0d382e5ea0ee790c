//! Text logs: `scan` finds messages, `parse` turns them into events, `attempts` picks one run of
//! the job, and `assemble` builds the same timelines that a dump gives.

mod assemble;
mod attempts;
mod event;
mod parse;
mod scan;

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashSet;
use rayon::prelude::*;

use self::event::Log;
use super::fault::Fault;
use super::naming::plain_name;
use super::{Progress, open};
use crate::model::{Problem, Tables, Testimony, Timeline};

pub(super) const STANDARD_INPUT: &str = "-";
const HEAD_BYTES: u64 = 4096;
/// A file whose head has more than one zero in this many bytes is not text.
const BYTES_PER_ZERO: usize = 64;
/// Files that lie beside logs and may quote a message, or be very large.
const NOT_LOGS: [&str; 17] = [
    "py",
    "pyc",
    "ipynb",
    "md",
    "rst",
    "html",
    "cpp",
    "rs",
    "so",
    "pt",
    "pth",
    "bin",
    "ckpt",
    "safetensors",
    "npy",
    "parquet",
    "arrow",
];

pub(super) struct Logs {
    pub(super) timelines: Vec<Timeline>,
    pub(super) testimony: Testimony,
    pub(super) problems: Vec<Problem>,
    /// Some file has a known message, or is named like a log.
    pub(super) recognised: bool,
}

/// Beside dumps, which spell names and sizes in their own way, operations are left unnamed.
pub(super) fn read(
    paths: &[PathBuf],
    beside_dumps: bool,
    tables: &Tables,
    progress: Progress<'_>,
) -> Logs {
    let mut paths = distinct(paths);
    paths.retain(|path| !NOT_LOGS.contains(&extension(path).as_str()));
    let size = |path: &Path| path.metadata().map_or(0, |metadata| metadata.len());
    let (total, done) = (paths.iter().map(|path| size(path)).sum(), AtomicU64::new(0));
    let advance = |bytes: usize| {
        progress((done.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64).min(total), total)
    };
    let read: Vec<(Log, Option<Fault>)> = paths
        .par_iter()
        .map(|&path| {
            let modified = path.metadata().and_then(|metadata| metadata.modified()).ok();
            let mut log = Log::new(path.clone(), modified);
            let fault = read_file(&mut log, &advance).err();
            (log, fault)
        })
        .filter(|(log, _)| log.has_messages() || is_named_like_a_log(&log.path))
        .collect();

    let (mut logs, mut problems) = (Vec::new(), Vec::new());
    for (log, fault) in read {
        problems.extend(fault.map(|fault| fault.in_file(log.path.clone(), None)));
        logs.push(log);
    }
    let recognised = !logs.is_empty();
    let other_attempts = attempts::keep_one(&mut logs);
    let (timelines, mut testimony) = assemble::job(&logs, beside_dumps, tables);
    testimony.other_attempts += other_attempts;
    Logs { timelines, testimony, problems, recognised }
}

/// A log that is given twice, or also through a link such as `latest.log`, would double its launches.
/// The file's own name is preferred, as it may tell the rank.
fn distinct(paths: &[PathBuf]) -> Vec<&PathBuf> {
    let mut seen = HashSet::default();
    let (links, files): (Vec<&PathBuf>, Vec<&PathBuf>) =
        paths.iter().partition(|path| path.is_symlink());
    let mut paths = [files, links].concat();
    paths.retain(|&path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    paths
}

fn read_file(log: &mut Log, advance: &(dyn Fn(usize) + Sync)) -> Result<(), Fault> {
    let mut source = match log.path == Path::new(STANDARD_INPUT) {
        true => open::decode(Box::new(io::stdin()))?,
        false => open::open(&log.path)?,
    };
    let mut head = Vec::new();
    let head_error = (&mut source).take(HEAD_BYTES).read_to_end(&mut head).err();
    let is_binary = head.iter().filter(|&&byte| byte == 0).count() > head.len() / BYTES_PER_ZERO;
    if is_binary && !is_named_like_a_log(&log.path) {
        return Ok(());
    }
    let ras_start = parse::ras::start(&head);
    let source = Cursor::new(&head[ras_start.unwrap_or(0)..]).chain(source);
    if ras_start.is_some() {
        parse::ras::read(source, log)?;
    } else {
        scan::messages(source, advance, |message| parse::message(message, log))?;
    }
    head_error.map_or(Ok(()), |error| Err(error.into()))
}

fn extension(path: &Path) -> String {
    plain_name(path).rsplit_once('.').map(|(_, extension)| extension.to_owned()).unwrap_or_default()
}

fn is_named_like_a_log(path: &Path) -> bool {
    plain_name(path)
        .split('.')
        .any(|part| matches!(part, STANDARD_INPUT | "log" | "out" | "err" | "stdout" | "stderr"))
}
