//! The `ms-ordercheck` program.

mod arguments;
mod output;
mod page;
mod progress;

use std::process::ExitCode;

use clap::Parser;
use ms_ordercheck::{Options, Report};

use self::arguments::{Arguments, Format};

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) if error.use_stderr() && arguments::asks_for_json() => {
            return output::failure(&arguments::cause_of(&error), Format::Json);
        }
        Err(error) => error.exit(),
    };
    if let Some(shell) = arguments.completions {
        return output::script(&arguments::completion_script(shell));
    }
    output::start_logging(arguments.verbose);

    let report = check(&arguments);
    match arguments.html.as_deref().map_or(Ok(()), |path| page::save(path, &report)) {
        Ok(()) => output::answer(&report, arguments.format),
        Err(cause) => {
            // The input may have been a stream, so a person keeps the answer. JSON has room for one object.
            if arguments.format == Format::Text {
                output::answer(&report, Format::Text);
            }
            output::failure(&cause, arguments.format)
        }
    }
}

fn check(arguments: &Arguments) -> Report {
    let result = progress::with_bar(|advance| {
        let options = Options::new().scope(arguments.scope()).on_progress(advance);
        ms_ordercheck::check(&arguments.paths, &options)
    });
    result.unwrap_or_else(|error| Report::from(&error))
}
