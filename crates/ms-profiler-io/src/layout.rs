//! The paths inside one rank's folder.

use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, io};

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::output::{create_folders, folder_builder};
use crate::{Error, Rank, Result};

/// With the process id, the time and the ending, a folder name then fits 255 bytes.
const MAX_WORKER_BYTES: usize = 219;
pub(crate) const OUTPUT_FOLDER: &str = "ASCEND_PROFILER_OUTPUT";
pub(crate) const FRAMEWORK_FOLDER: &str = "FRAMEWORK";

/// The folder of one rank and one profiling cycle.
///
/// It serialises to the paths that MindSpore's `ProfilerOutputPath` lists. Those under `PROF_*`
/// are null where no device was profiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankFolder {
    path: PathBuf,
    msprof: Option<MsprofFolder>,
}

impl RankFolder {
    /// Makes a new `<worker>_<pid>_<UTC time>_ascend_ms` under `output`. The worker defaults to the
    /// host name, and a leading `~` is the home folder. No two calls get the same folder.
    pub fn create(output: &Path, worker: Option<&str>) -> Result<Self> {
        let worker = worker.map_or_else(host_name, str::to_owned);
        Self::check_names(output, Some(&worker))?;
        let output = match (output.strip_prefix("~"), env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => output.to_owned(),
        };
        create_folders(&output)?;
        let mut millis =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        loop {
            let name = format!("{worker}_{}_{}_ascend_ms", std::process::id(), stamp(millis));
            let path = output.join(name);
            match folder_builder().create(&path) {
                Ok(()) => return Self::create_at(&path),
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => millis += 1,
                Err(cause) => return Err(Error::io("create the folder", &cause).at(&path)),
            }
        }
    }

    /// Makes a rank folder with exactly this path, or completes the one that is there.
    pub fn create_at(path: &Path) -> Result<Self> {
        create_folders(&path.join(OUTPUT_FOLDER))?;
        create_folders(&path.join(FRAMEWORK_FOLDER))?;
        Self::open(path)
    }

