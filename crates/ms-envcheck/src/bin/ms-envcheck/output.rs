//! Everything that the program prints, and its exit status.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use clap::CommandFactory;
use ms_envcheck::{Report, Verdict};
use serde::Serialize;
use tracing::level_filters::LevelFilter;

use crate::arguments::{Arguments, Format};

const MARKS: [(&str, AnsiColor); 4] = [
    ("[ ok ]", AnsiColor::Green),
    ("[FAIL]", AnsiColor::Red),
    ("[warn]", AnsiColor::Yellow),
    ("[ ?? ]", AnsiColor::Yellow),
];

#[derive(Clone, Copy)]
pub(crate) enum Status {
    Fine = 0,
    Fault = 1,
    BadInput = 2,
    Inconclusive = 3,
}

/// The error is the cause of exit status 2.
pub(crate) type Outcome<T = Status> = Result<T, Box<dyn std::error::Error>>;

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

pub(crate) fn report(report: &Report, format: Format) -> Outcome {
    let (status, colour) = match report.verdict() {
        Verdict::Healthy => (Status::Fine, AnsiColor::Green),
        Verdict::Broken => (Status::Fault, AnsiColor::Red),
        _ => (Status::Inconclusive, AnsiColor::Yellow),
    };
    match format {
        Format::Json => json(report)?,
        Format::Text => unless_closed(write!(anstream::stdout(), "{}", coloured(report, colour)))?,
    }
    Ok(status)
}

pub(crate) fn bad_input(cause: &str, format: Format) -> Status {
    if format == Format::Text || json(&Report::bad_input(cause)).is_err() {
        let _ = writeln!(io::stderr(), "error: {}", harmless(&cause.replace('\n', " ")));
    }
    Status::BadInput
}

/// Prints the help or the version, or why the command line did not parse.
pub(crate) fn usage(error: &clap::Error, format: Format) -> Status {
    if !error.use_stderr() {
        return match unless_closed(error.print()) {
            Ok(()) => Status::Fine,
            Err(cause) => bad_input(&cause.to_string(), Format::Text),
        };
    }
    let message = error.to_string();
    let (cause, advice) = message.split_once("\n\n").unwrap_or((&message, ""));
    let words: Vec<_> = cause.trim_start_matches("error: ").split_whitespace().collect();
    let status = bad_input(&words.join(" "), format);
    if format == Format::Text {
        let _ = write!(io::stderr(), "\n{}", harmless(advice));
    }
    status
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ms-envcheck", &mut script);
    text(&String::from_utf8_lossy(&script)).map(|()| Status::Fine)
}

pub(crate) fn text(text: &str) -> Outcome<()> {
    unless_closed(io::stdout().write_all(text.as_bytes()))
}

pub(crate) fn json(answer: &impl Serialize) -> Outcome<()> {
    text(&to_json(answer)?)
}

/// JSON may hold DEL and the C1 controls as they are, but a terminal obeys them.
pub(crate) fn to_json(answer: &impl Serialize) -> Outcome<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(answer)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    Ok(text + "\n")
}

/// Lines of text, with no other control characters.
pub(crate) fn harmless(lines: &str) -> String {
    lines.replace(|c: char| c.is_control() && c != '\n', "\u{fffd}")
}

fn coloured(report: &Report, verdict_colour: AnsiColor) -> String {
    let paint = |word: &str, colour: AnsiColor| {
        let style = Style::new().bold().fg_color(Some(colour.into()));
        format!("{style}{word}{style:#}")
    };
    let verdict = report.verdict().as_str();
    let mut text = report.to_string().replacen(verdict, &paint(verdict, verdict_colour), 1);
    for (mark, colour) in MARKS {
        text = text.replace(&format!("\n{mark}"), &format!("\n{}", paint(mark, colour)));
    }
    text
}

fn unless_closed(written: io::Result<()>) -> Outcome<()> {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(format!("cannot print the answer: {error}").into())
        }
        _ => Ok(()),
    }
}
