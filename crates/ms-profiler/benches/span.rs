//! The cost of one span, beside fastrace's. Prints nanoseconds as JSON for `cargo xtask bench`.

use std::hint::black_box;
use std::time::Instant;

use fastrace::local::{LocalCollector, LocalSpan};
use ms_profiler::{Profiler, Recorder};

/// fastrace drops local spans beyond 10,240 in one collection.
const BATCH: u32 = 10_000;
const LONG_BATCH: u32 = 2_000_000;
const ROUNDS: usize = 300;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let scratch = tempfile::tempdir()?;
    let mut profiler =
        Profiler::builder().output_path(scratch.path()).on_trace_ready(|_| Ok(())).build()?;
    let recorder = profiler.recorder();
    let mut recorded = |spans, work: fn(&Recorder)| -> Result<f64, ms_profiler::Error> {
        profiler.start()?;
        assert!(recorder.is_recording());
        let cost = cost_of(spans, || work(&recorder));
        profiler.stop().map(|()| cost)
    };
    let (mut ours, mut theirs, mut idle) = (Vec::new(), Vec::new(), Vec::new());
    // The sides take turns, so that a busy moment hits both.
    for _ in 0..ROUNDS {
        ours.push(recorded(BATCH, plain)?);
        theirs.push(fastrace_round());
        idle.push(cost_of(BATCH, || plain(&recorder)));
    }
    let long = (0..5).map(|_| recorded(LONG_BATCH, plain)).collect::<Result<_, _>>()?;
    let with_args = (0..20).map(|_| recorded(BATCH, with_argument)).collect::<Result<_, _>>()?;
    let costs = serde_json::json!({
        "recording": median(ours),
        "fastrace": median(theirs),
        "idle": median(idle),
        "long_recording": median(long),
        "with_argument": median(with_args),
    });
    println!("{costs}");
    Ok(())
}

#[inline(always)]
fn plain(recorder: &Recorder) {
    let _span = black_box(recorder).span("work");
}

fn with_argument(recorder: &Recorder) {
    let _span = black_box(recorder).span("work").arg("bytes", 4096);
}

fn fastrace_round() -> f64 {
    let collector = LocalCollector::start();
    let cost = cost_of(BATCH, || drop(LocalSpan::enter_with_local_parent("work")));
    let spans = collector.collect().to_span_records(fastrace::collector::SpanContext::random());
    assert_eq!(spans.len(), BATCH as usize, "fastrace did not record, so its time says nothing");
    cost
}

fn cost_of(spans: u32, work: impl Fn()) -> f64 {
    let start = Instant::now();
    (0..spans).for_each(|_| work());
    start.elapsed().as_secs_f64() * 1e9 / f64::from(spans)
}

fn median(mut costs: Vec<f64>) -> f64 {
    costs.sort_by(f64::total_cmp);
    costs[costs.len() / 2]
}
