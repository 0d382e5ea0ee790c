//! What each command does.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ms_envcheck::{Check, Facts, Setup};
use serde::Serialize;

use crate::arguments::{Arguments, Format};
use crate::output::{self, Outcome, Status};

const SCHEMA_VERSION: u32 = 1;
const RUN_TIME_LIMIT: Duration = Duration::from_secs(180);

/// The answer of a command for which the library has no report.
#[derive(Serialize)]
struct Notice {
    schema_version: u32,
    verdict: &'static str,
    summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<ListedCheck>,
}

#[derive(Serialize)]
struct ListedCheck {
    name: &'static str,
    description: &'static str,
}

pub(crate) fn judge(arguments: &Arguments) -> Outcome {
    let options = arguments.options()?;
    output::report(&ms_envcheck::judge(&arguments.facts()?, &options), arguments.format)
}

pub(crate) fn run(arguments: &Arguments) -> Outcome {
    let (options, limit) = (arguments.options()?, arguments.time_limit().unwrap_or(RUN_TIME_LIMIT));
    output::report(&ms_envcheck::run(&arguments.facts()?, &options, limit)?, arguments.format)
}

pub(crate) fn env(arguments: &Arguments) -> Outcome {
    let facts = arguments.facts()?;
    let setup = Setup::new(&facts, arguments.device().unwrap_or_else(|| facts.device()));
    match arguments.format {
        Format::Json => output::json(&setup)?,
        // A shell needs the values exactly, but a terminal must not obey them.
        Format::Text if io::stdout().is_terminal() => {
            output::text(&output::harmless(&setup.to_string()))?;
        }
        Format::Text => output::text(&setup.to_string())?,
    }
    Ok(Status::Fine)
}

pub(crate) fn snapshot(arguments: &Arguments, out: Option<&Path>) -> Outcome {
    let facts = arguments.facts()?;
    let Some(path) = out else { return output::json(&facts).map(|()| Status::Fine) };
    save(path, &output::to_json(&facts)?)
        .map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    // A stream may be standard output, where a notice would spoil the snapshot.
    if !path.is_file() {
        return Ok(Status::Fine);
    }
    let summary = format!("The facts are in {}.", path.display());
    Notice::new("saved", summary).print(arguments.format)
}

pub(crate) fn diff(files: &[PathBuf], format: Format) -> Outcome {
    let snapshots = files.iter().map(Facts::load).collect::<Result<Vec<_>, _>>()?;
    let diff = ms_envcheck::diff(files.iter().map(|file| file.to_string_lossy()).zip(&snapshots));
    match format {
        Format::Text => output::text(&diff.to_string())?,
        Format::Json => output::json(&diff)?,
    }
    Ok(if diff.odd_nodes().is_empty() { Status::Fine } else { Status::Fault })
}

pub(crate) fn checks(format: Format) -> Outcome {
    let listed =
        |check: &Check| ListedCheck { name: check.name(), description: check.description() };
    let checks: Vec<_> = Check::all().iter().map(listed).collect();
    let summary = format!("There are {} checks; choose some with --check.", checks.len());
    Notice { checks, ..Notice::new("listed", summary) }.print(format)
}

impl Notice {
    fn new(verdict: &'static str, summary: String) -> Self {
        Self { schema_version: SCHEMA_VERSION, verdict, summary, checks: Vec::new() }
    }

    fn print(&self, format: Format) -> Outcome {
        if format == Format::Json {
            return output::json(self).map(|()| Status::Fine);
        }
        let mut text = format!("{}: {}\n", self.verdict, output::harmless(&self.summary));
        for ListedCheck { name, description } in &self.checks {
            text += &format!("  {name:18}{description}\n");
        }
        output::text(&text).map(|()| Status::Fine)
    }
}

/// Writes beside `path` and renames, so that a failure leaves the old file whole.
fn save(path: &Path, text: &str) -> io::Result<()> {
    // A rename would put a file in the place of a device or a pipe.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, text);
    }
    // A link stays, and its target is replaced.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all(text.as_bytes())?;
    file.persist(&path)?;
    Ok(())
}
