use std::process::{Command, Output};

use serde_json::{Value, json};

use crate::simulate::{Fault, Format};
use crate::simulated;

fn run(folder: &tempfile::TempDir, arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_ms-profiler-report"))
        .current_dir(folder)
        .args(arguments.split(' '))
        .output()
        .unwrap()
}

#[test]
fn findings_exit_with_zero_and_all_files_are_written() {
    let job = simulated(1, 2, Fault::SlowDevice(1), Format::Kineto);
    let output = run(&job, ". --format json --html page.html --tables tables --merge merged.trace");
    assert_eq!(output.status.code(), Some(0), "{output:?}");
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let finding = &report["findings"][0];
    assert_eq!(
        json!([report["schema_version"], finding["code"], finding["ranks"]]),
        json!([1, "slow_device", [1]])
    );
    assert!(finding["cost_ns"].is_u64() && finding["message"].is_string());
    let table = "tables/rank_1_ascend_ms/ASCEND_PROFILER_OUTPUT/step_trace_time.csv";
    assert!(
        ["page.html", "merged.trace", table].iter().all(|name| job.path().join(name).is_file())
    );
}

#[test]
fn failures_exit_with_two_and_name_their_cause() {
    let job = simulated(1, 2, Fault::None, Format::Kineto);
    for (arguments, cause) in
        [("absent --format json", "absent"), ("--format json --wrong", "--wrong")]
    {
        let output = run(&job, arguments);
        let object: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(
            output.status.code() == Some(2) && object["error"].as_str().unwrap().contains(cause),
            "{object}"
        );
    }
    let output = run(&job, ". --merge worker0.json");
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8_lossy(&output.stderr).contains("overwritten")
    );
}
