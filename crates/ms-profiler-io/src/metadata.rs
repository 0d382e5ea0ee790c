//! `profiler_metadata.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::input::read_object;
use crate::{Error, GroupRank, Rank, Result, write_file};

const GROUPS: &str = "parallel_group_info";
const DISTRIBUTED_ARGS: &str = "distributed_args";

/// What the user says about a job: any JSON values, and typed views of the keys that tools know.
///
/// ```
/// use ms_profiler_io::{GroupRank, Metadata, ParallelGroup, Rank};
///
/// let mut metadata = Metadata::new();
/// let group = ParallelGroup::new("dp", Rank::new(9), [1, 9].map(Rank::new))?;
/// metadata.add_group("hccl_dp_1", &group)?;
/// assert_eq!(metadata.groups()?["hccl_dp_1"].group_rank, GroupRank::new(1));
/// # Ok::<(), ms_profiler_io::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Metadata {
    object: Map<String, Value>,
}

/// One communication group, as one of its members sees it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ParallelGroup {
    /// The group's role, such as `dp` or `pp`.
    pub group_name: String,
    /// The member's place in `global_ranks`.
    pub group_rank: GroupRank,
    /// All members.
    pub global_ranks: Vec<Rank>,
}

/// How a job is parallelised. What is not known is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DistributedArgs {
    /// Ranks that share each layer.
    pub tensor_model_parallel_size: Option<u32>,
    /// Pipeline stages.
    pub pipeline_model_parallel_size: Option<u32>,
    /// Copies of the model.
    pub data_parallel_size: Option<u32>,
    /// Ranks that share each sequence's attention.
    pub context_parallel_size: Option<u32>,
    /// Ranks that share the experts.
    pub expert_model_parallel_size: Option<u32>,
    /// Whether activations are split along the sequence.
    pub sequence_parallel: Option<bool>,
    /// This rank.
    pub rank: Option<Rank>,
    /// The number of ranks.
    pub world_size: Option<u32>,
}

impl ParallelGroup {
    /// Describes a group to which `member` belongs.
    pub fn new(name: &str, member: Rank, ranks: impl IntoIterator<Item = Rank>) -> Result<Self> {
        let global_ranks: Vec<Rank> = ranks.into_iter().collect();
        let Some(place) = global_ranks.iter().position(|rank| *rank == member) else {
            let message = format!("rank {member} is no member of the group {name:?}");
            return Err(Error::invalid(message));
        };
        let group_rank = GroupRank::new(place as u32);
        Ok(Self { group_name: name.to_owned(), group_rank, global_ranks })
    }
}

impl Metadata {
    /// No entries.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { object: read_object(path.as_ref())? })
    }

    /// Writes the file.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path, |out| Ok(serde_json::to_writer(out, self)?))
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.object.is_empty()
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.object.get(key)
    }

    /// Sets a key. Values of `parallel_group_info` and `distributed_args` must have their types,
    /// and groups without a communicator name are left out, as no tool can look them up.
    pub fn insert(&mut self, key: &str, value: impl Serialize) -> Result<()> {
        let mut value = serde_json::to_value(value).map_err(|cause| {
            Error::invalid(format!("the metadata {key:?} is not JSON: {cause}"))
        })?;
        match (key, value.as_object_mut()) {
            (GROUPS, Some(groups)) => groups.retain(|communicator, _| !communicator.is_empty()),
            (DISTRIBUTED_ARGS, Some(sizes)) => sizes.retain(|_, size| !size.is_null()),
            _ => {}
        }
        match key {
            GROUPS => _ = typed::<BTreeMap<String, ParallelGroup>>(key, &value)?,
            DISTRIBUTED_ARGS => _ = typed::<DistributedArgs>(key, &value)?,
            _ => {}
        }
        self.object.insert(key.to_owned(), value);
        Ok(())
    }

    /// Adds one entry to `parallel_group_info`, unless `communicator` is empty.
    pub fn add_group(&mut self, communicator: &str, group: &ParallelGroup) -> Result<()> {
        let mut groups = self.get(GROUPS).and_then(Value::as_object).cloned().unwrap_or_default();
        groups.insert(communicator.to_owned(), serde_json::json!(group));
        self.insert(GROUPS, groups)
    }

    /// `parallel_group_info`, by communicator name.
    pub fn groups(&self) -> Result<BTreeMap<String, ParallelGroup>> {
        self.get(GROUPS).map_or(Ok(BTreeMap::new()), |value| typed(GROUPS, value))
    }

    /// `distributed_args`.
    pub fn distributed_args(&self) -> Result<DistributedArgs> {
        let value = self.get(DISTRIBUTED_ARGS);
        value.map_or(Ok(DistributedArgs::default()), |value| typed(DISTRIBUTED_ARGS, value))
    }
}

fn typed<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T> {
    T::deserialize(value).map_err(|cause| Error::invalid(format!("the metadata {key:?}: {cause}")))
}
