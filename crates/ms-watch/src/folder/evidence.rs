//! Saves what was seen, and has ms-triage judge it.

use std::env;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use ms_evidence::log::{News, Observation, WatchLine};
use ms_triage::Report;

use super::log_copy::LogCopy;
use super::peers::{self, Beat, Peer};
use crate::Error;
use crate::process::RankProcess;

const VERDICT: &str = "verdict.json";
const MAX_FRAMES: usize = 60;
const STALL: &str = "stall";
const SLOW: &str = "slow.log";
const ENDED_FIRST: &str = "ended_first.log";
/// What no longer holds is kept here, where ms-triage does not look.
const EARLIER: &str = ".earlier";
const TAIL_BYTES: u64 = 4 << 20;

/// One rank, as it was seen.
pub(crate) struct Sighting<'a> {
    pub(crate) process: &'a RankProcess,
    pub(crate) seen: Observation,
    /// Its recorder's reply.
    pub(crate) trace: Option<&'a [u8]>,
}

#[derive(Clone)]
pub(crate) struct Folder {
    pub(crate) root: PathBuf,
    own: PathBuf,
    pub(crate) host: String,
}

impl Folder {
    /// Makes this watcher's subfolder, and moves those of earlier runs out of the way.
    pub(crate) fn open(root: Option<&Path>) -> Result<Self, Error> {
        let name = env::var("SLURM_JOB_ID")
            .unwrap_or_else(|_| format!("{}-{}", now("%Y%m%d-%H%M%S"), std::process::id()));
        let root = root.map_or_else(|| format!("ms-watch-{name}").into(), Path::to_owned);
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let own = root.join(format!("{host}-{}-{}", now("%H%M%S"), std::process::id()));
        let folder = Self { root, own, host };
        folder.prepare().map_err(|source| Error::Folder { path: folder.root.clone(), source })?;
        Ok(folder)
    }

    fn prepare(&self) -> io::Result<()> {
        let verdict = self.root.join(VERDICT);
        let mut head = Vec::new();
        if verdict.is_file()
            && File::open(&verdict)?.take(256).read_to_end(&mut head)? > 0
            && !String::from_utf8_lossy(&head).contains("\"schema_version\"")
        {
            return Err(io::Error::new(
                io::ErrorKind::AlreadyExists,
                format!("its {VERDICT} is not one of ms-watch; choose another folder"),
            ));
        }
        fs::create_dir_all(&self.own)?;
        self.beat(&self.first_beat())?;
        let is_over = |peer: &Peer| {
            (peer.beat.has_ended || peer.is_silent)
                && (peer.beat.step.is_none() || peer.beat.step != slurm_step())
        };
        let (over, others): (Vec<Peer>, Vec<Peer>) = self.peers().into_iter().partition(is_over);
        // Another host's watcher may be doing the same.
        over.iter().for_each(|peer| _ = put_away(&peer.folder, &self.root));
        if others.is_empty() {
            let _ = fs::remove_file(verdict);
        }
        Ok(())
    }

    pub(crate) fn first_beat(&self) -> Beat {
        Beat { host: self.host.clone(), step: slurm_step(), ..Beat::default() }
    }

    pub(crate) fn beat(&self, beat: &Beat) -> io::Result<()> {
        replace(&self.own.join(peers::FILE), &serde_json::to_vec(beat)?)
    }

    pub(crate) fn peers(&self) -> Vec<Peer> {
        peers::read(&self.root, &self.own)
    }

    pub(crate) fn new_log(&self, name: &str) -> io::Result<LogCopy> {
        File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(true)
            .open(self.own.join(name))
            .map(LogCopy::new)
    }

    /// Copies the end of a file that a launcher sent a rank's output to.
    pub(crate) fn copy_log(&self, source: &Path, name: &str) -> io::Result<()> {
        let (mut file, mut tail) = (File::open(source)?, Vec::new());
        file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
        file.take(TAIL_BYTES).read_to_end(&mut tail)?;
        let mut copy = self.new_log(name)?;
        copy.add(0, &tail).and_then(|()| copy.end_lines())
    }

    /// Keeps a dump that torch wrote by itself.
    pub(crate) fn copy_dump(&self, source: &Path, rank: u32) -> io::Result<()> {
        match self.own.join(STALL).exists() {
            true => fs::copy(source, self.earlier(&format!("trace_rank_{rank}"))?),
            false => fs::copy(source, self.own.join(format!("trace_rank_{rank}"))),
        }
        .map(drop)
    }

    fn earlier(&self, name: &str) -> io::Result<PathBuf> {
        fs::create_dir_all(self.own.join(EARLIER)).map(|()| self.own.join(EARLIER).join(name))
    }

