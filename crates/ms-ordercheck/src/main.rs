//! The `ms-ordercheck` program.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use ms_ordercheck::{Options, Report, Scope, Verdict};
use tracing::level_filters::LevelFilter;

const BAD_USAGE: u8 = 2;
const EXAMPLES: &str = "\
Examples:
  ms-ordercheck dumps/                   Flight Recorder dumps of a hung job
  ms-ordercheck train.log                logs alone; - reads standard input
  ms-ordercheck dry_run/                 MindSpore's rank_*/execute_order folders
  ms-ordercheck rank_0 rank_1            only these two ranks
  ms-ordercheck dumps/ --html hang.html  also draw who waits for whom

Exit status: 0 healthy, 1 hang or mismatch, 2 bad usage or input, 3 inconclusive.";

/// Names the rank that hangs a distributed training job, and says why.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
struct Arguments {
    /// Parent folders, rank_N folders or files, gzip too; - for a log on standard input
    #[arg(value_name = "PATH", required_unless_present = "completions")]
    paths: Vec<PathBuf>,
    /// Judge only the given ranks (the default for a list of rank folders)
    #[arg(long, conflicts_with = "all_ranks")]
    partial: bool,
    /// Account for every rank that a group names
    #[arg(long)]
    all_ranks: bool,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also write the report as a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Log to standard error; repeat for more
    #[arg(short, long, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Print a shell's completion script
    #[arg(long, value_name = "SHELL", exclusive = true)]
    completions: Option<clap_complete::Shell>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Json,
}

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && asks_for_json() => {
            let text = error.to_string();
            let cause: Vec<&str> =
                text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
            return print(
                &Report::bad_input(cause.join(" ").trim_start_matches("error: ")),
                Format::Json,
            );
        }
        Err(error) => error.exit(),
    };
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "ms-ordercheck", &mut script);
        return status_after(io::stdout().write_all(&script), 0);
    }
    let level = [LevelFilter::WARN, LevelFilter::DEBUG].get(usize::from(arguments.verbose));
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_max_level(*level.unwrap_or(&LevelFilter::TRACE))
        .init();

    let report = check(&arguments);
    let page = arguments.html.as_deref().map(|path| (path, save(path, &report.to_html())));
    let status = print(&report, arguments.format);
    if let Some((path, Err(error))) = page {
        eprintln!("error: cannot write {}: {error}", path.display());
        return ExitCode::from(BAD_USAGE);
    }
    status
}

/// For arguments that did not parse.
fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair[0] == "--format" && pair[1] == "json")
}

fn check(arguments: &Arguments) -> Report {
    let scope = match (arguments.partial, arguments.all_ranks) {
        (true, _) => Scope::Partial,
        (_, true) => Scope::AllRanks,
        _ => Scope::Auto,
    };
    let style =
        ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}, {eta} left");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let shown = bar.clone();
    let options = Options::new().scope(scope).on_progress(move |done, total| {
        // A quick check should not flash a bar.
        if shown.elapsed() > Duration::from_millis(200) {
            shown.set_length(total);
            shown.set_position(done);
        }
    });
    let result = ms_ordercheck::check(&arguments.paths, &options);
    bar.finish_and_clear();
    result.unwrap_or_else(|error| Report::from(&error))
}

fn print(report: &Report, format: Format) -> ExitCode {
    let (status, colour) = match report.verdict() {
        Verdict::Healthy => (0, AnsiColor::Green),
        Verdict::Hang | Verdict::Mismatch => (1, AnsiColor::Red),
        Verdict::BadInput => (BAD_USAGE, AnsiColor::Red),
        _ => (3, AnsiColor::Yellow),
    };
    let written = match format {
        Format::Json => serde_json::to_string_pretty(report)
            .map_err(io::Error::from)
            .and_then(|json| writeln!(io::stdout(), "{json}")),
        Format::Text => {
            let (text, style) =
                (report.to_string(), Style::new().bold().fg_color(Some(colour.into())));
            let (verdict, rest) = text.split_at(report.verdict().as_str().len());
            match status {
                BAD_USAGE => write!(anstream::stderr(), "{style}error{style:#}{rest}"),
                _ => write!(anstream::stdout(), "{style}{verdict}{style:#}{rest}"),
            }
        }
    };
    status_after(written, status)
}

fn status_after(written: io::Result<()>, status: u8) -> ExitCode {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: cannot print the report: {error}");
            ExitCode::from(BAD_USAGE)
        }
        _ => ExitCode::from(status),
    }
}

/// Writes beside `path` and renames, so that a failure leaves the old page whole.
fn save(path: &Path, page: &str) -> io::Result<()> {
    let folder =
        path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file =
        tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
    file.write_all(page.as_bytes())?;
    file.persist(path)?;
    Ok(())
}
