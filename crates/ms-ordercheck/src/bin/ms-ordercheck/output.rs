//! What goes to standard output and standard error, and the exit status.

use std::io::{self, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use ms_ordercheck::{Report, Verdict};
use tracing::level_filters::LevelFilter;

use crate::arguments::Format;

const FINE: u8 = 0;
const FAULT: u8 = 1;
const BAD_INPUT: u8 = 2;
const INCONCLUSIVE: u8 = 3;

pub(crate) fn start_logging(verbosity: u8) {
    let level = match verbosity {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(false)
        // It would report a closed pipe with `eprintln!`, which panics on one.
        .log_internal_errors(false)
        .with_max_level(level)
        .init();
}

pub(crate) fn answer(report: &Report, format: Format) -> ExitCode {
    let (status, colour) = match report.verdict() {
        Verdict::Healthy => (FINE, AnsiColor::Green),
        Verdict::Hang | Verdict::Mismatch => (FAULT, AnsiColor::Red),
        Verdict::BadInput => (BAD_INPUT, AnsiColor::Red),
        _ => (INCONCLUSIVE, AnsiColor::Yellow),
    };
    let written = match format {
        Format::Json => write_json(report),
        Format::Text if status == BAD_INPUT => {
            // There is nowhere left to say that this failed.
            let _ = write!(anstream::stderr(), "{}", coloured(report, colour));
            Ok(())
        }
        Format::Text => write!(anstream::stdout(), "{}", coloured(report, colour)),
    };
    status_after(written, status)
}

pub(crate) fn failure(cause: &str, format: Format) -> ExitCode {
    answer(&Report::bad_input(cause), format)
}

pub(crate) fn script(script: &[u8]) -> ExitCode {
    status_after(io::stdout().write_all(script), FINE)
}

/// The text begins with the verdict and a colon.
fn coloured(report: &Report, colour: AnsiColor) -> String {
    let (text, style) = (report.to_string(), Style::new().bold().fg_color(Some(colour.into())));
    let (verdict, rest) = text.split_at(text.find(':').unwrap_or(0));
    format!("{style}{verdict}{style:#}{rest}")
}

fn write_json(report: &Report) -> io::Result<()> {
    let mut json = String::new();
    for character in serde_json::to_string_pretty(report)?.chars() {
        match character {
            // JSON allows these control characters as they are, but a terminal obeys them.
            '\u{7f}'..='\u{9f}' => json += &format!("\\u{:04x}", u32::from(character)),
            _ => json.push(character),
        }
    }
    writeln!(io::stdout(), "{json}")
}

fn status_after(written: io::Result<()>, status: u8) -> ExitCode {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            failure(&format!("cannot print the answer: {error}"), Format::Text)
        }
        _ => ExitCode::from(status),
    }
}
