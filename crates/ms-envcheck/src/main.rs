//! The `ms-envcheck` program.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};
use ms_envcheck::{Check, Device, Facts, Options, Probe, Report, Setup, Table, Verdict};
use serde::Serialize;
use serde_json::json;
use tracing::level_filters::LevelFilter;

const BAD_USAGE: u8 = 2;
const EXAMPLES: &str = "\
Examples:
  ms-envcheck                            check the active environment
  ms-envcheck --device ascend            the job needs Ascend; say what is missing
  eval \"$(ms-envcheck env)\"              set up the detected install
  ms-envcheck run                        multiply two vectors on the device
  ms-envcheck snapshot --out node1.json  save the facts, to judge or compare elsewhere
  ms-envcheck diff node*.json            name the odd nodes

Exit status: 0 healthy, 1 broken or different, 2 bad usage or input, 3 unknown.";

/// Says whether this machine can run MindSpore or PyTorch, and how to fix it.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    task: Option<Task>,
    /// The interpreter, or the folder of an environment [default: the active one]
    #[arg(long, value_name = "PATH", global = true)]
    python: Option<PathBuf>,
    /// The device that the job needs [default: the one that is here]
    #[arg(long, value_enum, global = true)]
    device: Option<DeviceName>,
    /// How to print the answer
    #[arg(long, value_enum, default_value_t = Format::Text, global = true)]
    format: Format,
    /// Look at an unpacked image; nothing in it is run
    #[arg(long, value_name = "DIR", global = true)]
    root: Option<PathBuf>,
    /// Look at a saved snapshot
    #[arg(long, value_name = "FILE", global = true, conflicts_with_all = ["root", "python"])]
    snapshot: Option<PathBuf>,
    /// Add rows to the compatibility table
    #[arg(long, value_name = "FILE", global = true)]
    compat: Vec<PathBuf>,
    /// Run only this check; repeat for more
    #[arg(long, value_name = "NAME", global = true)]
    check: Vec<String>,
    /// Time limit for each external command [default: 8, and 180 for run]
    #[arg(long, value_name = "SECONDS", global = true, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: Option<u32>,
    /// Log to standard error; repeat for more
    #[arg(short, long, action = clap::ArgAction::Count, global = true)]
    verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<clap_complete::Shell>,
}

#[derive(Subcommand)]
enum Task {
    /// Print the shell lines that set up the detected install, for eval
    Env,
    /// Multiply two vectors on the device in a child Python, and compare the result
    Run,
    /// Save the facts as JSON, without secrets from the environment
    Snapshot {
        /// Where to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Name the odd nodes among snapshots
    Diff {
        /// One snapshot for each node
        #[arg(value_name = "FILE", num_args = 2.., required = true)]
        files: Vec<PathBuf>,
    },
    /// List the checks
    Checks,
}

#[derive(Clone, Copy, ValueEnum)]
enum DeviceName {
    Ascend,
    Gpu,
    Cpu,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

type Failure = Box<dyn std::error::Error>;

fn main() -> ExitCode {
    let (outcome, format) = match Arguments::try_parse() {
        Ok(arguments) => (execute(&arguments), arguments.format),
        Err(error) if error.use_stderr() && asks_for_json() => {
            let text = error.to_string();
            let cause: Vec<&str> =
                text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
            (Err(cause.join(" ").trim_start_matches("error: ").into()), Format::Json)
        }
        Err(error) => error.exit(),
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        let report = Report::bad_input(&failure.to_string());
        if format == Format::Text || print(&report, format).is_err() {
            anstream::eprint!(
                "error{}",
                report.to_string().trim_start_matches(report.verdict().as_str())
            );
        }
        BAD_USAGE
    }))
}

/// For arguments that did not parse.
fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair[0] == "--format" && pair[1] == "json")
}

