//! Everything that goes to standard output and standard error.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use clap::CommandFactory;
use ms_profiler_report::{Report, Verdict};
use serde::Serialize;
use tracing::level_filters::LevelFilter;

use crate::arguments::{Arguments, Format};

const BAD_INPUT: u8 = 2;

/// Why the program ends with status 2.
pub(crate) type Failure = Box<dyn std::error::Error>;

/// Standard output failed, so nothing more may go there.
#[derive(Debug, thiserror::Error)]
#[error("cannot print the answer: {0}")]
struct CannotPrint(io::Error);

/// The JSON of a failure. It keeps the lists that every reader of a report asks for.
#[derive(Serialize)]
struct BadInput<'a> {
    schema_version: u32,
    verdict: &'static str,
    summary: &'a str,
    findings: [(); 0],
    steps: [(); 0],
}

pub(crate) fn start_logs(verbosity: u8) {
    let level = match verbosity {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    tracing_subscriber::fmt()
        .with_writer(io::stderr)
        .with_ansi(false)
        // It would report a closed standard error there, and panic.
        .log_internal_errors(false)
        .with_max_level(level)
        .init();
}

pub(crate) fn completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), env!("CARGO_BIN_NAME"), &mut script);
    print(io::stdout(), |out| out.write_all(&script))
}

pub(crate) fn text(report: &Report) -> Result<(), Failure> {
    let colour = match report.verdict {
        Verdict::Balanced => AnsiColor::Green,
        Verdict::Slow => AnsiColor::Red,
        _ => AnsiColor::Yellow,
    };
    let (text, style) = (report.to_string(), Style::new().bold().fg_color(Some(colour.into())));
    let (verdict, rest) = text.split_at(text.find(':').unwrap_or(0));
    print(anstream::stdout(), |out| write!(out, "{style}{verdict}{style:#}{rest}"))
}

/// Streamed, as it has a row for each rank and step.
pub(crate) fn json(object: &impl Serialize) -> Result<(), Failure> {
    print(Escaping(BufWriter::new(io::stdout().lock())), |out| {
        serde_json::to_writer_pretty(&mut *out, object)?;
        writeln!(out)
    })
}

pub(crate) fn fail(failure: &Failure, format: Format) -> ExitCode {
    let cause = failure.to_string().replace(char::is_control, "\u{fffd}");
    let object = BadInput {
        schema_version: Report::SCHEMA_VERSION,
        verdict: "bad_input",
        summary: &cause,
        findings: [],
        steps: [],
    };
    let told = format == Format::Json && !failure.is::<CannotPrint>() && json(&object).is_ok();
    if !told {
        let red = Style::new().bold().fg_color(Some(AnsiColor::Red.into()));
        // If even this cannot be printed, the status must do.
        let _ = writeln!(anstream::stderr(), "{red}error{red:#}: {cause}");
    }
    ExitCode::from(BAD_INPUT)
}

/// A closed pipe is no failure: its reader has all that it wants.
fn print<W: Write>(mut out: W, fill: impl FnOnce(&mut W) -> io::Result<()>) -> Result<(), Failure> {
    match fill(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(CannotPrint(cause).into()),
        _ => Ok(()),
    }
}

/// Escapes DEL and the C1 controls, which JSON allows as they are but a terminal obeys. Each write
/// must hold whole characters, as serde_json's do.
struct Escaping<W>(W);

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let text = str::from_utf8(bytes).map_err(io::Error::other)?;
        let mut written = 0;
        for (at, control) in text.char_indices().filter(|(_, c)| matches!(c, '\u{7f}'..='\u{9f}')) {
            write!(self.0, "{}\\u{:04x}", &text[written..at], u32::from(control))?;
            written = at + control.len_utf8();
        }
        self.0.write_all(&bytes[written..])?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
