//! The vendor's step and operator tables.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ms_profiler_io::table::{OperatorTimes, StepTimes};
use ms_profiler_io::{ProfilerInfo, RankFolder};

use super::is_same_file;
use crate::report::Material;
use crate::{Error, Report};

impl Report {
    /// Writes each rank's `step_trace_time.csv` and `op_statistic.csv` into a rank folder under
    /// `parent`, which msprof-analyze accepts. The folder has the name of the rank's newest one,
    /// so with the profile's own parent the tables join the profile. Tables that the vendor wrote
    /// are never replaced.
    pub fn write_tables(&self, parent: &Path) -> Result<(), Error> {
        let folders = self.table_folders(parent);
        for (material, path) in self.material.iter().zip(&folders) {
            let own = material
                .origins
                .iter()
                .filter(|origin| !material.on_host && is_same_file(&origin.path, path));
            for folder in own.filter_map(|origin| origin.folder.as_ref()) {
                let table = [StepTimes::FILE_NAME, OperatorTimes::FILE_NAME]
                    .into_iter()
                    .find_map(|name| folder.find_output(name));
                table.map_or(Ok(()), |table| Err(Error::WouldOverwrite(table)))?;
            }
        }
        for (material, path) in
            self.material.iter().zip(&folders).filter(|(material, _)| !material.steps.is_empty())
        {
            let folder = RankFolder::create_at(path)?;
            if folder.find_info().is_none() {
                let source =
                    material.origins.last().and_then(|origin| origin.folder.as_ref()?.find_info());
                let info = source.and_then(|(path, _)| ProfilerInfo::read(&path).ok());
                info.unwrap_or_else(|| ProfilerInfo::new(material.rank))
                    .write(&folder.info(material.rank))?;
            }
            StepTimes::write(&folder.output().join(StepTimes::FILE_NAME), &material.steps)?;
            if !material.operators.is_empty() {
                OperatorTimes::write(
                    &folder.output().join(OperatorTimes::FILE_NAME),
                    &material.operators,
                )?;
            }
        }
        Ok(())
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
