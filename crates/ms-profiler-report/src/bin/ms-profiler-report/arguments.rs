//! The command line.

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

const EXAMPLES: &str = "\
Examples:
  ms-profiler-report profiles/                      why is this job slow?
  ms-profiler-report profiles/ --html report.html   also draw each rank's steps
  ms-profiler-report today/ --baseline last_week/   what grew?
  ms-profiler-report profiles/ --merge all.json     one trace of all ranks, for Perfetto

Exit status:
  0  a report was made, with or without findings
  2  bad usage, unusable input, or a file that could not be written";

/// Says why a distributed training job is slow, and which rank and operator are to blame.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
pub(crate) struct Arguments {
    /// Parent folders, rank folders (MindSpore, torch_npu, ms-profiler) or Kineto traces
    #[arg(value_name = "PATH", required_unless_present = "completions")]
    pub(crate) paths: Vec<PathBuf>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub(crate) format: Format,
    /// Also write the report as a self-contained page
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    /// Write each rank's step_trace_time.csv and op_statistic.csv under this folder
    #[arg(long, value_name = "DIR")]
    pub(crate) tables: Option<PathBuf>,
    /// Write one clock-aligned trace of all ranks
    #[arg(long, value_name = "FILE")]
    pub(crate) merge: Option<PathBuf>,
    /// Say what grew since another run, or against another rank
    #[arg(long, value_name = "PATH")]
    pub(crate) baseline: Option<PathBuf>,
    /// Log to standard error; repeat for more
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub(crate) completions: Option<clap_complete::Shell>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// For arguments that did not parse.
pub(crate) fn ask_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.windows(2).any(|pair| pair[1] == "--format=json" || pair == ["--format", "json"])
}

/// The first paragraph of a usage error, on one line.
pub(crate) fn cause_of(error: &clap::Error) -> String {
    let text = error.to_string();
    let paragraph = text.split("\n\n").next().unwrap_or_default();
    paragraph.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" ")
}
