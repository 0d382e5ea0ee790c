//! Very large logs with one hang at their end, beside `grep -c`.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{PROGRAM, RUNS};
use crate::bench::harness::Target::{AtLeast, AtMost};
use crate::bench::harness::{Bench, Report, Timing, measure, megabytes_under};

const MESSAGE: &str = "Watchdog caught collective operation timeout";

pub(super) fn run(bench: &Bench, report: &mut Report, program: &Path) -> Result<()> {
    for (work, bytes, line_end) in
        [("log", 2_000_000_000, "\n"), ("log of one line", 1_000_000_000, " ")]
    {
        let folder = bench.cached_input(&work.replace(' ', "-"), |folder| {
            write_log(&folder.join("train.log"), bytes, line_end)
        })?;
        let (log, megabytes) = (folder.join("train.log"), megabytes_under(&folder)?);
        let work = format!("{work} ({megabytes:.0} MB)");
        let check = || {
            let run = measure(Command::new(program).arg(&log).args(["--format", "json"]))?;
            run.expect_exit(1)?;
            let answer: Value = serde_json::from_str(&run.stdout)?;
            ensure!(answer["culprit_ranks"] == json!([0]), "wrong answer for {work}: {answer}");
            Ok(run)
        };
        check()?;
        let ours = Timing::of(RUNS, check)?;
        let grep = Timing::of(3, || {
            measure(Command::new("grep").env("LC_ALL", "C").args(["-c", MESSAGE]).arg(&log))
        })?;
        report.timing(&work, PROGRAM, &ours);
        report.timing(&work, "grep -c", &grep);
        report.target(
            &format!("{work}: speed"),
            megabytes / 1000.0 / ours.median.as_secs_f64(),
            AtLeast(1.0),
            " GB/s",
        );
        report.target(&format!("{work}: memory"), ours.peak_mb, AtMost(100.0), " MB");
    }
    Ok(())
}

fn write_log(path: &Path, bytes: usize, line_end: &str) -> Result<()> {
    std::fs::create_dir_all(path.parent().unwrap_or(path))?;
    let mut log = BufWriter::new(File::create(path)?);
    let (mut written, mut step) = (0, 0u64);
    while written < bytes {
        let (rank, loss) = (step % 8, step * 7919 % 100_000);
        let line = match step % 4 {
            0 => format!(
                "[rank{rank}]: iteration {step} | elapsed time per iteration (ms): 812.4 | lm loss: 2.{loss}E+00"
            ),
            1 => format!(
                "node-a:41{rank}:42{rank} [{rank}] NCCL INFO Channel 03/0 : {rank}[{rank}] -> 0[0] via P2P/CUMEM"
            ),
            2 => format!(
                "2026-03-09 14:10:03,410 WARNING data.loader: shard {loss} was slow to open, retrying"
            ),
            _ => format!(
                "Epoch 3:  42%|####      | {step}/900000000 [14:57<20:03,  1.00s/it, grad_norm={loss}]"
            ),
        };
        write!(log, "{line}{line_end}")?;
        (written, step) = (written + line.len() + 1, step + 1);
    }
    for rank in 1..8 {
        write!(
            log,
            "[rank{rank}]:[E ProcessGroupNCCL.cpp:563] [Rank {rank}] {MESSAGE}: WorkNCCL(SeqNum=9, \
             OpType=_ALLGATHER_BASE, NumelIn=4, NumelOut=32, Timeout(ms)=600000) ran for 600044 milliseconds \
             before timing out.{line_end}"
        )?;
    }
    Ok(log.flush()?)
}
