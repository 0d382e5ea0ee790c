//! Writes Flight Recorder JSON dumps, keeping the counters as each producer does.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Producer {
    /// The hook of torch 2.16.
    Gloo,
    /// The older NCCL backend.
    Nccl,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    Scheduled,
    Started,
    Completed,
}

#[derive(Clone, Copy)]
pub(crate) enum Call<'a> {
    Collective(&'a str),
    Send(u32),
    Receive(u32),
}

#[derive(Default)]
struct Counters {
    collectives: i64,
    transfers: i64,
    operations: i64,
    last_enqueued: Option<i64>,
    last_completed: Option<i64>,
}

/// The recorder of one rank. Groups are named by their position; group 0 is the world.
pub(crate) struct Recorder<'a> {
    producer: Producer,
    rank: u32,
    groups: &'a [Vec<u32>],
    counters: BTreeMap<usize, Counters>,
    entries: Vec<Value>,
}

impl<'a> Recorder<'a> {
    pub(crate) fn new(producer: Producer, rank: u32, groups: &'a [Vec<u32>]) -> Self {
        Self { producer, rank, groups, counters: BTreeMap::new(), entries: Vec::new() }
    }

    pub(crate) fn record(
        &mut self,
        group: usize,
        call: Call<'_>,
        elements: u32,
        dtype: &str,
        state: State,
    ) {
        let counters = self.counters.entry(group).or_default();
        match call {
            Call::Collective(_) => counters.collectives += 1,
            Call::Send(_) | Call::Receive(_) => counters.transfers += 1,
        }
        counters.operations += 1;
        self.push_call(group, call, elements, dtype, state);
    }

    /// A coalesced batch of sends and receives: its members stay scheduled, and only the closing entry has `state`.
    pub(crate) fn record_batch(&mut self, group: usize, calls: &[Call<'_>], state: State) {
        self.counters.entry(group).or_default().transfers += 1;
        for &call in calls {
            self.counters.entry(group).or_default().operations += 1;
            self.push_call(group, call, 8, "Float", State::Scheduled);
        }
        self.push_entry(group, "coalesced", true, state);
    }

    pub(crate) fn dump(&self) -> Value {
        let own_groups =
            self.groups.iter().enumerate().filter(|(_, members)| members.contains(&self.rank));
        let config: BTreeMap<_, _> = own_groups
            .map(|(group, members)| {
                let name = group.to_string();
                (name.clone(), json!({"name": name, "desc": description(group), "ranks": format!("{members:?}")}))
            })
            .collect();
        let status: BTreeMap<_, _> = (self.counters.iter())
            .map(|(&group, counters)| {
                let status = json!({
                    "last_enqueued_collective": counters.last_enqueued.unwrap_or(-1).to_string(),
                    "last_started_collective": "-1",
                    "last_completed_collective": counters.last_completed.unwrap_or(-1).to_string(),
                });
                (self.local_id(group).to_string(), status)
            })
            .collect();
        let mut dump = match self.producer {
            Producer::Gloo => json!({"version": "2.10", "comm_lib_version": ""}),
            Producer::Nccl => json!({"version": "2.9", "nccl_version": "2.27.3"}),
        };
        dump["pg_config"] = json!(config);
        dump["pg_status"] = json!(status);
        dump["entries"] = json!(self.entries);
        dump
    }

    fn push_call(
        &mut self,
        group: usize,
        call: Call<'_>,
        elements: u32,
        dtype: &str,
        state: State,
    ) {
        let local = |rank| self.groups[group].iter().position(|&member| member == rank).unwrap();
        let both_sides = self.producer == Producer::Nccl;
        let (name, has_input, has_output) = match call {
            Call::Collective(name) => (name.to_owned(), true, true),
            Call::Send(peer) => {
                (format!("send {}->{}", local(self.rank), local(peer)), true, both_sides)
            }
            Call::Receive(peer) => {
                (format!("recv {}<-{}", local(self.rank), local(peer)), both_sides, true)
            }
        };
        let entry = self.push_entry(group, &name, !matches!(call, Call::Collective(_)), state);
        for (side, filled) in [("input", has_input), ("output", has_output)] {
            if filled {
                entry[format!("{side}_sizes")] = json!([[elements]]);
                entry[format!("{side}_dtypes")] = json!([dtype]);
            }
        }
    }

    fn push_entry(&mut self, group: usize, name: &str, is_p2p: bool, state: State) -> &mut Value {
        let pg_id = self.local_id(group);
        let counters = self.counters.entry(group).or_default();
        let (backend, op_id, status) = match self.producer {
            Producer::Gloo => ("gloo", counters.operations - 1, counters.operations - 1),
            Producer::Nccl if is_p2p => ("nccl", counters.operations, counters.transfers),
            Producer::Nccl => ("nccl", counters.operations, counters.collectives),
        };
        let completed = state == State::Completed;
        counters.last_enqueued = Some(status);
        if completed {
            counters.last_completed = Some(status);
        }
        let created = 1_700_000_000_000_000_000 + 1_000_000 * self.entries.len() as u64;
        self.entries.push(json!({
            "record_id": self.entries.len(),
            "pg_id": pg_id,
            "process_group": [group.to_string(), description(group)],
            "collective_seq_id": counters.collectives,
            "p2p_seq_id": counters.transfers,
            "op_id": op_id,
            "profiling_name": format!("{backend}:{name}"),
            "is_p2p": is_p2p,
            "input_sizes": [], "input_dtypes": [], "output_sizes": [], "output_dtypes": [],
            "state": match state {
                State::Scheduled => "scheduled",
                State::Started => "started",
                State::Completed => "completed",
            },
            "retired": completed,
            "time_created_ns": created,
            "time_discovered_started_ns": if state == State::Scheduled { 0 } else { created + 1 },
            "time_discovered_completed_ns": if completed { created + 2 } else { 0 },
            "timeout_ms": 600_000,
        }));
        self.entries.last_mut().unwrap()
    }

    /// A process numbers only the groups that it is in, so one group has different numbers on its members.
    fn local_id(&self, group: usize) -> usize {
        self.groups[..group].iter().filter(|members| members.contains(&self.rank)).count()
    }
}

fn description(group: usize) -> &'static str {
    if group == 0 { "default_pg" } else { "undefined" }
}

pub(crate) fn entries(dump: &mut Value) -> &mut Vec<Value> {
    dump["entries"].as_array_mut().unwrap()
}

/// Writes one file a rank. As in torch's JSON, an empty list of entries is left out.
pub(crate) fn write_job(dumps: impl IntoIterator<Item = Value>) -> TempDir {
    let job = TempDir::new().unwrap();
    for (rank, mut dump) in dumps.into_iter().enumerate() {
        if entries(&mut dump).is_empty() {
            dump.as_object_mut().unwrap().remove("entries");
        }
        fs::write(job.path().join(format!("trace_{rank}.json")), dump.to_string()).unwrap();
    }
    job
}