fn execute(arguments: &Arguments) -> Result<u8, Failure> {
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "ms-envcheck", &mut script);
        return write(&String::from_utf8_lossy(&script)).map(|()| 0);
    }
    let level = [LevelFilter::WARN, LevelFilter::DEBUG].get(usize::from(arguments.verbose));
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(*level.unwrap_or(&LevelFilter::TRACE))
        .init();

    let format = arguments.format;
    match &arguments.task {
        None => {
            print_report(&ms_envcheck::judge(&arguments.facts()?, &arguments.options()?), format)
        }
        Some(Task::Run) => {
            let limit = Duration::from_secs(arguments.timeout.unwrap_or(180).into());
            print_report(
                &ms_envcheck::run(&arguments.facts()?, &arguments.options()?, limit)?,
                format,
            )
        }
        Some(Task::Env) => {
            let facts = arguments.facts()?;
            print(&Setup::new(&facts, arguments.device().unwrap_or_else(|| facts.device())), format)
                .map(|()| 0)
        }
        Some(Task::Snapshot { out }) => {
            let snapshot = serde_json::to_string_pretty(&arguments.facts()?)? + "\n";
            match out {
                Some(path) => save(path, &snapshot)
                    .map_err(|error| format!("cannot write {}: {error}", path.display()))?,
                None => write(&snapshot)?,
            }
            Ok(0)
        }
        Some(Task::Diff { files }) => {
            let snapshots = files.iter().map(Facts::load).collect::<Result<Vec<_>, _>>()?;
            let diff =
                ms_envcheck::diff(files.iter().map(|file| file.to_string_lossy()).zip(&snapshots));
            print(&diff, format).map(|()| u8::from(!diff.odd_nodes().is_empty()))
        }
        Some(Task::Checks) => list_checks(format).map(|()| 0),
    }
}

impl Arguments {
    fn facts(&self) -> Result<Facts, ms_envcheck::Error> {
        if let Some(path) = &self.snapshot {
            return Facts::load(path);
        }
        let probe = self.python.iter().fold(Probe::new(), Probe::python);
        let probe = self.root.iter().fold(probe, Probe::root);
        self.timeout
            .map(|seconds| Duration::from_secs(seconds.into()))
            .into_iter()
            .fold(probe, Probe::time_limit)
            .gather()
    }

    fn device(&self) -> Option<Device> {
        self.device.map(|name| match name {
            DeviceName::Ascend => Device::Ascend,
            DeviceName::Gpu => Device::Gpu,
            DeviceName::Cpu => Device::Cpu,
        })
    }

    fn options(&self) -> Result<Options, ms_envcheck::Error> {
        let mut options = self.device().into_iter().fold(Options::new(), Options::device);
        if !self.compat.is_empty() {
            options =
                options.table(self.compat.iter().try_fold(Table::builtin(), Table::extended_with)?);
        }
        self.check.iter().try_fold(options, |options, name| Ok(options.only(Check::named(name)?)))
    }
}

fn list_checks(format: Format) -> Result<(), Failure> {
    let checks = Check::all().iter();
    write(&match format {
        Format::Text => {
            checks.map(|check| format!("{:18}{}\n", check.name(), check.description())).collect()
        }
        Format::Json => {
            let checks: Vec<_> = checks
                .map(|check| json!({"name": check.name(), "description": check.description()}))
                .collect();
            format!("{:#}\n", json!({"schema_version": 1, "checks": checks}))
        }
    })
}

fn print_report(report: &Report, format: Format) -> Result<u8, Failure> {
    let (status, colour) = match report.verdict() {
        Verdict::Healthy => (0, AnsiColor::Green),
        Verdict::Broken => (1, AnsiColor::Red),
        _ => (3, AnsiColor::Yellow),
    };
    if format == Format::Json {
        return print(report, format).map(|()| status);
    }
    let paint = |word: &str, colour: AnsiColor| {
        let style = Style::new().bold().fg_color(Some(colour.into()));
        format!("{style}{word}{style:#}")
    };
    let verdict = report.verdict().as_str();
    let mut text = report.to_string().replacen(verdict, &paint(verdict, colour), 1);
    for (mark, colour) in [
        ("[ ok ]", AnsiColor::Green),
        ("[FAIL]", AnsiColor::Red),
        ("[warn]", AnsiColor::Yellow),
        ("[ ?? ]", AnsiColor::Yellow),
    ] {
        text = text.replace(&format!("\n{mark}"), &format!("\n{}", paint(mark, colour)));
    }
    unless_closed(write!(anstream::stdout(), "{text}")).map(|()| status)
}

fn print(answer: &(impl Display + Serialize), format: Format) -> Result<(), Failure> {
    write(&match format {
        Format::Text => answer.to_string(),
        Format::Json => serde_json::to_string_pretty(answer)? + "\n",
    })
}

fn write(text: &str) -> Result<(), Failure> {
    unless_closed(io::stdout().write_all(text.as_bytes()))
}

fn unless_closed(written: io::Result<()>) -> Result<(), Failure> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the answer: {error}").into())
        }
        _ => Ok(()),
    }
}

/// Writes beside `path` and renames, so that a failure leaves the old file whole.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
