//! What all benchmarks share: folders, peers, measuring and the table of results.

mod machine;
mod measure;
mod peers;
mod report;
mod terminal;
mod timing;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub(super) use self::machine::describe_machine;
pub(super) use self::measure::{Run, measure};
pub(super) use self::peers::Peers;
pub(super) use self::report::{Report, Target};
pub(super) use self::terminal::stderr_on_terminal;
pub(super) use self::timing::Timing;
use crate::folder::make_empty;
use crate::workspace::Workspace;

/// The surroundings of one area's benchmark.
pub(super) struct Bench<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) peers: &'a Peers,
    /// This area's own folder under the target folder. It is kept between runs.
    pub(super) scratch: PathBuf,
    shared: &'a Path,
}

impl<'a> Bench<'a> {
    pub(super) fn new(
        workspace: &'a Workspace,
        area: &str,
        shared: &'a Path,
        peers: &'a Peers,
    ) -> Result<Self> {
        let scratch = workspace.target.join("bench").join(area);
        fs::create_dir_all(&scratch)
            .with_context(|| format!("cannot create {}", scratch.display()))?;
        Ok(Self { workspace, peers, scratch, shared })
    }

    /// The absolute path of something that must exist in the shared folder.
    pub(super) fn shared(&self, relative: &str) -> Result<PathBuf> {
        let path = self.shared.join(relative);
        ensure!(path.exists(), "{} is missing; name the folder with --shared", path.display());
        Ok(path)
    }

    /// A folder of inputs, which `fill` writes on first use. `name` must spell every parameter.
    pub(super) fn cached_input(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let folder = self.scratch.join(name);
        if !folder.exists() {
            // Renamed into place, so that an interrupted generator leaves nothing that looks whole.
            let partial = self.scratch.join(format!("{name}.partial"));
            make_empty(&partial)?;
            fill(&partial).with_context(|| format!("cannot generate {name}"))?;
            fs::rename(&partial, &folder)?;
        }
        Ok(folder)
    }
}

/// The size of a file, or of all files under a folder.
pub(super) fn megabytes_under(path: &Path) -> Result<f64> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    if metadata.is_dir() {
        fs::read_dir(path)?.map(|entry| megabytes_under(&entry?.path())).sum()
    } else {
        Ok(metadata.len() as f64 / 1e6)
    }
}
