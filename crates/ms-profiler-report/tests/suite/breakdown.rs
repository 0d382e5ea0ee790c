use std::fs;

use serde_json::{Value, json};

use crate::report;

fn report_of(name: &str, content: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    json!(report(folder))
}

fn micros(step: &Value, keys: &str) -> Vec<i64> {
    keys.split(' ').map(|key| step[format!("{key}_ns")].as_i64().unwrap() / 1000).collect()
}

#[test]
fn every_column_follows_its_definition() {
    let table = "Step Id,Name,Accelerator Core,Start Time(us),Duration(us)
1,A,AI_CORE,0,30\n1,B,AI_CORE,20,20\n1,hcom_allReduce__1_0_1,HCCL,35,25\n1,hcom_receive__2_0_1,HCCL,70,8\n1,A,AI_CORE,90,10
2,A,AI_CORE,130,5";
    let report = report_of("kernel_details.csv", table);
    let keys = "computing communication exposed_communication overlapped free stage bubble exposed_without_receive";
    assert_eq!(micros(&report["steps"][0], keys), [50, 33, 28, 5, 22, 92, 8, 20]);
    assert_eq!(micros(&report["steps"][1], "computing pause"), [5, 30]);
    assert_eq!(micros(&report["operators"][0], "total mean min max"), [45, 15, 5, 30]);
}

#[test]
fn a_stored_recording_counts_spans_less_their_communication() {
    let report = report_of("trace_view.json", include_str!("../fixtures/trace_view.json"));
    assert_eq!(
        micros(&report["steps"][0], "computing communication free preparing"),
        [60, 20, 0, 10]
    );
    let own = |place: usize| {
        (report["operators"][place]["name"].clone(), micros(&report["operators"][place], "total"))
    };
    assert_eq!([own(0), own(1)], [(json!("matmul"), vec![35]), (json!("backward"), vec![25])]);
}

#[test]
fn the_vendors_table_serves_where_the_kernel_table_is_an_excerpt() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    write(
        "step_trace_time.csv",
        "Step,Computing,Communication(Not Overlapped),Overlapped,Communication,Free\n1,100,0,0,0,0\n",
    );
    for (duration, source) in [(99, "kernel_table"), (10, "step_table")] {
        write(
            "kernel_details.csv",
            &format!("Step Id,Name,Start Time(us),Duration(us)\n1,A,0,{duration}\n"),
        );
        assert_eq!(json!(report(&folder))["steps"][0]["source"], source);
    }
}

#[test]
fn the_nested_spans_of_a_batch_are_all_matched() {
    let folder = tempfile::tempdir().unwrap();
    for (rank, duration) in [(0, 50), (1, 10)] {
        let span = |op, ts| {
            let args = json!({ "kind": "communication", "op": op, "group": "g", "seq": 0, "peer": 1 - rank });
            json!({ "ph": "X", "name": "communication", "ts": ts, "dur": duration - 2 * ts, "args": args })
        };
        let trace = json!([span("send", 0), span("recv", 1)]).to_string();
        fs::write(folder.path().join(format!("rank{rank}.json")), trace).unwrap();
    }
    let report = json!(report(folder));
    assert_eq!(micros(&report["ranks"][1], "waited caused_wait"), [0, 80]);
}

#[test]
fn groups_that_share_a_name_do_not_wait_for_each_other() {
    let job = tempfile::tempdir().unwrap();
    for (rank, members, duration) in
        [(0, [0, 1], 50), (1, [0, 1], 40), (2, [2, 3], 5), (3, [2, 3], 9)]
    {
        let folder = job.path().join(format!("rank{rank}"));
        let group = json!({ "group_name": "dp", "group_rank": rank % 2, "global_ranks": members });
        let metadata = json!({ "parallel_group_info": { "dp": group } });
        let args = json!({ "kind": "communication", "op": "all_reduce", "group": "dp", "seq": 0 });
        let trace = json!([{ "ph": "X", "name": "call", "ts": 0, "dur": duration, "args": args }]);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("profiler_metadata.json"), metadata.to_string()).unwrap();
        fs::write(folder.join("trace_view.json"), trace.to_string()).unwrap();
    }
    let expected = json!([
        { "rank": 0, "for_rank": 1, "wait_ns": 10_000 },
        { "rank": 3, "for_rank": 2, "wait_ns": 4_000 },
    ]);
    assert_eq!(json!(report(job).waits), expected);
}
