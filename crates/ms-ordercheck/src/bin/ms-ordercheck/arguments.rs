//! The command line.

use std::path::PathBuf;

use clap::{CommandFactory, Parser, ValueEnum};
use clap_complete::Shell;
use ms_ordercheck::Scope;

const AFTER_HELP: &str = "\
Examples:
  ms-ordercheck dumps/                   Flight Recorder dumps of a hung job
  ms-ordercheck train.log                logs alone; - reads standard input
  ms-ordercheck dry_run/                 MindSpore's rank_*/execute_order folders
  ms-ordercheck rank_0 rank_1            only these two ranks
  ms-ordercheck dumps/ --html hang.html  also draw who waits for whom

Exit status: 0 healthy, 1 hang or mismatch, 2 bad usage or input, 3 inconclusive.";

/// Names the rank that hangs a distributed training job, and says why.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, arg_required_else_help = true)]
pub(crate) struct Arguments {
    /// Parent folders, rank_N folders or files, gzip too; - for a log on standard input
    #[arg(value_name = "PATH", required_unless_present = "completions")]
    pub(crate) paths: Vec<PathBuf>,
    /// Judge only the given ranks (the default for a list of rank folders)
    #[arg(long, conflicts_with = "all_ranks")]
    partial: bool,
    /// Account for every rank that a group names
    #[arg(long)]
    all_ranks: bool,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text)]
    pub(crate) format: Format,
    /// Also write the answer as a self-contained page
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    /// Log to standard error; repeat for more
    #[arg(short, long, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub(crate) completions: Option<Shell>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Arguments {
    pub(crate) fn scope(&self) -> Scope {
        match (self.partial, self.all_ranks) {
            (true, _) => Scope::Partial,
            (_, true) => Scope::AllRanks,
            _ => Scope::Auto,
        }
    }
}

pub(crate) fn completion_script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ms-ordercheck", &mut script);
    script
}

/// For arguments that did not parse.
pub(crate) fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair[0] == "--format" && pair[1] == "json")
}

/// The first paragraph of clap's message, on one line.
pub(crate) fn cause_of(error: &clap::Error) -> String {
    let text = error.to_string();
    let lines: Vec<&str> =
        text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    lines.join(" ").trim_start_matches("error: ").to_owned()
}
