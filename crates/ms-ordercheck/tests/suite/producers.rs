//! Dumps of producers that need an accelerator or an old release. They are synthetic: written to the producers'
//! known layout, never recorded on real hardware.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;
use ms_ordercheck::Verdict;
use serde_json::{Value, json};

use crate::support::answer::Answer;
use crate::support::dump::{self, Call, Producer, Recorder, State};
use crate::support::{fixtures, prediction};

const WORLD: usize = 0;
const ALL_REDUCE: Call<'_> = Call::Collective("all_reduce");

#[test]
fn members_of_a_completed_batch_are_not_waiting() {
    judge(nccl_job(|rank, recorder| {
        for _ in 0..3 {
            recorder.record_batch(WORLD, &ring(rank), State::Completed);
            recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Completed);
        }
    }))
    .assert_healthy();
}

#[test]
fn the_rank_that_never_issued_its_batch_is_blamed() {
    let answer = judge(nccl_job(|rank, recorder| {
        recorder.record_batch(WORLD, &ring(rank), State::Completed);
        // Rank 0 exchanges with 1 and 3 only, so its second batch ends.
        match rank {
            0 => recorder.record_batch(WORLD, &ring(rank), State::Completed),
            2 => {}
            _ => recorder.record_batch(WORLD, &ring(rank), State::Started),
        }
    }));
    assert_eq!(
        (answer.verdict, answer.culprits.as_slice()),
        (Verdict::Hang, &[2][..]),
        "{answer:#?}"
    );
}

#[test]
fn a_stage_that_went_ahead_to_a_collective_is_the_minority() {
    let ending_in = |last: [Call<'_>; 4]| {
        judge(nccl_job(|rank, recorder| {
            recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Completed);
            recorder.record(WORLD, last[rank as usize], 16, "Float", State::Started);
        }))
    };
    ending_in([Call::Send(1), ALL_REDUCE, Call::Receive(1), Call::Receive(2)]).assert_fault(
        Verdict::Hang,
        "order_cycle",
        &[1],
    );
    // Rank 2 left out a send, or rank 3 the collective.
    ending_in([ALL_REDUCE, ALL_REDUCE, ALL_REDUCE, Call::Receive(2)]).assert_fault(
        Verdict::Hang,
        "order_cycle",
        &[2, 3],
    );
}

#[test]
fn completed_batches_do_not_hide_a_later_straggler() {
    judge(nccl_job(|rank, recorder| {
        recorder.record_batch(WORLD, &ring(rank), State::Completed);
        if rank != 1 {
            recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Started);
        }
    }))
    .assert_fault(Verdict::Hang, "rank_not_arrived", &[1]);
}

#[test]
fn hosts_that_ran_ahead_of_a_lagging_rank_are_victims() {
    judge(nccl_job(|rank, recorder| {
        let issued = [15, 9, 4, 12][rank as usize];
        // Step 4 is in the pair groups: ranks 0 and 1 get through it, rank 3 waits there for rank 2.
        let completed = if rank < 2 { 5 } else { 4 };
        for step in 0..issued {
            let state = if step < completed { State::Completed } else { State::Scheduled };
            recorder.record(
                if step % 2 == 0 { pair_of(rank) } else { WORLD },
                ALL_REDUCE,
                16,
                "Float",
                state,
            );
        }
    }))
    .assert_fault(Verdict::Hang, "rank_not_arrived", &[2]);
}

#[test]
fn a_rank_that_did_not_finish_what_its_partners_completed_is_the_root() {
    let answer = judge(nccl_job(|rank, recorder| {
        for step in 0..8 {
            let completed = if rank == 3 { 2 } else { 3 };
            let state = if step < completed { State::Completed } else { State::Scheduled };
            recorder.record(WORLD, ALL_REDUCE, 16, "Float", state);
        }
    }));
    assert_eq!(
        (answer.verdict, answer.culprits.as_slice()),
        (Verdict::Hang, &[3][..]),
        "{answer:#?}"
    );
}

#[test]
fn a_rank_that_died_halfway_through_a_collective_is_blamed_and_not_those_it_left_in_it() {
    let job = dump::write_job(nccl_job(|rank, recorder| {
        recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Completed);
        if rank == 3 {
            recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Completed);
        }
        recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Started);
    }));
    fs::remove_file(job.path().join("trace_2.json")).unwrap();
    let answer = Answer::for_path(job.path());
    assert_eq!(
        (answer.verdict, answer.culprits.as_slice()),
        (Verdict::Hang, &[2][..]),
        "{answer:#?}"
    );
}

#[test]
fn torch_npu_entries_need_no_operation_name() {
    assert_dialect_is_understood(|dump| {
        remove(dump, &["nccl_version"]);
        dump["version"] = json!("2.4");
        dump["hccl_comm_state"] = json!({});
        dump["pg_config"] =
            json!({"group_name_0": {"name": "group_name_0", "desc": "", "ranks": "[0, 1, 2, 3]"}});
        for entry in dump::entries(dump) {
            entry["profiling_name"] = json!("");
            entry["process_group"] = json!(["group_name_0", ""]);
        }
    });
}

