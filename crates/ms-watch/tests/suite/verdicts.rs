//! Stalls, crashes and clean ends, on one host and on two.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use crate::support::*;

#[test]
fn a_stalled_rank_is_named_and_the_job_is_stopped() {
    for (fault, doing) in [("sleep", "job.py:22 in go_wrong"), ("stop", "is stopped")] {
        let folder = TempDir::new().unwrap();
        let words = format!(
            "--stall 2 --out out --on-stall stop --notify cat>told -- python3 JOB {fault} 1"
        );
        let output = watch(folder.path(), &words).output().unwrap();
        let (expected, said) = ("hang rank_stalled [1]", text(&output.stderr));
        assert_eq!(
            (output.status.code(), verdict(folder.path()).as_str()),
            (Some(1), expected),
            "{said}"
        );
        assert!(said.contains(doing), "{said}");
        assert_eq!(triage(&folder.path().join("out")), expected);
        assert_eq!(
            gist(&serde_json::from_slice(&fs::read(folder.path().join("told")).unwrap()).unwrap()),
            expected
        );
        let pids = fs::read_to_string(folder.path().join("pids-0")).unwrap();
        let is_dead = |pid| {
            fs::read_to_string(format!("/proc/{pid}/stat"))
                .map_or(true, |stat| stat.contains(") Z"))
        };
        assert!(pids.split(' ').all(is_dead));
    }
}

#[test]
fn a_job_that_moves_again_ends_healthy() {
    let folder = TempDir::new().unwrap();
    let watcher =
        watch(folder.path(), "--stall 2 --out out -- python3 JOB pause 2").spawn().unwrap();
    wait_until(|| verdict(folder.path()) == "hang rank_stalled [2]");
    fs::write(folder.path().join("go-on"), "").unwrap();
    let output = watcher.wait_with_output().unwrap();
    assert_eq!((output.status.code(), verdict(folder.path()).as_str()), (Some(0), "healthy - []"));
    assert!(text(&output.stderr).contains("moves again"), "{output:?}");
    assert_eq!(triage(&folder.path().join("out")), "healthy - []");
}

#[test]
fn a_silent_job_that_works_does_not_stall() {
    let folder = TempDir::new().unwrap();
    let words = "--stall 2 --out out --on-stall stop -- python3 JOB work 0";
    let watcher = watch(folder.path(), words).spawn().unwrap();
    wait_until(|| folder.path().join("pids-0").exists());
    sleep(Duration::from_secs(5));
    let attach = format!("attach {} --stall 30 --out look", watcher.id());
    let look = watch(folder.path(), &attach).output().unwrap();
    fs::write(folder.path().join("go-on"), "").unwrap();
    let output = watcher.wait_with_output().unwrap();
    assert_eq!((output.status.code(), verdict(folder.path()).as_str()), (Some(0), "healthy - []"));
    assert!(text(&look.stderr).contains("the ranks are moving"), "{look:?}");
}

#[test]
fn a_crash_s_verdict_is_printed_last_and_an_earlier_run_does_not_count() {
    let folder = TempDir::new().unwrap();
    let output = watch(folder.path(), "--out out -- python3 JOB raise 2").output().unwrap();
    assert_eq!(
        (output.status.code(), verdict(folder.path()).as_str()),
        (Some(7), "failed user_exception [2]")
    );
    assert!(text(&output.stderr).ends_with("The evidence is in out.\n"), "{output:?}");
    assert!(watch(folder.path(), "--out out -- true").status().unwrap().success());
    assert_eq!([verdict(folder.path()), triage(&folder.path().join("out"))], ["healthy - []"; 2]);
}

#[test]
fn a_rank_that_leaves_without_a_word_is_named() {
    let folder = TempDir::new().unwrap();
    let output = watch(folder.path(), "--out out -- python3 JOB leave 0").output().unwrap();
    assert_eq!(verdict(folder.path()), "failed process_lost [0]", "{output:?}");
}

fn two_hosts(folder: &Path, outs: [&str; 2]) -> [std::process::Output; 2] {
    let start = |(out, first): (&str, u32)| {
        let words =
            format!("--stall 2 --out {out} --on-stall stop -- python3 JOB sleep 3 {first} 2 4");
        watch(folder, &words).spawn().unwrap()
    };
    [(outs[0], 0), (outs[1], 2)].map(start).map(|watcher| watcher.wait_with_output().unwrap())
}

#[test]
fn two_hosts_meet_in_a_shared_folder() {
    let folder = TempDir::new().unwrap();
    for output in two_hosts(folder.path(), ["out", "out"]) {
        assert!(text(&output.stderr).contains("hang: Rank 3 "), "{output:?}");
    }
    assert_eq!(triage(&folder.path().join("out")), "hang rank_stalled [3]");
}

#[test]
fn a_host_whose_watcher_is_behind_is_waited_for() {
    let folder = TempDir::new().unwrap();
    let start = |first: u32| {
        let words =
            format!("--stall 2 --out out --on-stall stop -- python3 JOB sleep 3 {first} 2 4");
        watch(folder.path(), &words).spawn().unwrap()
    };
    let late = start(2);
    wait_until(|| folder.path().join("pids-2").exists());
    kill_process(Pid::from_child(&late), Signal::STOP).unwrap();
    let early = start(0);
    let hosts = || fs::read_dir(folder.path().join("out")).unwrap().flatten();
    wait_until(|| hosts().any(|host| host.path().join("stall").exists()));
    kill_process(Pid::from_child(&late), Signal::CONT).unwrap();
    for output in [early, late].map(|watcher| watcher.wait_with_output().unwrap()) {
        assert!(text(&output.stderr).contains("hang: Rank 3 "), "{output:?}");
    }
}

#[test]
fn without_a_shared_folder_the_consoles_name_the_rank() {
    let folder = TempDir::new().unwrap();
    let [first, second] = two_hosts(folder.path(), ["out", "elsewhere"]);
    assert_eq!(verdict(folder.path()), "inconclusive - []");
    fs::write(folder.path().join("job.log"), [first.stderr, second.stderr].concat()).unwrap();
    assert_eq!(triage(&folder.path().join("job.log")), "hang rank_stalled [3]");
}

#[test]
fn attach_names_the_sleeping_rank_from_any_process_of_the_job() {
    let folder = TempDir::new().unwrap();
    let mut job = Command::new("python3")
        .args([JOB, "pause", "1"])
        .current_dir(folder.path())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| {
        ["arrived-3-0", "arrived-3-2", "arrived-2-1"]
            .iter()
            .all(|name| folder.path().join(name).exists())
    });
    let pids = fs::read_to_string(folder.path().join("pids-0")).unwrap();
    let outputs = [&job.id().to_string(), pids.split(' ').next().unwrap()].map(|pid| {
        watch(folder.path(), &format!("attach {pid} --stall 1 --out out")).output().unwrap()
    });
    fs::write(folder.path().join("go-on"), "").unwrap();
    assert!(job.wait().unwrap().success());
    for output in outputs {
        assert!(
            output.status.code() == Some(1) && text(&output.stdout).starts_with("hang: Rank 1 "),
            "{output:?}"
        );
    }
}
