//! The `ms-envcheck` program.

mod arguments;
mod commands;
mod output;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};
use crate::output::Outcome;

fn main() -> ExitCode {
    let status = match Arguments::try_parse() {
        Ok(arguments) => run(&arguments)
            .unwrap_or_else(|cause| output::bad_input(&cause.to_string(), arguments.format)),
        Err(error) => output::usage(&error, arguments::requested_format()),
    };
    ExitCode::from(status as u8)
}

fn run(arguments: &Arguments) -> Outcome {
    if let Some(shell) = arguments.completions {
        return output::completions(shell);
    }
    output::start_logging(arguments.verbose);
    match &arguments.command {
        None => commands::judge(arguments),
        Some(Command::Run) => commands::run(arguments),
        Some(Command::Env) => commands::env(arguments),
        Some(Command::Snapshot { out }) => commands::snapshot(arguments, out.as_deref()),
        Some(Command::Diff { files }) => commands::diff(files, arguments.format),
        Some(Command::Checks) => commands::checks(arguments.format),
    }
}