#[test]
fn version_1_4_has_one_sequence_number() {
    assert_dialect_is_understood(downgrade_to_1_4);
}

#[test]
fn version_1_1_has_no_group_table() {
    assert_dialect_is_understood(|dump| {
        downgrade_to_1_4(dump);
        dump["version"] = json!("1.1");
        remove(dump, &["pg_config"]);
        for entry in dump::entries(dump) {
            remove(entry, &["record_id", "op_id"]);
        }
    });
}

#[test]
fn the_rank_is_the_last_number_of_a_name_with_a_host_in_it() {
    let job = fixtures::scratch_copy("swapped_groups/pickle");
    for (rank, host) in
        ["node-17", "gpu3.rack2.example", "192.0.2.1", "worker_0"].iter().enumerate()
    {
        let new_name = format!("nccl_trace_rank_{host}_{rank}");
        fs::rename(job.path().join(format!("trace_{rank}")), job.path().join(new_name)).unwrap();
    }
    Answer::for_path(job.path()).assert_fault(Verdict::Hang, "order_cycle", &[3]);
}

#[test]
fn tracebacks_beside_the_dumps_are_not_dumps() {
    let job = fixtures::scratch_copy("wrapped_pipeline_healthy/pickle");
    fs::write(
        job.path().join("hccl_trace_rank_py_traceback_1"),
        "Thread 0x01 (most recent call first):\n",
    )
    .unwrap();
    Answer::for_path(job.path()).assert_healthy();
}

#[test]
fn gzipped_dumps_read_as_plain_ones() {
    for (form, extension) in [("pickle", ""), ("json", ".json")] {
        let job = fixtures::scratch_copy(&format!("swapped_groups/{form}"));
        for rank in [0, 3] {
            gzip(&job.path().join(format!("trace_{rank}{extension}")));
        }
        Answer::for_path(job.path()).assert_fault(Verdict::Hang, "order_cycle", &[3]);
    }
}

#[test]
fn a_gzipped_prediction_reads_as_a_plain_one() {
    let job = prediction::healthy_job();
    gzip(&prediction::file_of(job.path(), 2));
    Answer::for_path(job.path()).assert_healthy();
}

/// Four ranks, with the groups world, {0, 1} and {2, 3}.
fn nccl_job(run: impl Fn(u32, &mut Recorder<'_>)) -> Vec<Value> {
    let groups = [vec![0, 1, 2, 3], vec![0, 1], vec![2, 3]];
    let dump_of = |rank| {
        let mut recorder = Recorder::new(Producer::Nccl, rank, &groups);
        run(rank, &mut recorder);
        recorder.dump()
    };
    (0..4).map(dump_of).collect()
}

fn pair_of(rank: u32) -> usize {
    1 + rank as usize / 2
}

fn ring(rank: u32) -> [Call<'static>; 2] {
    [Call::Send((rank + 1) % 4), Call::Receive((rank + 3) % 4)]
}

fn judge(dumps: Vec<Value>) -> Answer {
    Answer::for_path(dump::write_job(dumps).path())
}

/// A healthy job, a straggler and a wrong size, each with its dumps rewritten by `translate`.
fn assert_dialect_is_understood(translate: impl Fn(&mut Value)) {
    let ending_with = |last_sizes: [Option<u32>; 4], state| {
        let mut dumps = nccl_job(|rank, recorder| {
            for _ in 0..3 {
                recorder.record(WORLD, ALL_REDUCE, 16, "Float", State::Completed);
            }
            if let Some(elements) = last_sizes[rank as usize] {
                recorder.record(WORLD, ALL_REDUCE, elements, "Float", state);
            }
        });
        dumps.iter_mut().for_each(&translate);
        judge(dumps)
    };
    ending_with([Some(16); 4], State::Completed).assert_healthy();
    let straggler = ending_with([Some(16), Some(16), None, Some(16)], State::Scheduled);
    straggler.assert_fault(Verdict::Hang, "rank_not_arrived", &[2]);
    let wrong_size = ending_with([Some(16), Some(12), Some(16), Some(16)], State::Scheduled);
    wrong_size.assert_fault(Verdict::Mismatch, "size_mismatch", &[1]);
}

fn downgrade_to_1_4(dump: &mut Value) {
    dump["version"] = json!("1.4");
    remove(dump, &["nccl_version", "pg_status"]);
    for entry in dump::entries(dump) {
        entry["seq_id"] = entry["collective_seq_id"].clone();
        remove(
            entry,
            &[
                "process_group",
                "collective_seq_id",
                "p2p_seq_id",
                "is_p2p",
                "input_dtypes",
                "output_dtypes",
            ],
        );
    }
}

fn remove(object: &mut Value, keys: &[&str]) {
    object.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
}

fn gzip(file: &Path) {
    let mut encoder = GzEncoder::new(
        File::create(format!("{}.gz", file.display())).unwrap(),
        Compression::fast(),
    );
    encoder.write_all(&fs::read(file).unwrap()).unwrap();
    encoder.finish().unwrap();
    fs::remove_file(file).unwrap();
}
