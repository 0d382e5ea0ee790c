//! The `ms-tensor` program.

mod arguments;
mod commands;
mod outcome;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::{CommandFactory, Parser};
use indicatif::{ProgressBar, ProgressStyle};
use ms_tensor::checkpoint::Options;
use tracing::level_filters::LevelFilter;

use crate::arguments::{Arguments, Command, Format};
use crate::outcome::{BAD_USAGE, Outcome};

fn main() -> ExitCode {
    let (written, status) = match Arguments::try_parse() {
        Ok(Arguments { completions: Some(shell), .. }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "ms-tensor", &mut script);
            (io::stdout().write_all(&script), 0)
        }
        Ok(Arguments { command: Some(command), format, verbose, .. }) => {
            print(&run(&command, verbose), format)
        }
        Ok(Arguments { format, .. }) => {
            print(&Outcome::bad_usage("name a command: init, inspect or convert"), format)
        }
        Err(error) if error.use_stderr() && asks_for_json() => {
            let text = error.to_string();
            let cause = text.split("\n\n").next().unwrap_or_default().split_whitespace().skip(1);
            print(&Outcome::bad_usage(&cause.collect::<Vec<_>>().join(" ")), Format::Json)
        }
        Err(error) => error.exit(),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: cannot print the result: {error}");
            BAD_USAGE.into()
        }
        _ => status.into(),
    }
}

/// For arguments that did not parse.
fn asks_for_json() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().any(|word| word == "--format=json")
        || words.windows(2).any(|pair| pair == ["--format", "json"])
}

fn run(command: &Command, verbose: u8) -> Outcome {
    let level = match verbose {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    tracing_subscriber::fmt().with_writer(io::stderr).with_max_level(level).init();
    let bar = ProgressBar::no_length();
    if let Ok(style) = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left") {
        bar.set_style(style);
    }
    let shown = bar.clone();
    let options = Options::new().on_progress(move |done, total| {
        // Quick work should not flash a bar.
        if shown.elapsed() > Duration::from_millis(200) {
            shown.set_length(total);
            shown.set_position(done);
        }
    });
    let result = commands::run(command, options);
    bar.finish_and_clear();
    result.unwrap_or_else(|error| Outcome::failed(&error))
}

fn print(outcome: &Outcome, format: Format) -> (io::Result<()>, u8) {
    if format == Format::Json {
        return (writeln!(io::stdout(), "{:#}", outcome.to_json()), outcome.exit);
    }
    let colour = match outcome.status {
        "error" | "damaged" => AnsiColor::Red,
        "unverifiable" => AnsiColor::Yellow,
        _ => AnsiColor::Green,
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let lines = std::iter::once(&outcome.summary).chain(&outcome.details);
    let body: String = lines.map(|line| without_control_codes(line) + "\n").collect();
    let text = format!("{style}{}{style:#}: {body}", outcome.status);
    let written = match colour {
        AnsiColor::Red => anstream::stderr().write_all(text.as_bytes()),
        _ => anstream::stdout().write_all(text.as_bytes()),
    };
    (written, outcome.exit)
}

/// Names come from files, and must not steer the terminal.
fn without_control_codes(line: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    line.chars().map(shown).collect()
}
