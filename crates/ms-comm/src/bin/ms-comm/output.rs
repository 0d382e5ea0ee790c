//! Everything that the program prints, and its exit status.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::CommandFactory;
use clap::error::ErrorKind;
use ms_comm::probe::Report;
use serde::Serialize;
use tracing::level_filters::LevelFilter;

use crate::arguments::{Arguments, Format};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Status {
    Fine = 0,
    Fault = 1,
    BadInput = 2,
}

pub(crate) fn start_logging(verbosity: u8) {
    let level = match verbosity {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    // The logger would complain of a closed stderr on stderr, which panics.
    let logger = tracing_subscriber::fmt().with_writer(io::stderr).log_internal_errors(false);
    logger.with_ansi(false).with_max_level(level).init();
}

/// Prints a report, whose text begins with its verdict and a colon.
pub(crate) fn answer(
    report: &(impl Display + Serialize),
    status: Status,
    format: Format,
) -> Status {
    let written = match format {
        Format::Json => json(report).and_then(|text| io::stdout().write_all(text.as_bytes())),
        Format::Text if status == Status::BadInput => write!(io::stderr(), "{report}"),
        Format::Text => write!(anstream::stdout(), "{}", coloured(&report.to_string(), status)),
    };
    after_printing(written, status)
}

pub(crate) fn bad_input(cause: &str, format: Format) -> Status {
    answer(&Report::bad_input(cause), Status::BadInput, format)
}

/// Prints the help or the version, or why the command line did not parse.
pub(crate) fn usage(error: &clap::Error, format: Format) -> Status {
    if !error.use_stderr() {
        return after_printing(error.print(), Status::Fine);
    }
    if error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return after_printing(error.print(), Status::BadInput);
    }
    let text = error.to_string();
    let (cause, advice) = text.split_once("\n\n").unwrap_or((&text, ""));
    let words: Vec<_> = cause.trim_start_matches("error: ").split_whitespace().collect();
    let status = bad_input(&words.join(" "), format);
    if format == Format::Text {
        let advice = advice.replace(|c: char| c.is_control() && c != '\n', " ");
        let _ = write!(io::stderr(), "\n{advice}");
    }
    status
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ms-comm", &mut script);
    after_printing(io::stdout().write_all(&script), Status::Fine)
}

/// Writes `error: <cause>` to stderr, if anybody still listens there.
pub(crate) fn complain(cause: &str) {
    let _ = writeln!(io::stderr(), "error: {}", cause.replace(char::is_control, " "));
}

fn coloured(text: &str, status: Status) -> String {
    let colour = if status == Status::Fine { AnsiColor::Green } else { AnsiColor::Red };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let (verdict, rest) = text.split_at(text.find(':').unwrap_or(0));
    format!("{style}{verdict}{style:#}{rest}")
}

/// JSON may hold DEL and the C1 controls as they are, but a terminal obeys them.
fn json(report: &impl Serialize) -> io::Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(report)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    Ok(text + "\n")
}

fn after_printing(written: io::Result<()>, status: Status) -> Status {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            complain(&format!("cannot print the answer: {error}"));
            Status::BadInput
        }
        _ => status,
    }
}
