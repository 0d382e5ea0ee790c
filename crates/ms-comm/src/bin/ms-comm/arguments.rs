//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

const AFTER_HELP: &str = "\
Examples:
  ms-comm probe                                        try it, as a job of one rank
  mpirun -n 8 ms-comm probe --backend gloo             every pair of 8 ranks
  srun ms-comm probe --primary eth0 --backup eth1      both networks
  torchrun --nproc-per-node 8 --no-python ms-comm probe --backend nccl
  ms-comm rank-table hccl.json                         check a table, contacting nothing

Exit status: 0 healthy or valid, 1 broken or invalid, 2 bad usage or input.";

/// Checks that a job's ranks can reach each other, before the job finds out.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, arg_required_else_help = true)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    /// How to print the answer
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    pub(crate) format: Format,
    /// Log to standard error; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub(crate) verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub(crate) completions: Option<clap_complete::Shell>,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Test every pair of ranks on each NIC; start it with the job's launcher
    Probe(ProbeArguments),
    /// Validate an HCCL rank table
    RankTable {
        /// The table, of any version
        file: PathBuf,
    },
}

#[derive(Args)]
pub(crate) struct ProbeArguments {
    /// local, gloo, mpi, nccl or hccl [default: gloo under a launcher, else local]
    #[arg(long, value_name = "NAME")]
    pub(crate) backend: Option<String>,
    /// The primary NIC: an interface, an address or `rank-table` [default: the way to rank 0]
    #[arg(long, value_name = "NIC")]
    pub(crate) primary: Option<String>,
    /// A second NIC to test
    #[arg(long, value_name = "NIC")]
    pub(crate) backup: Option<String>,
    /// Seconds to wait for the ranks to start [default: 60]; a link gets a sixth of it
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u32).range(1..))]
    pub(crate) timeout: Option<u32>,
    /// The size of the messages that measure bandwidth
    #[arg(long, default_value_t = 4 << 20, value_parser = value_parser!(u32).range(4..=1 << 30))]
    pub(crate) bytes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

/// The format that a command line asks for, even if the rest of it does not parse.
pub(crate) fn requested_format() -> Format {
    let words: Vec<_> = std::env::args_os().collect();
    let is_json = words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair[0] == "--format" && pair[1] == "json");
    if is_json { Format::Json } else { Format::Text }
}
