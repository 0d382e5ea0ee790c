//! `profiler_info_<rank>.json`.

use std::path::Path;

use serde::{Serialize, Serializer};
use serde_json::ser::PrettyFormatter;
use serde_json::{Map, Value, json};

use crate::input::{integer, read_object};
use crate::{Nanos, Rank, Result, write_file};

/// MindSpore's order. Other keys follow.
const KEY_ORDER: [&str; 8] = [
    "profiler_parameters",
    "ms_profiler_info",
    "cann_profiler_info",
    "analysis_cost_time",
    "ms_version",
    "cann_version",
    "context_mode",
    "jit_level",
];

/// How a profile was taken, in MindSpore's or torch_npu's schema. Every key survives a round trip.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfilerInfo {
    object: Map<String, Value>,
}

impl ProfilerInfo {
    /// A record in MindSpore's schema.
    pub fn new(rank: Rank) -> Self {
        let object = [
            ("profiler_parameters", json!({})),
            ("ms_profiler_info", json!({ "rank_id": rank.to_string() })),
            ("cann_profiler_info", json!({})),
            ("analysis_cost_time", json!({})),
            ("ms_version", json!("")),
            ("cann_version", json!("not known")),
            ("jit_level", json!("")),
        ];
        Self { object: object.into_iter().map(|(key, value)| (key.to_owned(), value)).collect() }
    }

    /// Reads either schema.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { object: read_object(path.as_ref())? })
    }

    /// Writes the record as MindSpore lays it out.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        write_file(path, |out| {
            let layout = PrettyFormatter::with_indent(b"    ");
            Ok(self.serialize(&mut serde_json::Serializer::with_formatter(out, layout))?)
        })
    }

    /// The value under a chain of keys.
    pub fn get(&self, keys: &[&str]) -> Option<&Value> {
        let (first, rest) = keys.split_first()?;
        rest.iter().try_fold(self.object.get(*first)?, |value, key| value.get(key))
    }

    /// Puts a value under a chain of keys, making objects on the way.
    pub fn set(&mut self, keys: &[&str], value: impl Into<Value>) {
        let Some((first, rest)) = keys.split_first() else { return };
        let mut slot = self.object.entry(*first).or_insert(Value::Null);
        for key in rest {
            if !slot.is_object() {
                *slot = json!({});
            }
            slot = &mut slot[key];
        }
        *slot = value.into();
    }

    /// The rank, unless the run had none.
    pub fn rank(&self) -> Option<Rank> {
        integer(self.get(&["ms_profiler_info", "rank_id"]).or(self.get(&["rank_id"]))?)
            .map(Rank::new)
    }

    /// The detail of the recording, such as `Level1`.
    pub fn level(&self) -> Option<&str> {
        let torch_npu = self.get(&["config", "experimental_config", "_profiler_level"]);
        self.get(&["profiler_parameters", "profiler_level"]).or(torch_npu)?.as_str()
    }

    /// One of the schedule's numbers, such as `warmup`.
    pub fn schedule_parameter(&self, name: &str) -> Option<u64> {
        let torch_npu = self.get(&["config", "common_config", "schedule"]);
        let schedule = self.get(&["profiler_parameters", "schedule"]).or(torch_npu)?;
        integer(schedule.get(name).or(schedule.get(format!("_{name}")))?)
    }

    /// MindSpore's execution mode, which only some versions write.
    pub fn context_mode(&self) -> Option<i64> {
        integer(self.get(&["context_mode"]).or(self.get(&["ms_profiler_info", "context_mode"]))?)
    }

    /// MindSpore's compilation level, such as `O0`.
    pub fn jit_level(&self) -> Option<&str> {
        self.get(&["jit_level"])?.as_str().filter(|level| !level.is_empty())
    }

    /// The Unix time at which collection began. ms-profiler's trace times count from it.
    pub fn start_time(&self) -> Option<Nanos> {
        integer(self.get(&["ms_profiler_info", "start_collect_clock_time"])?).map(Nanos::new)
    }

    /// The tick counter's reading at that moment.
    pub fn start_ticks(&self) -> Option<u64> {
        let torch_npu = self.get(&["start_info", "start_cnt"]);
        integer(self.get(&["ms_profiler_info", "start_collect_syscnt"]).or(torch_npu)?)
    }

    /// Sets [`start_time`](Self::start_time) and [`start_ticks`](Self::start_ticks).
    pub fn set_start(&mut self, time: Nanos, ticks: u64) {
        self.set(&["ms_profiler_info", "start_collect_clock_time"], time.get());
        self.set(&["ms_profiler_info", "start_collect_syscnt"], ticks);
    }

    /// How many events ms-profiler's memory cap turned away.
    pub fn dropped_events(&self) -> Option<u64> {
        integer(self.get(&["ms_profiler_info", "dropped_events"])?)
    }

    /// Sets [`dropped_events`](Self::dropped_events).
    pub fn set_dropped_events(&mut self, count: u64) {
        self.set(&["ms_profiler_info", "dropped_events"], count);
    }
}

impl Serialize for ProfilerInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let known = KEY_ORDER.iter().filter_map(|key| self.object.get_key_value(*key));
        let others = self.object.iter().filter(|(key, _)| !KEY_ORDER.contains(&key.as_str()));
        serializer.collect_map(known.chain(others))
    }
}
