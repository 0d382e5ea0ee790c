//! Stalls that ms-watch saw, where only the stacks tell who waits.

use crate::support::*;

/// For each rank, its state and its stack.
fn status(ranks: &[(&str, &str)]) -> String {
    let world = ranks.len();
    let line = |(rank, (state, stack)): (usize, &(&str, &str))| {
        format!(
            "ms-watch: 2026-03-09 14:00:00 host=a stalled=5s rank={rank} pid=1{rank} world={world} state={state} stack={stack}\n"
        )
    };
    ranks.iter().enumerate().map(line).collect()
}

#[track_caller]
fn check_stall(ranks: &[(&str, &str)], expected: &str) {
    check_log(&[&status(ranks)], expected);
}

const LOADS: &str = "main (/app/t.py:70) > load (/app/t.py:40)";
const POLLS: &str = "main (/app/t.py:72) > meet (/app/t.py:12)";

#[test]
fn a_mindspore_rank_waits_where_it_reads_a_result() {
    for function in ["asnumpy", "Tensor.asnumpy"] {
        let reads = format!("main (/app/t.py:75) > {function} (mindspore/common/tensor.py:978)");
        check_stall(&[("running", &reads), ("running", LOADS)], "rank_stalled [1] on a");
    }
}

#[test]
fn ranks_that_poll_outside_any_operation_wait_for_the_one_that_is_elsewhere() {
    let (polls, loads) = (("sleeping in=nothing", POLLS), ("waiting in=nothing", LOADS));
    check_stall(&[polls, loads, polls], "rank_stalled [1] on a");
    check_stall(&[loads, polls, loads], "inconclusive");

    let idle = r#"{"version": "2.10", "pg_config": {"0": {"desc": "default_pg", "name": "0", "ranks": "[0, 1, 2]"}},
        "pg_status": {"0": {"last_completed_collective": "9", "last_enqueued_collective": "9"}}}"#;
    let report = report(&[
        ("status.log", &status(&[polls, loads, polls])),
        ("trace_rank_0.json", idle),
        ("trace_rank_1.json", idle),
        ("trace_rank_2.json", idle),
    ]);
    assert_eq!(gist(&report), "rank_stalled [1] on a");
    assert!(report.to_string().contains("ranks 0, 2 are in the same place"), "{report}");
}

#[test]
fn ranks_that_spin_in_one_loop_stand_together() {
    let spins = ("running", POLLS);
    let checks = ("running", "main (/app/t.py:72) > meet (/app/t.py:11) > is_ready (/app/t.py:3)");
    check_stall(&[spins, checks, spins], "inconclusive");
    check_stall(&[spins, checks, ("sleeping", LOADS)], "rank_stalled [2] on a");
}
