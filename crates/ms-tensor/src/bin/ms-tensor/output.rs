//! All that the program prints: the answer, logs and the progress bar.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use clap::CommandFactory;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracing::level_filters::LevelFilter;

use crate::arguments::{Arguments, Format};
use crate::outcome::{BAD_USAGE, Outcome, Verdict};

/// Quick work should not flash a bar.
const BAR_DELAY: Duration = Duration::from_millis(200);

pub(crate) fn print(outcome: &Outcome, format: Format) -> ExitCode {
    let written = match format {
        Format::Json => json(outcome).and_then(|json| writeln!(io::stdout(), "{json}")),
        Format::Text if outcome.verdict == Verdict::BadInput => {
            anstream::stderr().write_all(text(outcome).as_bytes())
        }
        Format::Text => anstream::stdout().write_all(text(outcome).as_bytes()),
    };
    status_after(written, outcome.exit)
}

pub(crate) fn print_completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "ms-tensor", &mut script);
    status_after(io::stdout().write_all(&script), 0)
}

pub(crate) fn start_logging(verbose: u8) {
    let level = match verbose {
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    // The logger's own complaint about a closed pipe would panic.
    let logger = tracing_subscriber::fmt().with_ansi(false).log_internal_errors(false);
    logger.with_writer(io::stderr).with_max_level(level).init();
}

/// JSON may hold DEL and the C1 controls as they are, but a terminal obeys them.
fn json(outcome: &Outcome) -> io::Result<String> {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(outcome)?.chars() {
        match character {
            '\u{7f}'..='\u{9f}' => text += &format!("\\u{:04x}", u32::from(character)),
            _ => text.push(character),
        }
    }
    Ok(text)
}

fn text(outcome: &Outcome) -> String {
    let (word, colour) = match outcome.verdict {
        Verdict::Written => ("written", AnsiColor::Green),
        Verdict::Verified => ("verified", AnsiColor::Green),
        Verdict::Unverifiable => ("unverifiable", AnsiColor::Yellow),
        Verdict::Damaged => ("damaged", AnsiColor::Red),
        Verdict::BadInput => ("error", AnsiColor::Red),
    };
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let lines = std::iter::once(&outcome.summary).chain(&outcome.details);
    let body: String = lines.map(|line| without_control_codes(line) + "\n").collect();
    format!("{style}{word}{style:#}: {body}")
}

/// Names come from files, and must not steer the terminal.
fn without_control_codes(line: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    line.chars().map(shown).collect()
}

fn status_after(written: io::Result<()>, status: u8) -> ExitCode {
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            // If even this cannot be printed, the status must do.
            let _ = writeln!(io::stderr(), "error: cannot print the answer: {error}");
            BAD_USAGE.into()
        }
        _ => status.into(),
    }
}

/// A progress bar that shows only on a terminal, and clears itself when dropped.
pub(crate) struct Bar(ProgressBar);

impl Bar {
    pub(crate) fn new() -> Self {
        let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
        if let Ok(style) = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left") {
            bar.set_style(style);
        }
        Self(bar)
    }

    pub(crate) fn reporter(&self) -> impl Fn(u64, u64) + Send + Sync + use<> {
        let bar = self.0.clone();
        move |done, total| {
            if bar.elapsed() > BAR_DELAY {
                bar.set_length(total);
                bar.set_position(done);
            }
        }
    }
}