    pub(crate) fn line(&self, news: News<'_>) -> String {
        line(&self.host, news)
    }

    pub(crate) fn status(&self, sighting: &Sighting<'_>) -> String {
        let &RankProcess { rank, world, pid, .. } = sighting.process;
        let mut seen = sighting.seen.clone();
        seen.frames.drain(..seen.frames.len().saturating_sub(MAX_FRAMES));
        self.line(News::Rank { rank, world, pid, seen: &seen })
    }

    /// The subfolder appears whole, so that no other host judges half of it.
    pub(crate) fn save_stall(&self, sightings: &[Sighting<'_>]) -> io::Result<()> {
        let draft = self.own.join(".draft");
        fs::create_dir_all(&draft)?;
        for sighting in sightings {
            let path = draft.join(format!("trace_rank_{}.json", sighting.process.rank));
            sighting.trace.map(|trace| fs::write(path, trace)).transpose()?;
        }
        fs::write(
            draft.join("status.log"),
            sightings.iter().map(|it| self.status(it)).collect::<String>(),
        )?;
        self.withdraw_stall()?;
        fs::rename(draft, self.own.join(STALL))
    }

    pub(crate) fn save_silence(&self, hosts: &[&str]) -> io::Result<()> {
        let lines: String = hosts.iter().map(|host| line(host, News::Silent)).collect();
        replace(&self.own.join(STALL).join("silent.log"), lines.as_bytes())
    }

    pub(crate) fn withdraw_stall(&self) -> io::Result<()> {
        let stall = self.own.join(STALL);
        if stall.exists() { put_away(&stall, &self.own) } else { Ok(()) }
    }

    /// With no ranks, it takes back what was saved.
    pub(crate) fn save_ended_first(&self, ranks: &[RankProcess]) -> io::Result<()> {
        let path = self.own.join(ENDED_FIRST);
        let line = |it: &RankProcess| self.line(News::EndedFirst { rank: it.rank, pid: it.pid });
        match ranks {
            [] if path.exists() => fs::remove_file(path),
            [] => Ok(()),
            _ => replace(&path, ranks.iter().map(line).collect::<String>().as_bytes()),
        }
    }

    pub(crate) fn save_slow(&self, sighting: Option<&Sighting<'_>>) -> io::Result<()> {
        match sighting {
            Some(sighting) => replace(&self.own.join(SLOW), self.status(sighting).as_bytes()),
            None => fs::rename(self.own.join(SLOW), self.earlier(SLOW)?),
        }
    }

    /// Leaves out the subfolders of another job that was given the same folder.
    pub(crate) fn judge(&self, job: &str) -> Result<Report, ms_triage::Error> {
        let is_ours =
            |peer: &Peer| peer.beat.job == job || peer.beat.job.is_empty() || job.is_empty();
        let peers = self.peers().into_iter().filter(is_ours).map(|peer| peer.folder);
        let mut folders: Vec<PathBuf> = peers.chain([self.own.clone()]).collect();
        folders.sort();
        ms_triage::triage(folders, &ms_triage::Options::new())
    }

    pub(crate) fn write_verdict(&self, json: &[u8]) -> io::Result<()> {
        replace(&self.root.join(VERDICT), json)
    }
}

fn now(layout: &str) -> String {
    jiff::Zoned::now().strftime(layout).to_string()
}

fn line(host: &str, news: News<'_>) -> String {
    format!("{}\n", WatchLine { time: &now("%Y-%m-%d %H:%M:%S"), host, news })
}

fn slurm_step() -> Option<String> {
    let step = ["SLURM_JOB_ID", "SLURM_STEP_ID"].map(|name| env::var(name).ok());
    let restarts = env::var("SLURM_RESTART_COUNT").unwrap_or_default();
    Some(format!("{}.{}.{restarts}", step[0].as_ref()?, step[1].as_ref()?))
}

/// Moves `path` into the hidden folder in `parent`, in place of one of its name.
fn put_away(path: &Path, parent: &Path) -> io::Result<()> {
    let place = parent.join(EARLIER).join(path.file_name().unwrap_or_default());
    fs::create_dir_all(parent.join(EARLIER))?;
    if place.exists() && path.ends_with(STALL) {
        fs::remove_dir_all(&place)?;
    }
    fs::rename(path, place)
}

/// A reader sees the old file or the new one. It gets the usual permissions, not tempfile's.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut beside = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(path), |path| File::create_new(path))?;
    beside.write_all(bytes)?;
    beside.persist(path).map(drop).map_err(io::Error::from)
}
