//! The cost of a span beside fastrace's, and the speed of the trace reader.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::harness::Target::{AtLeast, AtMost};
use super::harness::{Bench, Report, Timing, measure, megabytes_under};
use crate::process;

/// The duration of every generated span.
const SPAN_NS: u64 = 12_345;

pub(super) fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    spans(bench, report)?;
    reader(bench, report)
}

fn spans(bench: &Bench, report: &mut Report) -> Result<()> {
    let mut command =
        bench.workspace.cargo(&["bench", "-q", "-p", "ms-profiler", "--bench", "span"]);
    let costs: Value = serde_json::from_str(&process::stdout_of(&mut command)?)?;
    let cost = |key: &str| costs[key].as_f64().with_context(|| format!("no `{key}` in {costs}"));
    let (ours, theirs) = (cost("recording")?, cost("fastrace")?);
    report.target(
        "a recorded span, against fastrace's local span",
        ours / theirs,
        AtMost(1.0),
        "×",
    );
    report.target("a span when not recording", cost("idle")?, AtMost(1.5), " ns");
    report.note(&format!(
        "A recorded span takes {ours:.1} ns and fastrace's {theirs:.1} ns: medians of alternating \
         batches of 10,000, without collecting or saving. In a cycle of two million spans, which \
         outgrows the warm-up's reserve, ours takes {:.1} ns, and with an argument {:.1} ns.",
        cost("long_recording")?,
        cost("with_argument")?,
    ));
    Ok(())
}

fn reader(bench: &Bench, report: &mut Report) -> Result<()> {
    let build = ["build", "--release", "-p", "ms-profiler-io", "--example", "read_trace"];
    process::run(&mut bench.workspace.cargo(&build))?;
    let program = bench.workspace.target.join("release/examples/read_trace");
    let folder = bench.cached_input("trace-1000MB", |folder| {
        let mut generate = Command::new(&program);
        generate.arg("--generate").arg(folder.join("trace_view.json")).arg("1000");
        Ok(fs::write(folder.join("spans"), process::stdout_of(&mut generate)?)?)
    })?;
    let (trace, spans) =
        (folder.join("trace_view.json"), fs::read_to_string(folder.join("spans"))?);
    let spans: u64 = spans.trim().parse()?;
    let checked_run = || {
        let run = measure(Command::new(&program).arg(&trace))?;
        run.expect_exit(0)?;
        let sums: Value = serde_json::from_str(&run.stdout)?;
        ensure!(
            sums["spans"] == spans && sums["busy_ns"] == spans * SPAN_NS,
            "wrong answer: {sums}"
        );
        Ok(run)
    };
    // The untimed run brings the file into the page cache.
    checked_run()?;
    let timing = Timing::of(3, checked_run)?;
    report.timing("1 GB trace: each name and time decoded", "ms-profiler-io", &timing);
    let speed = megabytes_under(&trace)? / timing.median.as_secs_f64();
    report.target("1 GB trace: speed on one core", speed, AtLeast(300.0), " MB/s");
    report.target("1 GB trace: memory", timing.peak_mb, AtMost(50.0), " MB");
    Ok(())
}
