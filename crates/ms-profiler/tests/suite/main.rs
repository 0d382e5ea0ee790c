//! The public API, as a training loop uses it.

#[cfg(unix)]
mod interrupted;
#[cfg(feature = "layer")]
mod layer;
mod recording;
mod session;

use std::path::Path;

use ms_profiler_io::{RankFolder, find_profiles, trace};
use serde_json::Value;

fn folders(output: &Path) -> Vec<RankFolder> {
    find_profiles(&[output]).folders
}

fn events(folder: &RankFolder) -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(folder.output().join(trace::FILE_NAME)).unwrap()).unwrap()
}

fn named(folder: &RankFolder, name: &str) -> Vec<Value> {
    events(folder).into_iter().filter(|event| event["name"] == name).collect()
}
