//! The vendor's step and operator tables.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ms_profiler_io::table::{Kernel, OperatorTimes, StepTimes};
use ms_profiler_io::{ProfilerInfo, RankFolder, communication, trace};

use super::is_same_file;
use crate::report::Material;
use crate::{Error, Report};

impl Report {
    /// Writes each rank's `step_trace_time.csv` and `op_statistic.csv` into a rank folder under
    /// `parent`, which msprof-analyze accepts. The folder has the name of the rank's newest one,
    /// so with the profile's own parent the tables join the profile. Tables that are part of a
    /// device's profile, this job's or another's, are never replaced.
    pub fn write_tables(&self, parent: impl AsRef<Path>) -> Result<(), Error> {
        let folders = self.table_folders(parent.as_ref());
        let targets = || {
            self.material.iter().zip(&folders).filter(|(material, _)| !material.steps.is_empty())
        };
        if let Some(table) = targets().find_map(|(material, path)| vendor_table(material, path)) {
            return Err(Error::WouldOverwrite(table));
        }
        targets().try_for_each(|(material, path)| write_rank(material, path))
    }

    /// msprof-analyze goes by the folders' endings, and refuses a mixture of the two.
    fn table_folders(&self, parent: &Path) -> Vec<PathBuf> {
        let own_name = |material: &Material| {
            Some(material.origins.last()?.path.file_name()?.to_str()?.to_owned())
        };
        let names: Vec<String> = self.material.iter().filter_map(own_name).collect();
        let all_end_in = |ending| names.iter().all(|name| name.ends_with(ending));
        let distinct = names.iter().collect::<HashSet<_>>().len() == self.material.len();
        if distinct && (all_end_in("_ascend_ms") || all_end_in("_ascend_pt")) {
            return names.iter().map(|name| parent.join(name)).collect();
        }
        self.material
            .iter()
            .map(|material| parent.join(format!("rank_{}_ascend_ms", material.rank)))
            .collect()
    }
}

/// A table in the folder at `path` that an earlier `write_tables` cannot be known to have left.
fn vendor_table(material: &Material, path: &Path) -> Option<PathBuf> {
    let folder = RankFolder::open(path).ok()?;
    let find_any = |names: &[&str]| names.iter().find_map(|name| folder.find_output(name));
    let is_vendors = if material.origins.iter().any(|origin| is_same_file(&origin.path, path)) {
        !material.on_host
    } else {
        find_any(&[trace::FILE_NAME, Kernel::FILE_NAME, communication::FILE_NAME]).is_some()
    };
    find_any(&[StepTimes::FILE_NAME, OperatorTimes::FILE_NAME]).filter(|_| is_vendors)
}

fn write_rank(material: &Material, path: &Path) -> Result<(), Error> {
    let folder = RankFolder::create_at(path)?;
    if folder.find_info().is_none() {
        let info = newest_info(material).unwrap_or_else(|| ProfilerInfo::new(material.rank));
        info.write(folder.info(material.rank))?;
    }
    StepTimes::write(folder.output().join(StepTimes::FILE_NAME), &material.steps)?;
    if !material.operators.is_empty() {
        OperatorTimes::write(folder.output().join(OperatorTimes::FILE_NAME), &material.operators)?;
    }
    Ok(())
}

fn newest_info(material: &Material) -> Option<ProfilerInfo> {
    let file = material.origins.last()?.folder.as_ref()?.find_info()?;
    ProfilerInfo::read(file.path).ok()
}
