//! The `ms-comm` program.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use ms_comm::probe::{Code, Probe, Report, Verdict};
use ms_comm::{Config, ErrorKind, Launch, Nic, RankTable, backend};
use serde_json::{Value, json};
use tracing::level_filters::LevelFilter;

const FAULT: u8 = 1;
const BAD_USAGE: u8 = 2;
const EXAMPLES: &str = "\
Examples:
  ms-comm probe                                        try it, as a job of one rank
  mpirun -n 8 ms-comm probe --backend gloo             every pair of 8 ranks
  srun ms-comm probe --primary eth0 --backup eth1      both networks
  torchrun --nproc-per-node 8 --no-python ms-comm probe --backend nccl
  ms-comm rank-table hccl.json                         check a table, contacting nothing

Exit status: 0 healthy or valid, 1 broken or invalid, 2 bad usage or input.";

/// Checks that a job's ranks can reach each other, before the job finds out.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
struct Arguments {
    #[command(subcommand)]
    task: Option<Task>,
    /// How to print the report
    #[arg(long, global = true, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Log to standard error; repeat for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<clap_complete::Shell>,
}

#[derive(Subcommand)]
enum Task {
    /// Test every pair of ranks on each NIC; start it with the job's launcher
    Probe(ProbeArguments),
    /// Validate an HCCL rank table
    RankTable {
        /// The table, of any version
        file: PathBuf,
    },
}

#[derive(Args)]
struct ProbeArguments {
    /// local, gloo, mpi, nccl or hccl [default: gloo under a launcher, else local]
    #[arg(long, value_name = "NAME")]
    backend: Option<String>,
    /// The primary NIC: an interface, an address or `rank-table` [default: the way to rank 0]
    #[arg(long, value_name = "NIC")]
    primary: Option<String>,
    /// A second NIC to test
    #[arg(long, value_name = "NIC")]
    backup: Option<String>,
    /// Seconds to wait for the ranks to start [default: 60]; a link gets a sixth of it
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// The size of the messages that measure bandwidth
    #[arg(long, default_value_t = 4 << 20, value_parser = clap::value_parser!(u32).range(4..=1 << 30))]
    bytes: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

/// What a task has to say, in both formats. The text begins with the verdict and a colon.
struct Answer {
    status: u8,
    text: String,
    json: Value,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && asks_for_json() => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
            return print(&Report::bad_input(&cause).into(), Format::Json);
        }
        Err(error) => error.exit(),
    };
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "ms-comm", &mut script);
        return status_after(io::stdout().write_all(&script), 0);
    }
    let level = [LevelFilter::WARN, LevelFilter::DEBUG].get(usize::from(arguments.verbose));
    let logger = tracing_subscriber::fmt().with_writer(io::stderr);
    logger.with_max_level(*level.unwrap_or(&LevelFilter::TRACE)).init();

    let answer = match &arguments.task {
        Some(Task::RankTable { file }) => check_table(file),
        Some(Task::Probe(options)) => match Launch::detect() {
            Ok(launch) if launch.is_scheduler() => return ExitCode::SUCCESS,
            Ok(launch) => {
                let report =
                    probe(options, &launch).unwrap_or_else(|e| Report::bad_input(&e.to_string()));
                if launch.rank().get() != 0 {
                    return leave_to_first_rank(&report, &launch);
                }
                report.into()
            }
            Err(error) => Report::bad_input(&error.to_string()).into(),
        },
        None => Report::bad_input("name a task: probe or rank-table").into(),
    };
    print(&answer, arguments.format)
}

/// For arguments that did not parse.
fn asks_for_json() -> bool {
    let words: Vec<_> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    words.join("=").contains("--format=json")
}