    /// Says, without touching the disk, whether [`create`](Self::create) accepts these names.
    pub fn check_names(output: &Path, worker: Option<&str>) -> Result<()> {
        if output.as_os_str().is_empty() {
            return Err(Error::invalid(
                "the output path is empty; give `.` for the current folder",
            ));
        }
        match worker {
            Some(name)
                if !(1..=MAX_WORKER_BYTES).contains(&name.len())
                    || name.contains(['/', '\\', '\0']) =>
            {
                Err(Error::invalid(format!(
                    "the worker name {name:?} must have 1 to {MAX_WORKER_BYTES} bytes and no slash"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Takes an existing folder, whatever its name.
    pub fn open(path: &Path) -> Result<Self> {
        let newest = children(path)?.into_iter().rfind(|child| is_msprof_folder(child));
        Ok(Self { path: path.to_owned(), msprof: newest.map(MsprofFolder::open).transpose()? })
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `ASCEND_PROFILER_OUTPUT`, which holds the trace and the tables.
    pub fn output(&self) -> PathBuf {
        self.path.join(OUTPUT_FOLDER)
    }

    /// `FRAMEWORK`, which holds the framework's raw files.
    pub fn framework(&self) -> PathBuf {
        self.path.join(FRAMEWORK_FOLDER)
    }

    /// `logs`.
    pub fn logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    /// `profiler_metadata.json`.
    pub fn metadata(&self) -> PathBuf {
        self.path.join("profiler_metadata.json")
    }

    /// Where `profiler_info_<rank>.json` belongs.
    pub fn info(&self, rank: Rank) -> PathBuf {
        self.path.join(format!("profiler_info_{rank}.json"))
    }

    /// The info file that is there, with the rank in its name. A run without ranks has none.
    pub fn find_info(&self) -> Option<(PathBuf, Option<Rank>)> {
        children(&self.path).ok()?.into_iter().find_map(|path| {
            let rank = info_rank(&path)?;
            Some((path, rank))
        })
    }

    /// The file of that name, or its `.gz`, in [`output`](Self::output) or else in the folder
    /// itself, where users put it when they pass on single files.
    pub fn find_output(&self, name: &str) -> Option<PathBuf> {
        [self.output(), self.path.clone()]
            .iter()
            .flat_map(|folder| [folder.join(name), folder.join(format!("{name}.gz"))])
            .find(|path| path.is_file())
    }

    /// The device profiler's folder; the newest, if there are several.
    pub fn msprof(&self) -> Option<&MsprofFolder> {
        self.msprof.as_ref()
    }
}

impl Serialize for RankFolder {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let msprof = self.msprof();
        let paths = [
            ("output_path", self.path.parent().map(Path::to_owned)),
            ("ascend_ms_dir", Some(self.path.clone())),
            ("ascend_profiler_output_path", Some(self.output())),
            ("framework_path", Some(self.framework())),
            ("msprof_profile_path", msprof.map(|folder| folder.path.clone())),
            ("msprof_profile_host_path", msprof.map(MsprofFolder::host)),
            ("msprof_profile_device_path", msprof.and_then(|folder| folder.device.clone())),
            ("msprof_profile_log_path", msprof.map(MsprofFolder::log)),
            ("msprof_profile_output_path", msprof.map(MsprofFolder::output)),
            ("msprof_analyze_output_path", msprof.map(MsprofFolder::analyze)),
        ];
        let mut map = serializer.serialize_map(Some(paths.len()))?;
        for (key, path) in &paths {
            map.serialize_entry(key, &path.as_deref().map(Path::to_string_lossy))?;
        }
        map.end()
    }
}

/// A `PROF_*` folder, which the vendor's device profiler writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MsprofFolder {
    path: PathBuf,
    device: Option<PathBuf>,
}

impl MsprofFolder {
    fn open(path: PathBuf) -> Result<Self> {
        let is_device =
            |child: &PathBuf| name_of(child).strip_prefix("device_").is_some_and(is_number);
        Ok(Self { device: children(&path)?.into_iter().find(is_device), path })
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `host`, which holds the clock files.
    pub fn host(&self) -> PathBuf {
        self.path.join("host")
    }

    /// `device_<id>`, if there is one. The id need not be the rank.
    pub fn device(&self) -> Option<&Path> {
        self.device.as_deref()
    }

    /// `analyze`.
    pub fn analyze(&self) -> PathBuf {
        self.path.join("analyze")
    }

    /// `mindstudio_profiler_log`.
    pub fn log(&self) -> PathBuf {
        self.path.join("mindstudio_profiler_log")
    }

    /// `mindstudio_profiler_output`.
    pub fn output(&self) -> PathBuf {
        self.path.join("mindstudio_profiler_output")
    }
}

/// A folder's entries, sorted.
pub(crate) fn children(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
    let mut paths = listed.map_err(|cause| Error::io("list the folder", &cause).at(folder))?;
    paths.sort();
    Ok(paths)
}

pub(crate) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// `None` for another file, and `Some(None)` for an info file without a rank.
pub(crate) fn info_rank(path: &Path) -> Option<Option<Rank>> {
    match name_of(path).strip_prefix("profiler_info")?.strip_suffix(".json")? {
        "" => Some(None),
        rank => Some(Some(Rank::new(rank.strip_prefix('_')?.parse().ok()?))),
    }
}

pub(crate) fn is_msprof_folder(path: &Path) -> bool {
    let parts: Vec<&str> = name_of(path).split('_').collect();
    matches!(parts[..], ["PROF", count, time, _] if is_number(count) && is_number(time))
        && path.is_dir()
}

fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn host_name() -> String {
    let name = fs::read_to_string("/proc/sys/kernel/hostname").or_else(|_| env::var("HOSTNAME"));
    let plain = |c: &char| c.is_ascii_alphanumeric() || "-._".contains(*c);
    let name: String = name.unwrap_or_default().chars().filter(plain).take(64).collect();
    if name.is_empty() { "worker".to_owned() } else { name }
}

/// `yyyymmddHHMMSSmmm` in UTC.
fn stamp(unix_millis: u128) -> String {
    let (mut days, in_day) = (unix_millis / 86_400_000, unix_millis % 86_400_000);
    let (mut year, mut month) = (1970, 1);
    loop {
        let length = match month {
            2 => 28 + u128::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        if days < length {
            break;
        }
        days -= length;
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    let (hour, minute) = (in_day / 3_600_000, in_day / 60_000 % 60);
    format!("{year}{month:02}{:02}{hour:02}{minute:02}{:05}", days + 1, in_day % 60_000)
}

#[cfg(test)]
mod tests {
    #[test]
    fn stamps_are_utc_calendar_times() {
        assert_eq!(super::stamp(0), "19700101000000000");
        assert_eq!(super::stamp(1_709_251_199_999), "20240229235959999");
        assert_eq!(super::stamp(1_735_689_600_001), "20250101000000001");
    }
}
