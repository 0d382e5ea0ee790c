//! Making the report and its files.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use ms_profiler_report::{Error, Options, Report};

use crate::arguments::{Arguments, Format};
use crate::output::{self, Failure};

/// A quick report should not flash a bar.
const BAR_DELAY: Duration = Duration::from_millis(200);

pub(crate) fn report(arguments: &Arguments) -> Result<(), Failure> {
    output::start_logs(arguments.verbose);
    let report = analyse(arguments)?;
    match arguments.format {
        // A reader need not wait for a long merge.
        Format::Text => output::text(&report).and(write_files(&report, arguments)),
        // The one object must tell of a failure too, so it comes last.
        Format::Json => write_files(&report, arguments).and_then(|()| output::json(&report)),
    }
}

fn analyse(arguments: &Arguments) -> Result<Report, Error> {
    let bar = ProgressBar::no_length();
    let template = "reading {wide_bar} {pos}/{len} profiles, {eta} left";
    if let Ok(style) = ProgressStyle::with_template(template) {
        bar.set_style(style);
    }
    let shown = bar.clone();
    let mut options = Options::new().on_progress(move |done, total| {
        if shown.elapsed() > BAR_DELAY {
            shown.set_length(total);
            shown.set_position(done);
        }
    });
    if let Some(baseline) = &arguments.baseline {
        options = options.baseline(baseline);
    }
    let outcome = ms_profiler_report::analyse(&arguments.paths, &options);
    bar.finish_and_clear();
    outcome
}

/// One file that cannot be written does not keep the others from it.
fn write_files(report: &Report, arguments: &Arguments) -> Result<(), Failure> {
    let outcomes = [
        arguments.html.as_ref().map(|path| report.write_html(path)),
        arguments.tables.as_ref().map(|path| report.write_tables(path)),
        arguments.merge.as_ref().map(|path| report.write_merged_trace(path)),
    ];
    let errors = outcomes.into_iter().flatten().filter_map(Result::err);
    let causes: Vec<String> = errors.map(|error| error.to_string()).collect();
    if causes.is_empty() { Ok(()) } else { Err(causes.join("; ").into()) }
}
