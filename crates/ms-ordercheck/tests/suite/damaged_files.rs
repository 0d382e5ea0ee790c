//! One file of a job is cut or altered. Nothing panics, and what was not read is not called healthy.

use std::fs;
use std::io::Write;
use std::path::Path;

use ms_ordercheck::{Options, Report, Scope, Verdict};
use serde::de::IgnoredAny;

use crate::support::answer::Answer;
use crate::support::random::Random;
use crate::support::{fixtures, prediction};

const ALTERED_COPIES: u64 = 400;

#[test]
fn a_pickle_cut_at_any_byte_is_not_healthy() {
    let job = fixtures::scratch_copy("wrapped_pipeline_healthy/pickle");
    assert_no_cut_is_healthy(job.path(), &job.path().join("trace_1"));
}

#[test]
fn a_json_dump_cut_at_any_byte_is_not_healthy() {
    let job = fixtures::scratch_copy("wrapped_pipeline_healthy/json");
    assert_no_cut_is_healthy(job.path(), &job.path().join("trace_1.json"));
}

#[test]
fn a_csv_cut_at_any_byte_is_not_healthy() {
    let job = prediction::healthy_job();
    assert_no_cut_is_healthy(job.path(), &prediction::file_of(job.path(), 1));
}

#[test]
fn an_altered_pickle_does_not_hide_the_hang_of_other_ranks() {
    let job = fixtures::scratch_copy("swapped_groups/pickle");
    for_each_alteration(job.path(), &job.path().join("trace_1"), |seed, _, answer| {
        assert_ne!(answer.verdict, Verdict::Healthy, "seed {seed}");
    });
}

#[test]
fn an_altered_pickle_of_a_healthy_job_gets_a_coherent_answer() {
    let job = fixtures::scratch_copy("wrapped_pipeline_healthy/pickle");
    for_each_alteration(job.path(), &job.path().join("trace_1"), assert_coherent);
}

#[test]
fn an_altered_csv_gets_a_coherent_answer() {
    let job = prediction::healthy_job();
    for_each_alteration(job.path(), &prediction::file_of(job.path(), 1), assert_coherent);
}

#[test]
fn a_dump_that_is_no_longer_json_is_not_healthy() {
    let job = fixtures::scratch_copy("wrapped_pipeline_healthy/json");
    for_each_alteration(job.path(), &job.path().join("trace_1.json"), |seed, bytes, answer| {
        let is_json = serde_json::from_slice::<IgnoredAny>(bytes).is_ok();
        assert!(
            is_json || answer.verdict != Verdict::Healthy,
            "seed {seed}: {}",
            String::from_utf8_lossy(bytes)
        );
    });
}

/// Every cut is judged alone, where no partner can give it away. The whole job, which costs four
/// times as much, is judged whenever the cut changes what is read.
fn assert_no_cut_is_healthy(job: &Path, file: &Path) {
    let alone = || ms_ordercheck::check([file], &Options::new().scope(Scope::Partial)).ok();
    Answer::for_path(job).assert_healthy();
    Answer::of(&alone().unwrap()).assert_healthy();

    let whole = fs::read(file).unwrap();
    let open = fs::File::options().write(true).open(file).unwrap();
    let mut last_read = None;
    // Without its last line end a file still holds everything.
    for length in (0..whole.trim_ascii_end().len()).rev() {
        open.set_len(length as u64).unwrap();
        let report = alone();
        let verdict = report.as_ref().map(Report::verdict);
        // Alone, a table that ends with a whole row is a rank with fewer steps.
        let ends_a_row = whole[..length].ends_with(b"\n") || whole[length] == b'\n';
        let may_look_whole = ends_a_row && file.extension().is_some_and(|end| end == "csv");
        assert!(may_look_whole || verdict != Some(Verdict::Healthy), "alone, {length} bytes");

        let read = report.map(|report| (report.operations_read(), report.unseen().to_vec()));
        let has_changed = last_read.replace((verdict, read.clone())) != Some((verdict, read));
        if has_changed || may_look_whole || length == 0 {
            assert_ne!(Answer::for_path(job).verdict, Verdict::Healthy, "{length} bytes");
        }
    }
}

fn assert_coherent(seed: u64, _: &[u8], answer: &Answer) {
    assert!(
        answer.is_faulty() || answer.culprits.is_empty(),
        "seed {seed}: culprits without a fault: {answer:?}"
    );
    assert!(
        !answer.is_faulty() || !answer.codes.is_empty(),
        "seed {seed}: a fault without a finding: {answer:?}"
    );
}

fn for_each_alteration(job: &Path, file: &Path, inspect: impl Fn(u64, &[u8], &Answer)) {
    let whole = fs::read(file).unwrap();
    for seed in 0..ALTERED_COPIES {
        let mut random = Random::from_seed(seed);
        let mut altered = whole.clone();
        for _ in 0..=random.below(3) {
            let bytes =
                [random.below(256) as u8, random.pick(&whole), random.pick(b"\x00\xff\x7f9-\"\n")];
            altered[random.below(whole.len())] = random.pick(&bytes);
        }
        // In place: truncating first makes some file systems flush each copy to disk.
        fs::File::options().write(true).open(file).unwrap().write_all(&altered).unwrap();
        inspect(seed, &altered, &Answer::for_path(job));
    }
}
