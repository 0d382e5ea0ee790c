//! The `ms-comm` program.

mod arguments;
mod output;
mod probe;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use ms_comm::TableReport;

use crate::arguments::{Arguments, Command, Format};
use crate::output::Status;

fn main() -> ExitCode {
    let status = match Arguments::try_parse() {
        Ok(arguments) => run(&arguments),
        Err(error) => output::usage(&error, arguments::requested_format()),
    };
    ExitCode::from(status as u8)
}

fn run(arguments: &Arguments) -> Status {
    if let Some(shell) = arguments.completions {
        return output::completions(shell);
    }
    output::start_logging(arguments.verbose);
    match &arguments.command {
        Some(Command::Probe(options)) => probe::run(options, arguments.format),
        Some(Command::RankTable { file }) => check_table(file, arguments.format),
        None => output::bad_input(
            "name a command: probe or rank-table; see ms-comm --help",
            arguments.format,
        ),
    }
}

fn check_table(file: &Path, format: Format) -> Status {
    match TableReport::read(file) {
        Ok(report) if report.is_valid() => output::answer(&report, Status::Fine, format),
        Ok(report) => output::answer(&report, Status::Fault, format),
        Err(error) => output::bad_input(&error.to_string(), format),
    }
}
