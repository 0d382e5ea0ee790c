//! Stalls that ms-watch saw, where only the stacks tell who waits.

use crate::support::*;

/// For each rank, its state and its stack.
#[track_caller]
fn check_stall(ranks: &[(&str, &str)], expected: &str) {
    let world = ranks.len();
    let line = |(rank, (state, stack)): (usize, &(&str, &str))| {
        format!(
            "ms-watch: 2026-03-09 14:00:00 host=a stalled=5s rank={rank} pid=1{rank} world={world} state={state} stack={stack}\n"
        )
    };
    check_log(&[&ranks.iter().enumerate().map(line).collect::<String>()], expected);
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
}

#[test]
fn ranks_that_spin_in_one_loop_stand_together() {
    let spins = ("running", POLLS);
    let checks = ("running", "main (/app/t.py:72) > meet (/app/t.py:11) > is_ready (/app/t.py:3)");
    check_stall(&[spins, checks, spins], "inconclusive");
    check_stall(&[spins, checks, ("sleeping", LOADS)], "rank_stalled [2] on a");
}
