//! Settings from JSON and the environment.

use std::collections::BTreeMap;
use std::env::{self, VarError};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::{Builder, Error, Rank, Schedule};

const VARIABLE: &str = "MS_TOOLS_PROFILER";
/// What torchrun, msrun, Open MPI and Slurm call the rank.
const RANK_VARIABLES: [&str; 4] = ["RANK", "RANK_ID", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    enabled: Option<bool>,
    output_path: Option<PathBuf>,
    worker_name: Option<String>,
    schedule: Option<Schedule>,
    memory_cap: Option<usize>,
    #[serde(default)]
    metadata: BTreeMap<String, Value>,
}

impl Builder {
    /// Lays settings in JSON over the builder's, and enables it unless they say `"enabled": false`.
    /// The crate's front page lists the keys. An unknown key or a bad value is an error.
    pub fn json(mut self, json: &str) -> Result<Self, Error> {
        let settings: Settings =
            serde_json::from_str(json).map_err(|cause| Error::Settings(cause.to_string()))?;
        self = self.enabled(settings.enabled.unwrap_or(true));
        self = settings.output_path.into_iter().fold(self, Self::output_path);
        self = settings.worker_name.into_iter().fold(self, Self::worker_name);
        self = settings.schedule.into_iter().fold(self, Self::schedule);
        self = settings.memory_cap.into_iter().fold(self, Self::memory_cap);
        settings
            .metadata
            .iter()
            .try_fold(self, |builder, (key, value)| builder.metadata(key, value))
    }

    /// Applies [`json`](Self::json) to the variable `MS_TOOLS_PROFILER`, unless it is unset or empty.
    pub fn env(self) -> Result<Self, Error> {
        match env::var(VARIABLE) {
            Ok(json) if !json.trim().is_empty() => self.json(&json).map_err(|error| match error {
                Error::Settings(cause) => Error::Settings(format!("{VARIABLE}: {cause}")),
                other => other,
            }),
            Err(VarError::NotUnicode(_)) => {
                Err(Error::Settings(format!("{VARIABLE} is not UTF-8")))
            }
            _ => Ok(self),
        }
    }
}

pub(crate) fn launcher_rank() -> Option<Rank> {
    RANK_VARIABLES.iter().find_map(|name| env::var(name).ok()?.trim().parse().ok()).map(Rank::new)
}
