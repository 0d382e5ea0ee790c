use std::thread;

use ms_profiler::{Profiler, RecorderLayer};
use serde_json::json;
use tracing::dispatcher::{Dispatch, with_default};
use tracing_subscriber::prelude::*;

use crate::{folders, named};

#[test]
fn ranks_that_share_a_subscriber_keep_their_own_spans() {
    let output = tempfile::tempdir().unwrap();
    let shared = Dispatch::new(tracing_subscriber::registry().with(RecorderLayer::per_thread()));
    let run = |rank: u32| {
        let mut profiler =
            Profiler::builder().rank(rank).output_path(output.path()).build().unwrap();
        profiler.start().unwrap();
        let span = tracing::info_span!(
            "all_reduce",
            kind = "communication",
            rank,
            bytes = tracing::field::Empty
        );
        span.record("bytes", 64);
        thread::scope(|scope| {
            _ = scope.spawn(|| with_default(&shared, || span.in_scope(|| tracing::info!("sent"))))
        });
    };
    thread::scope(|scope| {
        let (shared, run) = (&shared, &run);
        (0..3).for_each(|rank| _ = scope.spawn(move || with_default(shared, || run(rank))));
    });
    let found = folders(output.path());
    assert_eq!(found.len(), 3);
    for folder in found {
        let rank = folder.find_info().unwrap().rank;
        let args: Vec<_> =
            named(&folder, "all_reduce").iter().map(|span| span["args"].clone()).collect();
        assert_eq!(args, [json!({ "kind": "communication", "rank": rank, "bytes": 64 })]);
        assert_eq!(named(&folder, "sent").len(), 1);
    }
}

#[test]
fn a_span_entered_between_recordings_belongs_to_neither() {
    let output = tempfile::tempdir().unwrap();
    let mut profiler = Profiler::builder().output_path(output.path()).build().unwrap();
    let layer = RecorderLayer::new(profiler.recorder());
    with_default(&Dispatch::new(tracing_subscriber::registry().with(layer)), || {
        profiler.start().unwrap();
        let span = tracing::info_span!("loader");
        drop(span.enter());
        profiler.stop().unwrap();
        let entered = span.enter();
        profiler.start().unwrap();
        drop(entered);
        profiler.stop().unwrap();
    });
    let count = |folder| named(folder, "loader").len();
    assert_eq!(folders(output.path()).iter().map(count).collect::<Vec<_>>(), [1, 0]);
}
