use std::fs;
use std::process::Command;

use serde_json::{Value, json};

/// The exit status, the standard output and the standard error.
fn run(arguments: &[&str], variables: &[(&str, &str)]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ms-comm"));
    let output =
        command.env_clear().envs(variables.iter().copied()).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn run_json(arguments: &[&str], variables: &[(&str, &str)]) -> (i32, Value) {
    let (status, stdout, _) = run(&[arguments, &["--format", "json"]].concat(), variables);
    (status, serde_json::from_str(&stdout).unwrap())
}

#[test]
fn with_no_launcher_the_probe_runs_on_local() {
    let (status, report) = run_json(&["probe", "--bytes", "4096"], &[]);
    let fields = ["schema_version", "verdict", "backend", "world_size"].map(|key| &report[key]);
    assert_eq!((status, json!(fields)), (0, json!([1, "healthy", "local", 1])));
    assert!(run(&["probe", "--bytes", "4096"], &[]).1.starts_with("healthy: "));
}

#[test]
fn the_scheduler_leaves_quietly() {
    assert_eq!(run(&["probe"], &[("MS_ROLE", "MS_SCHED")]), (0, String::new(), String::new()));
}

#[test]
fn bad_usage_is_status_2_and_still_json() {
    for (arguments, variables, words) in [
        (&["probe", "--backend", "rdma"][..], &[][..], "no back end"),
        (&["probe", "--bytes", "many"], &[], "many"),
        (&["probe"], &[("RANK", "x"), ("WORLD_SIZE", "2")], "RANK is"),
        (&["probe"], &[("MS_COMM_TIMEOUT", "soon")], "MS_COMM_TIMEOUT"),
        (&["rank-table", "no-such-file"], &[], "no-such-file"),
    ] {
        let (status, report) = run_json(arguments, variables);
        assert_eq!((status, &report["verdict"]), (2, &json!("bad_input")));
        assert!(report["findings"][0]["message"].as_str().unwrap().contains(words), "{report}");
        let (status, stdout, stderr) = run(arguments, variables);
        assert!(status == 2 && stdout.is_empty() && stderr.contains(words), "{stderr}");
    }
}

#[test]
fn a_rank_table_is_valid_or_not() {
    let (file, mut table) =
        (tempfile::NamedTempFile::new().unwrap(), crate::rank_tables::version_1_2());
    let arguments = ["rank-table", file.path().to_str().unwrap()];
    fs::write(&file, table.to_string()).unwrap();
    assert!(run(&arguments, &[]).1.starts_with("valid: 4 ranks on 2 servers, 4 with a backup NIC"));
    table["status"] = json!("\u{1b}[2Jinitializing");
    fs::write(&file, table.to_string()).unwrap();
    let (status, stdout, _) = run(&arguments, &[]);
    assert!(
        status == 1 && stdout.starts_with("invalid: ") && !stdout.contains('\u{1b}'),
        "{stdout}"
    );
}
