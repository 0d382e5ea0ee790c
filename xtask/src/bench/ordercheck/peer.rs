//! MindSpore's checker and torchfrtrace, run through the shared folder's timers.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::job::{Format, Job, STUCK_RANK};
use crate::bench::harness::{Bench, Timing, measure};

/// The tool that people use today for a format.
pub(super) struct Checker {
    pub(super) name: &'static str,
    /// The pip package, whose environment has the same name.
    package: &'static str,
    timer: &'static str,
    /// What the timer prints when the checker got the job right.
    right_answer: String,
}

impl Checker {
    pub(super) fn of(format: Format) -> Self {
        match format {
            Format::Csv => Self {
                name: "MindSpore",
                package: "mindspore",
                timer: "tools/ms_peer.py",
                right_answer: "'says_success': True".to_owned(),
            },
            Format::Dumps => Self {
                name: "torchfrtrace",
                package: "torch",
                timer: "tools/fr_peer.py",
                right_answer: format!("'named_ranks': [{STUCK_RANK}]"),
            },
        }
    }

    /// The checker's name with its version, and one timed run; `None` when peers are skipped.
    pub(super) fn time(&self, bench: &Bench, job: Job) -> Result<Option<(String, Timing)>> {
        let Some(peer) = bench.peers.get(self.package)? else { return Ok(None) };
        let label = format!("{} {}", self.name, peer.version_of(self.package)?);
        let mut timer = Command::new(&peer.python);
        timer.arg(bench.shared(self.timer)?).arg("--time").arg(job.folder(bench)?);
        timer.current_dir(&bench.scratch);

        eprintln!("Timing {label} on {job}");
        let timing = Timing::of(1, || {
            let mut run = measure(&mut timer)?;
            run.expect_exit(0)?;
            let output = &run.stdout;
            ensure!(
                output.contains("'raised': None") && output.contains(&self.right_answer),
                "a wrong answer, whose time says nothing: {output}"
            );
            run.wall = reported_wall(output).with_context(|| format!("no time in: {output}"))?;
            Ok(run)
        });
        let timing = timing.with_context(|| format!("{label} on {job}"))?;
        Ok(Some((label, timing)))
    }
}

/// The timer's own figure, which spares the peer the seconds that its import takes.
fn reported_wall(output: &str) -> Option<Duration> {
    let seconds = output.split_whitespace().skip_while(|word| *word != "wall").nth(1)?;
    Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
}
