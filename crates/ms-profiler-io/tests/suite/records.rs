use ms_profiler_io::framework::{CpuRun, OpRange};
use ms_profiler_io::{
    ErrorKind, Metadata, Nanos, ParallelGroup, ProfilerInfo, Rank, communication,
};
use serde_json::json;

use crate::file_with;

#[test]
fn info_keeps_unknown_keys() {
    let (_folder, path) =
        file_with(r#"{"rank_id": "3", "context_mode": 1, "new": {"key": [1.5]}}"#);
    ProfilerInfo::read(&path).unwrap().write(&path).unwrap();
    let info = ProfilerInfo::read(&path).unwrap();
    assert_eq!((info.rank(), info.context_mode()), (Some(Rank::new(3)), Some(1)));
    assert_eq!(info.get(&["new", "key"]), Some(&json!([1.5])));
}

#[test]
fn metadata_has_only_named_and_well_formed_groups() {
    let mut metadata = Metadata::new();
    let group = ParallelGroup::new("dp", Rank::new(9), [1, 9].map(Rank::new)).unwrap();
    metadata.add_group("", &group).unwrap();
    metadata.add_group("c", &group).unwrap();
    let expected = json!({ "c": { "group_name": "dp", "group_rank": 1, "global_ranks": [1, 9] } });
    assert_eq!(metadata.get("parallel_group_info"), Some(&expected));
    assert!(metadata.insert("distributed_args", json!({ "world_size": "many" })).is_err());
    assert!(ParallelGroup::new("dp", Rank::new(2), [Rank::new(1)]).is_err());
}

#[test]
fn communication_counts_no_byte_twice() {
    let figures = json!({ "Transit Size(MB)": 1.5, "Transit Time(ms)": 2e-5 });
    let entry = json!({
        "Communication Time Info": { "Elapse Time(ms)": 0.25 },
        "Communication Bandwidth Info": { "HCCS": figures, "SDMA": figures },
    });
    let text =
        json!({ "step4": { "p2p": { "hcom_send__1_0@77": entry, "Total Op Info": entry } } })
            .to_string();
    let mut read = Vec::new();
    let outcome =
        communication::read_operations(&file_with(&text[..text.len() - 1]).1, |op| read.push(op));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::CutOff);
    let [op] = &read[..] else { panic!("{read:?}") };
    assert_eq!((op.label.step, &*op.label.group, op.elapsed), (Some(4), "77", Nanos::new(250_000)));
    assert_eq!(
        op.transfers.iter().map(|part| (part.bytes, part.time.get())).collect::<Vec<_>>(),
        [(1_500_000, 20)]
    );
}

#[test]
fn framework_files_give_what_precedes_a_cut() {
    let record = [&[1, 0, 62, 0, 0, 0, 77][..], &[0; 53], &[13, 0, 2, 0, 0, 0], b"op"].concat();
    let mut ranges = Vec::new();
    let cut = file_with([&record[..], &record[..30]].concat());
    let outcome = OpRange::read(&cut.1, |range| ranges.push((range.thread, range.name)));
    assert_eq!((ranges, outcome.unwrap_err().kind()), (vec![(77, "op".into())], ErrorKind::CutOff));

    let mut runs = Vec::new();
    let cut = file_with("a/MatMul-op0;HostCpuOps;1798195092327928582,0.019098,0 17981");
    let outcome = CpuRun::read(&cut.1, |run| runs.push((run.start.get(), run.duration.get())));
    assert_eq!(
        (runs, outcome.unwrap_err().kind()),
        (vec![(1_798_195_092_327_928_582, 19_098)], ErrorKind::CutOff)
    );
}
