//! Real NCCL jobs in which rank 2 misbehaves, judged from each kind of evidence alone and from all.

use std::path::{Path, PathBuf};

use ms_ordercheck::{Options, Verdict};

use crate::support::answer::Answer;

fn fixture(job: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/nccl").join(job)
}

fn from_nccl_logs(job: &str) -> Answer {
    let logs = (0..4).map(|rank| fixture(job).join(format!("nccl.{rank}.log")));
    Answer::of(&ms_ordercheck::check(logs, &Options::new()).unwrap())
}

#[test]
fn every_kind_of_evidence_names_the_same_rank() {
    for job in ["straggler", "batch_straggler", "op_mismatch", "out_of_memory"] {
        let answers =
            ["dumps", "train.log", "."].map(|part| Answer::for_path(&fixture(job).join(part)));
        for answer in answers.into_iter().chain([from_nccl_logs(job)]) {
            assert_eq!(
                (answer.verdict, &answer.culprits[..]),
                (Verdict::Hang, &[2][..]),
                "{job}: {answer:#?}"
            );
        }
    }
    Answer::for_path(&fixture("straggler/ras.json")).assert_fault(
        Verdict::Hang,
        "rank_not_arrived",
        &[2],
    );
}

#[test]
fn counters_that_hold_the_number_of_a_send_do_not_make_a_late_rank_look_ahead() {
    Answer::for_path(&fixture("straggler/train.log")).assert_fault(
        Verdict::Hang,
        "rank_not_arrived",
        &[2],
    );
}

#[test]
fn a_log_beside_dumps_gives_the_cause_of_a_missing_one() {
    let answer = Answer::for_path(&fixture("out_of_memory"));
    answer.assert_fault(Verdict::Hang, "missing_dump", &[2]);
    answer.assert_says("CUDA out of memory");
}

#[test]
fn a_cycle_is_certain_with_a_time_out_and_suspected_from_launches_alone() {
    for part in ["dumps", "train.log"] {
        Answer::for_path(&fixture("swapped").join(part)).assert_fault(
            Verdict::Hang,
            "order_cycle",
            &[2, 3],
        );
    }
    from_nccl_logs("swapped").assert_inconclusive("order_cycle");
}

#[test]
fn launches_tell_a_healthy_job_from_one_that_finished_with_unequal_sizes() {
    from_nccl_logs("healthy").assert_healthy();
    from_nccl_logs("size_mismatch").assert_fault(Verdict::Mismatch, "size_mismatch", &[2]);
}

#[test]
fn a_log_that_is_given_twice_counts_once() {
    let paths = [fixture("healthy"), fixture("healthy/../healthy/nccl.1.log")];
    Answer::of(&ms_ordercheck::check(paths, &Options::new()).unwrap()).assert_healthy();
}

#[cfg(unix)]
#[test]
fn a_link_to_a_log_counts_once() {
    let links = tempfile::TempDir::new().unwrap();
    std::os::unix::fs::symlink(fixture("healthy/nccl.1.log"), links.path().join("latest.log"))
        .unwrap();
    let paths = [links.path(), &fixture("healthy")];
    Answer::of(&ms_ordercheck::check(paths, &Options::new()).unwrap()).assert_healthy();
}
