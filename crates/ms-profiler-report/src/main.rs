//! The `ms-profiler-report` program.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, Parser, ValueEnum};
use indicatif::{ProgressBar, ProgressStyle};
use ms_profiler_report::{Error, Options, Report};
use tracing::level_filters::LevelFilter;

const BAD_USAGE: u8 = 2;
const EXAMPLES: &str = "\
Examples:
  ms-profiler-report profiles/                      why is this job slow?
  ms-profiler-report profiles/ --html report.html   also draw each rank's steps
  ms-profiler-report today/ --baseline last_week/   what grew?
  ms-profiler-report profiles/ --merge all.json     one trace of all ranks, for Perfetto

Exit status: 0 a report was made, with or without findings; 2 bad usage or input.";

/// Says why a distributed training job is slow, and which rank and operator are to blame.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, arg_required_else_help = true)]
struct Arguments {
    /// Parent folders, rank folders (MindSpore, torch_npu, ms-profiler) or Kineto traces
    #[arg(value_name = "PATH", required_unless_present = "completions")]
    paths: Vec<PathBuf>,
    /// How to print the report
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Also write the report as a self-contained page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write each rank's step_trace_time.csv and op_statistic.csv under this folder
    #[arg(long, value_name = "DIR")]
    tables: Option<PathBuf>,
    /// Write one clock-aligned trace of all ranks
    #[arg(long, value_name = "FILE")]
    merge: Option<PathBuf>,
    /// Say what grew since another run, or against another rank
    #[arg(long, value_name = "PATH")]
    baseline: Option<PathBuf>,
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
    match Arguments::try_parse() {
        Ok(arguments) => run(&arguments),
        Err(error) if error.use_stderr() && asks_for_json() => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
            fail(&cause.split_whitespace().collect::<Vec<_>>().join(" "), Format::Json)
        }
        Err(error) => error.exit(),
    }
}

/// For arguments that did not parse.
fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.windows(2).any(|pair| pair[1] == "--format=json" || pair == ["--format", "json"])
}

fn run(arguments: &Arguments) -> ExitCode {
    if let Some(shell) = arguments.completions {
        let mut script = Vec::new();
        clap_complete::generate(
            shell,
            &mut Arguments::command(),
            "ms-profiler-report",
            &mut script,
        );
        return status_after(io::stdout().write_all(&script));
    }
    let level = match arguments.verbose {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level).init();

    let report = match analyse(arguments) {
        Ok(report) => report,
        Err(error) => return fail(&error.to_string(), arguments.format),
    };
    let mut status = status_after(print(&report, arguments.format));
    let page = |path| {
        Ok(ms_profiler_io::write_file(path, |out| out.write_all(report.to_html().as_bytes()))?)
    };
    let written = [
        arguments.html.as_deref().map(page),
        arguments.tables.as_deref().map(|path| report.write_tables(path)),
        arguments.merge.as_deref().map(|path| report.write_merged_trace(path)),
    ];
    for error in written.into_iter().flatten().filter_map(Result::err) {
        // Standard output already holds its one object.
        status = fail(&error.to_string(), Format::Text);
    }
    status
}

fn analyse(arguments: &Arguments) -> Result<Report, Error> {
    let style = ProgressStyle::with_template("reading {wide_bar} {pos}/{len} profiles, {eta} left");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    let shown = bar.clone();
    let options = Options::new().on_progress(move |done, total| {
        // A quick report should not flash a bar.
        if shown.elapsed() > Duration::from_millis(200) {
            shown.set_length(total);
            shown.set_position(done);
        }
    });
    let result = ms_profiler_report::analyse(
        &arguments.paths,
        &arguments.baseline.iter().fold(options, Options::baseline),
    );
    bar.finish_and_clear();
    result
}

fn print(report: &Report, format: Format) -> io::Result<()> {
    if format == Format::Json {
        let mut out = BufWriter::new(io::stdout().lock());
        serde_json::to_writer_pretty(&mut out, report)?;
        return writeln!(out).and_then(|()| out.flush());
    }
    let (text, bold) = (report.to_string(), Style::new().bold());
    let (answer, rest) = text.split_once('\n').unwrap_or((&text, ""));
    write!(anstream::stdout(), "{bold}{answer}{bold:#}\n{rest}")
}

fn fail(cause: &str, format: Format) -> ExitCode {
    let red = Style::new().bold().fg_color(Some(AnsiColor::Red.into()));
    let object = serde_json::json!({ "schema_version": Report::SCHEMA_VERSION, "error": cause, "steps": [], "findings": [] });
    // If even this cannot be printed, the status must do.
    let _ = match format {
        Format::Json => writeln!(io::stdout(), "{object:#}"),
        Format::Text => writeln!(
            anstream::stderr(),
            "{red}error{red:#}: {}",
            cause.replace(char::is_control, "\u{fffd}")
        ),
    };
    ExitCode::from(BAD_USAGE)
}

fn status_after(written: io::Result<()>) -> ExitCode {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            fail(&format!("cannot print the report: {error}"), Format::Text)
        }
        _ => ExitCode::SUCCESS,
    }
}
