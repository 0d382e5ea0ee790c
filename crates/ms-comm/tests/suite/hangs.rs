//! Time limits, dumps, spans and the checked mode.

use std::fs;

use ms_comm::ErrorKind::{Disagreement, Timeout};
use ms_comm::{GroupOptions, LocalCluster, ReduceOp};
use serde_json::{Value, json};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::support::{SHORT, assert_works, blamed, config, create, fails, on_ranks};

fn dump_of(folder: &tempfile::TempDir, rank: u32) -> Value {
    let path = folder.path().join(format!("ms_comm_trace_rank_{rank}.json"));
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn a_skipped_collective_times_out_and_every_rank_leaves_a_dump() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = LocalCluster::new(2).run(&config().dump_folder(folder.path()), |comm| {
        let group = comm.create_group("g", [1, 0], GroupOptions::new().timeout(SHORT))?;
        if comm.rank().get() == 0 {
            let error =
                fails(group.all_reduce(&mut [0.0_f32; 6], ReduceOp::Sum), Timeout, "all_reduce #1");
            assert_eq!(blamed(&error), [1]);
            fails(group.barrier(), Timeout, "failed earlier");
            comm.world().send(&[0_i64; 2], 1)
        } else {
            comm.world().receive(&mut [0_i64; 2], 0)
        }
    });
    outcome.unwrap();
    let (waiter, culprit) = (dump_of(&folder, 0), dump_of(&folder, 1));
    let stuck = ["profiling_name", "state", "input_sizes", "input_dtypes", "collective_seq_id"];
    let stuck = stuck.map(|key| &waiter["entries"][0][key]);
    assert_eq!(json!(stuck), json!(["local:all_reduce", "scheduled", [[6]], ["Float"], 1]));
    assert_eq!(waiter["entries"][1]["profiling_name"], "local:send 0->1");
    assert_eq!(culprit["entries"][0]["profiling_name"], "local:recv 1<-0");
    assert_eq!(culprit["pg_config"]["g"]["ranks"], "[1, 0]");
}

#[test]
fn the_ring_keeps_the_latest_and_tells_a_group_from_its_predecessor() {
    let folder = tempfile::tempdir().unwrap();
    let outcome = LocalCluster::new(1).run(&config().recorded_operations(3), |comm| {
        for _ in 0..2 {
            let group = create(comm, "g", &[0])?;
            (0..2).for_each(|_| assert_works(&group));
            comm.destroy_group("g")?;
        }
        comm.dump(folder.path())
    });
    outcome.unwrap();
    let entries = dump_of(&folder, 0)["entries"].take();
    assert_eq!([0, 1, 2].map(|i| entries[i]["record_id"].as_u64().unwrap()), [1, 2, 3]);
    assert_ne!(entries[0]["process_group"][0], entries[1]["process_group"][0]);
}

#[test]
fn checked_mode_names_the_odd_rank_on_all_members() {
    on_ranks(3, |comm, me| {
        let checked = |name| comm.create_group(name, 0..3, GroupOptions::new().checked(true));
        let (is_odd, sum) = (me == 2, ReduceOp::Sum);
        let outcomes = [
            checked("count")?.all_reduce(&mut vec![0_i32; if is_odd { 5 } else { 4 }], sum),
            checked("op")?.all_reduce(&mut [0_i32], if is_odd { ReduceOp::Max } else { sum }),
            checked("root")?.broadcast(&mut [0_i32], u32::from(is_odd)),
            checked("type").and_then(|g| {
                if is_odd {
                    g.all_reduce(&mut [0_f32], sum)
                } else {
                    g.all_reduce(&mut [0_i32], sum)
                }
            }),
            checked("call")
                .and_then(|g| if is_odd { g.barrier() } else { g.all_reduce(&mut [0_i32], sum) }),
        ];
        for outcome in outcomes {
            assert_eq!(blamed(&fails(outcome, Disagreement, "rank 2 gave")), [2]);
        }
        let send = [if is_odd { 2 } else { 1 }, 1, 1];
        let input = vec![0_u8; send.iter().sum()];
        let uneven = checked("splits")?.all_to_all_uneven(&input, &send, &mut [0_u8; 3], &[1; 3]);
        assert_eq!(blamed(&fails(uneven, Disagreement, "rank 2 sends 2")), [0, 2]);
        checked("sound").map(|group| assert_works(&group))
    });
}

#[test]
fn operations_are_spans_and_ignored_options_are_logged() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(log.reopen().unwrap());
    // With only one subscriber, tracing would cache what another test's thread, which has none, says.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    tracing::subscriber::with_default(subscriber.finish(), || {
        on_ranks(2, |comm, me| {
            let hccl = serde_json::from_value(json!({"hccl_buffer_size": 9})).unwrap();
            let group = comm.create_group("g", [1, 0], GroupOptions::new().hccl_config(hccl))?;
            group.barrier()?;
            group.start(|group| group.all_reduce(&mut [0_f64; 3], ReduceOp::Sum)).wait()?;
            if me == 0 { group.send(&[0_u8; 5], 0) } else { group.receive(&mut [0_u8; 5], 1) }
        })
    });
    let log = fs::read_to_string(log.path()).unwrap();
    let all_reduce = r#"kind="communication" op="all_reduce" group="g" seq=2 bytes=24"#;
    for expected in
        [all_reduce, r#"op="send" group="g" seq=1 bytes=5 peer=1"#, "hccl_buffer_size=9"]
    {
        assert!(log.contains(expected), "no {expected} in {log}");
    }
}
