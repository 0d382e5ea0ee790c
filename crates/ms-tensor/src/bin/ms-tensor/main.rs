//! The `ms-tensor` program.

mod arguments;
mod commands;
mod outcome;
mod output;

use std::process::ExitCode;

use clap::Parser;
use ms_tensor::checkpoint::Options;

use crate::arguments::{Arguments, Command, Format};
use crate::outcome::Outcome;
use crate::output::Bar;

fn main() -> ExitCode {
    match Arguments::try_parse() {
        Ok(Arguments { completions: Some(shell), .. }) => output::print_completions(shell),
        Ok(Arguments { command: Some(command), format, verbose, .. }) => {
            output::start_logging(verbose);
            output::print(&run(&command), format)
        }
        Ok(Arguments { format, .. }) => {
            output::print(&Outcome::bad_input("name a command: init, inspect or convert"), format)
        }
        Err(error) if error.use_stderr() && arguments::ask_for_json() => {
            output::print(&Outcome::bad_input(&arguments::cause_of(&error)), Format::Json)
        }
        Err(error) => error.exit(),
    }
}

fn run(command: &Command) -> Outcome {
    let bar = Bar::new();
    let result = commands::run(command, Options::new().on_progress(bar.reporter()));
    result.unwrap_or_else(|error| Outcome::failed(&error))
}
