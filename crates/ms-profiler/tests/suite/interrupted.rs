//! Saves that the system stops in the middle of the trace. Each test runs itself as a child with a
//! limit on a file's size, which strikes at a fixed byte whatever the timing.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output};
use std::{env, fs};

use ms_profiler::{Profiler, Schedule};
use ms_profiler_io::{ProfilerInfo, RankFolder};

use crate::{folders, named};

/// Tells a child where to record.
const OUTPUT: &str = "INTERRUPTED_OUTPUT";

/// Records a trace far beyond the limit and then a small one, and returns the errors.
fn record(output: &Path) -> Vec<String> {
    let schedule = Schedule::new(0, 0, 1).unwrap().repeat(2);
    let mut profiler = Profiler::builder().output_path(output).schedule(schedule).build().unwrap();
    let recorder = profiler.recorder();
    profiler.start().unwrap();
    let mut errors = Vec::new();
    for spans in [10_000, 1] {
        (0..spans).for_each(|_| drop(recorder.span("work")));
        errors.extend(profiler.step().err().map(|error| error.to_string()));
    }
    errors
}

/// Runs a test of this file after the shell's `prelude`, with files of at most 64 blocks.
fn run_limited(test: &str, prelude: &str, output: &Path) -> Output {
    // An emulator that runs this test must run the child too.
    let is_runner = |name: &str| {
        let architecture = env::consts::ARCH.to_ascii_uppercase();
        name.starts_with(&format!("CARGO_TARGET_{architecture}")) && name.ends_with("_RUNNER")
    };
    let runner = env::vars_os().find(|(name, _)| name.to_str().is_some_and(is_runner));
    let runner = runner.and_then(|(_, command)| command.into_string().ok()).unwrap_or_default();
    Command::new("sh")
        .args(["-c", &format!(r#"{prelude}; ulimit -f 64 && exec "$@""#), "sh"])
        .args(runner.split_whitespace())
        .arg(env::current_exe().unwrap())
        .args(["--exact", &format!("interrupted::{test}")])
        .env(OUTPUT, output)
        .output()
        .unwrap()
}

fn output_files(folder: &RankFolder) -> Vec<String> {
    let entries = fs::read_dir(folder.output()).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_death_in_mid_save_leaves_no_half_trace() {
    if let Some(output) = env::var_os(OUTPUT) {
        panic!("the child was not killed: {:?}", record(output.as_ref()));
    }
    let output = tempfile::tempdir().unwrap();
    let child =
        run_limited("a_death_in_mid_save_leaves_no_half_trace", "ulimit -c 0", output.path());
    assert!(child.status.signal().is_some(), "{child:?}");
    let [folder] = &folders(output.path())[..] else { panic!("expected one cycle") };
    let files = output_files(folder);
    assert!(matches!(&files[..], [half] if half.ends_with(".partial")), "{files:?}");
    assert!(ProfilerInfo::read(folder.find_info().unwrap().path).is_ok());
}

#[test]
fn a_write_refused_in_mid_save_is_an_error_and_the_next_cycle_is_saved() {
    if let Some(output) = env::var_os(OUTPUT) {
        let errors = record(output.as_ref());
        assert!(matches!(&errors[..], [error] if error.contains("cannot write ")), "{errors:?}");
        return;
    }
    let output = tempfile::tempdir().unwrap();
    let test = "a_write_refused_in_mid_save_is_an_error_and_the_next_cycle_is_saved";
    // With the signal ignored, the write fails as on a full disk.
    let child = run_limited(test, "trap '' XFSZ", output.path());
    assert!(child.status.success(), "{child:?}");
    let [refused, saved] = &folders(output.path())[..] else { panic!("expected two cycles") };
    assert_eq!(output_files(refused), [""; 0]);
    assert_eq!(named(saved, "work").len(), 1);
}