fn probe(options: &ProbeArguments, launch: &Launch) -> ms_comm::Result<Report> {
    let limit = Duration::from_secs(options.timeout.unwrap_or(60).into());
    let probe = Probe::new().message_size(options.bytes as usize).link_timeout(limit / 6);
    let mut config = Config::from_env()?;
    if options.timeout.is_some() || std::env::var_os("MS_COMM_TIMEOUT").is_none() {
        config = config.setup_timeout(limit);
    }
    for (nic, selector) in [(Nic::Primary, &options.primary), (Nic::Backup, &options.backup)] {
        config = selector.iter().fold(config, |config, selector| config.nic(nic, selector));
    }
    if let Some(name) = &options.backend {
        config = config.backend(backend::by_name(name, launch)?);
    }
    Ok(probe.run(launch, &config))
}

/// Rank 0 prints the report. Another rank speaks only of what rank 0 may never have heard.
fn leave_to_first_rank(report: &Report, launch: &Launch) -> ExitCode {
    let status = Answer::from(report.clone()).status;
    let is_early = |code| matches!(code, Code::MissingRank | Code::BadSetup | Code::BadInput);
    if let Some(finding) = report.findings.iter().find(|finding| is_early(finding.code)) {
        eprintln!(
            "error: rank {}: {}",
            launch.rank(),
            finding.message.replace(char::is_control, " ")
        );
    }
    if status != 0 {
        // Launchers kill the job at the first failure, and rank 0 may not have printed yet.
        std::thread::sleep(Duration::from_millis(500));
    }
    ExitCode::from(status)
}

fn check_table(file: &Path) -> Answer {
    let table = match RankTable::read(file) {
        Ok(table) => table,
        Err(error) if error.kind() == ErrorKind::Io => {
            return Report::bad_input(&error.to_string()).into();
        }
        Err(error) => {
            let (message, fix) = (error.to_string(), "Correct the table, or generate it again.");
            let finding = json!({"code": "bad-rank-table", "severity": "error", "message": message, "fix": fix});
            let json = json!({"schema_version": 1, "verdict": "invalid", "findings": [finding]});
            return Answer { status: FAULT, text: format!("invalid: {message}\n"), json };
        }
    };
    let (version, devices) = (table.version(), table.devices());
    let servers = devices.iter().map(|device| &device.server).collect::<BTreeSet<_>>().len();
    let backups = devices.iter().filter(|device| device.backup_device_ip.is_some()).count();
    let counted = |count, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (ranks, hosts) = (counted(devices.len(), "rank"), counted(servers, "server"));
    Answer {
        status: 0,
        text: format!(
            "valid: {ranks} on {hosts}, {backups} with a backup NIC (table version: {version})\n"
        ),
        json: json!({
            "schema_version": 1,
            "verdict": "valid",
            "findings": [],
            "version": version,
            "world_size": devices.len(),
            "server_count": servers,
            "devices": devices,
        }),
    }
}

impl From<Report> for Answer {
    fn from(report: Report) -> Self {
        let status = match report.verdict {
            Verdict::Healthy => 0,
            Verdict::BadInput => BAD_USAGE,
            _ => FAULT,
        };
        Self { status, text: report.to_string(), json: json!(report) }
    }
}

fn print(answer: &Answer, format: Format) -> ExitCode {
    let colour = if answer.status == 0 { AnsiColor::Green } else { AnsiColor::Red };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let (verdict, rest) = answer.text.split_once(':').unwrap_or_default();
    let written = match (format, answer.status) {
        (Format::Json, _) => io::stdout().write_all(format!("{:#}\n", answer.json).as_bytes()),
        (_, BAD_USAGE) => write!(anstream::stderr(), "{style}{verdict}{style:#}:{rest}"),
        _ => write!(anstream::stdout(), "{style}{verdict}{style:#}:{rest}"),
    };
    status_after(written, answer.status)
}

fn status_after(written: io::Result<()>, status: u8) -> ExitCode {
    if let Some(error) = written.err().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        eprintln!("error: cannot print the report: {error}");
        return ExitCode::from(BAD_USAGE);
    }
    ExitCode::from(status)
}
