//! The generated jobs, and the right answer to each.

use std::fmt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::bench::harness::{Bench, Run};
use crate::process;

pub(super) const STUCK_RANK: u32 = 137;
const TENSOR_PARALLEL: u32 = 4;
const PIPELINE_STAGES: u32 = 4;
const TEMPLATE_DUMP: &str = "ordercheck/data/fr/healthy_subgroups/pickle/trace_0";

#[derive(Clone, Copy)]
pub(super) enum Format {
    /// MindSpore's prediction of a healthy job, so every row must be replayed.
    Csv,
    /// Flight Recorder pickles of a job in which [`STUCK_RANK`] never joins the last collective.
    Dumps,
}

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub(super) format: Format,
    pub(super) ranks: u32,
    /// Rows or entries per rank. The CSV generator rounds them to whole steps.
    pub(super) rows: u32,
}

impl Job {
    /// The job's files, generated on first use.
    pub(super) fn folder(self, bench: &Bench) -> Result<PathBuf> {
        let mut generator = Command::new("python3");
        let (prefix, parameters) = match self.format {
            Format::Csv => {
                generator.arg(bench.shared("tools/ms_generate.py")?);
                let data_parallel = self.ranks / (TENSOR_PARALLEL * PIPELINE_STAGES);
                ("csv", vec![TENSOR_PARALLEL, PIPELINE_STAGES, data_parallel, self.rows])
            }
            Format::Dumps => {
                generator.arg(bench.shared("tools/fr_scale.py")?).arg(bench.shared(TEMPLATE_DUMP)?);
                ("dumps", vec![self.ranks, self.rows, STUCK_RANK])
            }
        };
        let parameters: Vec<String> = parameters.iter().map(u32::to_string).collect();
        bench.cached_input(&format!("{prefix}-{}", parameters.join("-")), |folder| {
            process::run(generator.arg(folder).args(&parameters))
        })
    }

    /// Fails unless ms-ordercheck's verdict, culprits and exit status are the right ones.
    pub(super) fn check_answer(self, run: &Run) -> Result<()> {
        let (verdict, culprits, exit_status) = match self.format {
            Format::Csv => ("healthy", json!([]), 0),
            Format::Dumps => ("hang", json!([STUCK_RANK]), 1),
        };
        run.expect_exit(exit_status)?;
        let report: Value = serde_json::from_str(&run.stdout).context("the output is not JSON")?;
        let (said, blamed) = (&report["verdict"], &report["culprit_ranks"]);
        ensure!(
            said == verdict && *blamed == culprits,
            "expected {verdict} with culprits {culprits}, got {said} with {blamed}"
        );
        Ok(())
    }
}

impl fmt::Display for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.format {
            Format::Csv => write!(f, "CSV, {} ranks × {} rows", self.ranks, self.rows),
            Format::Dumps => write!(f, "Dumps, {} ranks × {} entries", self.ranks, self.rows),
        }
    }
}
