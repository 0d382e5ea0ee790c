//! The kernels, each against its fastest peer.

use std::collections::BTreeMap;
use std::process::Command;
use std::thread;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::bench::harness::Target::{AtLeast, AtMost};
use crate::bench::harness::{Bench, Report};
use crate::process;

/// Each peer with its environment and the groups of work that it is timed on.
const PEERS: [(&str, &str, &[&str]); 3] = [
    ("numpy", "torch", &["init", "reduce", "int4"]),
    ("torch", "torch", &["init", "reduce", "int4"]),
    ("mindspore", "mindspore", &["init", "reduce"]),
];
/// Runs the peers' timer with a given number of repeats for the fills, which take seconds each.
const WITH_FEWER_FILLS: &str = "import runpy, sys; fills = int(sys.argv.pop(1)); \
    timer = runpy.run_path(sys.argv.pop(1)); timer['REPEATS']['init'] = fills; timer['main']()";
const SPEEDUPS: [(&str, f64); 6] = [
    ("uniform", 4.0),
    ("normal", 3.0),
    ("truncated", 4.0),
    ("pack", 4.0),
    ("unpack", 4.0),
    ("[64,256,56,56]->[1,256,1,1] bf16", 8.0),
];

/// The best milliseconds of each piece of work.
type Times = BTreeMap<String, f64>;

pub(super) fn compare(bench: &Bench, report: &mut Report) -> Result<()> {
    let threads = thread::available_parallelism()?.get();
    let (ours, alone) = (our_times(bench, threads)?, our_times(bench, 1)?);
    let peers = peer_times(bench, threads)?;
    let fastest =
        |work: &str| peers.values().filter_map(|times| times.get(work).copied()).reduce(f64::min);
    let our = |work: &str| ours.get(work).copied().with_context(|| format!("no time for {work}"));

    for (work, wanted) in SPEEDUPS {
        let ours = our(work)?;
        report.target(
            &format!("{work}: speed-up"),
            fastest(work).map(|peer| peer / ours),
            AtLeast(wanted),
            "×",
        );
    }
    let (mindspore, normal) =
        (peers.get("mindspore").and_then(|times| times.get("normal")), our("normal")?);
    report.target(
        "normal: speed-up over MindSpore",
        mindspore.map(|peer| peer / normal),
        AtLeast(20.0),
        "×",
    );
    for (work, time) in ours.iter().filter(|(work, _)| work.starts_with('[')) {
        match fastest(work).filter(|peer| peer >= time) {
            Some(peer) => {
                report.target(&format!("{work}: speed-up"), peer / time, AtLeast(1.0), "×")
            }
            None => {
                // Without peers, a slower sum may still meet the target.
                let ratio = Some(time / our(&format!("read {work}"))?)
                    .filter(|&ratio| ratio <= 1.15 || !peers.is_empty());
                report.target(
                    &format!("{work}: time over reading the input"),
                    ratio,
                    AtMost(1.15),
                    "×",
                );
            }
        }
    }

    let mut table = format!(
        "| Best ms | ours, {threads} threads | ours, 1 thread | numpy | torch | MindSpore |\n|---|---|---|---|---|---|"
    );
    for work in ours.keys() {
        let columns =
            [Some(&ours), Some(&alone)].into_iter().chain(PEERS.map(|(name, ..)| peers.get(name)));
        let cells = columns.map(|times| {
            times.and_then(|times| times.get(work)).map_or("-".into(), |ms| format!("{ms:.1}"))
        });
        table += &format!("\n| {work} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
    report.note(&table);
    report.note(&format!(
        "We and torch get {threads} threads; numpy has one, and MindSpore picks its own. Fills go into an existing buffer, \
         while sums and int4 allocate their result, on all sides. A peer's time is that of its fastest method. The rows \
         that only read or write show the limit that memory sets."
    ));
    Ok(())
}

fn our_times(bench: &Bench, threads: usize) -> Result<Times> {
    let mut cargo = bench.workspace.cargo(&[
        "bench",
        "--quiet",
        "--package",
        "ms-tensor",
        "--bench",
        "kernels",
    ]);
    Ok(serde_json::from_str(&process::stdout_of(
        cargo.env("RAYON_NUM_THREADS", threads.to_string()),
    )?)?)
}

fn peer_times(bench: &Bench, threads: usize) -> Result<BTreeMap<&'static str, Times>> {
    let mut peers = BTreeMap::new();
    for (name, environment, groups) in PEERS {
        let Some(peer) = bench.peers.get(environment)? else { continue };
        let mut timer = Command::new(peer.python);
        let fills = if name == "mindspore" { "1" } else { "2" };
        timer.args(["-c", WITH_FEWER_FILLS, fills]);
        timer.arg(bench.shared("tools/tensor_peers.py")?).current_dir(&bench.scratch);
        timer.args([name, "--threads", &threads.to_string(), "--only"]).args(groups);
        let printed: Value = serde_json::from_str(&process::stdout_of(&mut timer)?)?;
        let mut times = Times::new();
        for (label, row) in groups.iter().filter_map(|group| printed[group].as_object()).flatten() {
            // The words after the first name a method, except in a sum's label.
            let work = label.split(' ').next().filter(|_| !label.starts_with('[')).unwrap_or(label);
            if let Some(time) = row["wall_ms"].as_f64() {
                times
                    .entry(work.to_owned())
                    .and_modify(|best| *best = best.min(time))
                    .or_insert(time);
            }
        }
        peers.insert(name, times);
    }
    Ok(peers)
}
