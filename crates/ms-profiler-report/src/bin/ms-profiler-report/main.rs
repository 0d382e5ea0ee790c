//! The `ms-profiler-report` program.

mod arguments;
mod output;
mod run;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Format};

fn main() -> ExitCode {
    let (outcome, format) = match Arguments::try_parse() {
        Ok(Arguments { completions: Some(shell), .. }) => {
            (output::completions(shell), Format::Text)
        }
        Ok(arguments) => (run::report(&arguments), arguments.format),
        Err(error) if error.use_stderr() && arguments::ask_for_json() => {
            (Err(arguments::cause_of(&error).into()), Format::Json)
        }
        Err(error) => error.exit(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => output::fail(&failure, format),
    }
}
