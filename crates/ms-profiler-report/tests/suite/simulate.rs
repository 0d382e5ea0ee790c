//! A simulated job with a planted fault, written in each producer's format.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use ms_profiler_io::Nanos;
use serde_json::{Value, json};

const MS: i64 = 1_000_000;
const EPOCH: i64 = 1_750_000_000_000_000_000;
const OPERATORS: [(&str, i64); 3] = [("MatMul", 6 * MS), ("Softmax", 3 * MS), ("Add", MS)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Fault {
    None,
    SlowDevice(usize),
    /// More layers on one stage.
    HeavyStage(usize),
    /// Late input at each step's start.
    SlowHost(usize),
    /// From this rank to the next in its data-parallel ring.
    SlowLink(usize),
    Stall,
    AllHostsSlow,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Format {
    /// The kernel table and both communication files.
    Tables,
    AscendTrace,
    Kineto,
    /// As ms-profiler records.
    Host,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Job {
    pub(crate) stages: usize,
    pub(crate) replicas: usize,
    pub(crate) steps: u64,
    pub(crate) fault: Fault,
    pub(crate) seed: u64,
}

struct Event {
    step: u64,
    name: &'static str,
    start: i64,
    duration: i64,
    call: Option<Call>,
}

struct Call {
    group: usize,
    seq: u64,
    members: Vec<usize>,
    /// The sending time of this member's link.
    transit: i64,
    wait: i64,
}

#[derive(Default)]
struct Worker {
    now: i64,
    events: Vec<Event>,
    step_starts: Vec<i64>,
}

/// How far a rank's clock is ahead of rank 0's.
pub(crate) fn skew(rank: usize) -> i64 {
    (rank as i64 * 7919 % 13) * 410 * MS
}

fn micros(time: i64) -> String {
    Nanos::new(time).micros().to_string()
}

impl Job {
    pub(crate) fn write(self, format: Format, parent: &Path) {
        for (rank, mut worker) in self.run().into_iter().enumerate() {
            let times = worker
                .events
                .iter_mut()
                .map(|event| &mut event.start)
                .chain(&mut worker.step_starts)
                .chain([&mut worker.now]);
            times.for_each(|time| *time += EPOCH + skew(rank));
            if format == Format::Kineto {
                let head = json!({ "rank": rank, "world_size": self.stages * self.replicas });
                let text = format!(
                    r#"{{"distributedInfo":{head},"traceEvents":{}}}"#,
                    trace(&worker, rank, format)
                );
                fs::write(parent.join(format!("worker{rank}.json")), text).unwrap();
                continue;
            }
            let output = parent.join(format!("w{rank}_ascend_ms/ASCEND_PROFILER_OUTPUT"));
            fs::create_dir_all(&output).unwrap();
            fs::write(output.with_file_name(format!("profiler_info_{rank}.json")), "{}").unwrap();
            match format {
                Format::Tables => tables(&worker, rank, &output),
                _ => {
                    fs::write(output.join("trace_view.json"), trace(&worker, rank, format)).unwrap()
                }
            }
        }
    }

    fn run(mut self) -> Vec<Worker> {
        let mut workers: Vec<Worker> =
            (0..self.stages * self.replicas).map(|_| Worker::default()).collect();
        for step in 0..self.steps {
            for (rank, worker) in workers.iter_mut().enumerate() {
                worker.step_starts.push(worker.now);
                worker.now += match self.fault {
                    Fault::SlowHost(slow) if slow == rank => 40 * MS,
                    Fault::AllHostsSlow => 200 * MS,
                    _ => MS,
                };
            }
            let world = workers.len();
            for (batch, rank) in (0..3).flat_map(|batch| (0..world).map(move |rank| (batch, rank)))
            {
                self.compute(&mut workers[rank], rank, step);
                if rank + self.replicas < workers.len() {
                    self.meet(
                        &mut workers,
                        vec![rank, rank + self.replicas],
                        100 + rank,
                        (step, step * 3 + batch),
                    );
                }
            }
            for stage in (0..self.stages).filter(|_| self.replicas > 1) {
                self.meet(
                    &mut workers,
                    (stage * self.replicas..(stage + 1) * self.replicas).collect(),
                    900 + stage,
                    (step, step),
                );
            }
            self.meet(&mut workers, (0..self.stages * self.replicas).collect(), 999, (step, step));
        }
        workers
    }

    fn compute(&mut self, worker: &mut Worker, rank: usize, step: u64) {
        let layers = if self.fault == Fault::HeavyStage(rank / self.replicas) { 3 } else { 2 };
        for (name, usual) in OPERATORS.repeat(layers) {
            self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let percent = 95
                + (self.seed >> 33) as i64 % 11
                + if self.fault == Fault::SlowDevice(rank) { 40 } else { 0 };
            let duration = usual * percent / 100;
            worker.events.push(Event { step, name, start: worker.now, duration, call: None });
            worker.now += duration + 20_000;
        }
    }

    /// Groups from 900 are all-reduces, and 999 is a small one of all ranks.
    fn meet(
        &self,
        workers: &mut [Worker],
        members: Vec<usize>,
        group: usize,
        (step, seq): (u64, u64),
    ) {
        let gradients = (900..999).contains(&group);
        let transit = |rank| match self.fault {
            _ if !gradients => 10_000,
            Fault::SlowLink(slow) if slow == rank => 40 * MS,
            _ => 8 * MS,
        };
        let arrival = members.iter().map(|&rank| workers[rank].now).max().unwrap();
        let stall = if gradients && self.fault == Fault::Stall { 50 * MS } else { 0 };
        let end = arrival + members.iter().map(|&rank| transit(rank)).max().unwrap() + stall;
        for (place, &rank) in members.iter().enumerate() {
            let name = if group >= 900 { "allReduce" } else { ["send", "receive"][place] };
            let start = std::mem::replace(&mut workers[rank].now, end + 20_000);
            let call = Call {
                group,
                seq,
                members: members.clone(),
                transit: transit(rank),
                wait: arrival - start,
            };
            workers[rank].events.push(Event {
                step,
                name,
                start,
                duration: end - start,
                call: Some(call),
            });
        }
    }
}

impl Event {
    fn ascend_name(&self) -> String {
        self.call.as_ref().map_or(self.name.into(), |call| {
            format!("hcom_{}__{}_{}_1", self.name, call.group, call.seq)
        })
    }
}

fn tables(worker: &Worker, rank: usize, output: &Path) {
    let mut kernels = "Step Id,Name,Type,Accelerator Core,Start Time(us),Duration(us)\n".to_owned();
    let (mut operations, mut matrix) = (Value::Null, Value::Null);
    for event @ Event { step, name, start, duration, call } in &worker.events {
        let (full_name, core) =
            (event.ascend_name(), if call.is_some() { "HCCL" } else { "AI_CORE" });
        writeln!(
            kernels,
            "{step},{full_name},{name},{core},{},{}",
            micros(*start),
            micros(*duration)
        )
        .unwrap();
        let Some(Call { group, members, transit, wait, .. }) = call else { continue };
        let (step, kind) =
            (format!("step{step}"), if *group >= 900 { "collective" } else { "p2p" });
        let ms = |time: i64| time as f64 / 1e6;
        operations[&step][kind][format!("{full_name}@77{group}")]["Communication Time Info"] = json!({
            "Start Timestamp(us)": *start as f64 / 1e3,
            "Elapse Time(ms)": ms(*duration),
            "Transit Time(ms)": ms(*transit),
            "Wait Time(ms)": ms(*wait),
            "Idle Time(ms)": ms(duration - transit - wait),
        });
        let place = members.iter().position(|member| *member == rank).unwrap();
        let size = if *transit > MS { 160.0 } else { 0.01 };
        matrix[&step][kind][format!("{name}-total@77{group}")]
            [format!("{place}-{}", (place + 1) % members.len())] = json!({ "Transport Type": "HCCS", "Transit Size(MB)": size, "Transit Time(ms)": ms(*transit) });
    }
    fs::write(output.join("kernel_details.csv"), kernels).unwrap();
    fs::write(output.join("communication.json"), operations.to_string()).unwrap();
    fs::write(output.join("communication_matrix.json"), matrix.to_string()).unwrap();
}

fn trace(worker: &Worker, rank: usize, format: Format) -> String {
    let mut spans = Vec::new();
    let mut span = |name: &str,
                    category: &str,
                    pid: u32,
                    start: i64,
                    duration: i64,
                    args: Value| {
        let (ts, dur) = (micros(start), micros(duration));
        spans.push(format!(r#"{{"ph":"X","name":"{name}","cat":"{category}","pid":{pid},"tid":{pid},"ts":{ts},"dur":{dur},"args":{args}}}"#));
    };
    for (step, &start) in worker.step_starts.iter().enumerate() {
        let end = worker.step_starts.get(step + 1).unwrap_or(&worker.now);
        span(&format!("ProfilerStep#{step}"), "user_annotation", 1, start, end - start, json!({}));
    }
    for (id, event) in worker.events.iter().enumerate() {
        let (name, category, args) = match (format, &event.call) {
            (Format::Kineto, None) => {
                (format!("void {}<float>(int)", event.name), "kernel", json!({ "correlation": id }))
            }
            (Format::Kineto, Some(call)) => (
                "ncclDevKernel_Generic(int)".into(),
                "kernel",
                json!({ "correlation": id, "Collective name": event.name, "Process Group Name": call.group }),
            ),
            (Format::Host, Some(call)) => {
                let peer = call
                    .members
                    .iter()
                    .find(|member| **member != rank)
                    .filter(|_| call.group < 900);
                let args = json!({ "kind": "communication", "op": event.name, "group": call.group, "seq": call.seq, "peer": peer });
                ("communication".into(), "", args)
            }
            (Format::AscendTrace, None) => {
                (event.ascend_name(), "", json!({ "Task Type": "AI_CORE" }))
            }
            _ => (event.ascend_name(), "", json!({})),
        };
        span(&name, category, 2, event.start, event.duration, args);
        if format == Format::Kineto {
            // The host runs ahead, and has launched a whole step's kernels at its start.
            span(
                "cudaLaunchKernel",
                "cuda_runtime",
                1,
                worker.step_starts[event.step as usize] + 1000,
                0,
                json!({ "correlation": id }),
            );
        }
    }
    format!("[{}]", spans.join(",\n"))
}
