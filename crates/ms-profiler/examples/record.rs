//! Profiles two cycles of a loop with worker threads: `record OUT`. `MS_TOOLS_PROFILER` overrides
//! the settings.

use std::hint::black_box;
use std::process::ExitCode;
use std::thread;

use ms_profiler::{AnalyseOptions, Error, Profiler, Recorder, Schedule};

const STEPS: u32 = 20;
const WORKERS: u32 = 3;

fn main() -> ExitCode {
    let Some(output) = std::env::args_os().nth(1) else {
        eprintln!("usage: record OUT");
        return ExitCode::from(2);
    };
    let mut profiler = match set_up(output.into()) {
        Ok(profiler) => profiler,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::from(2);
        }
    };
    // A profile that cannot be saved is no reason to stop training.
    let mut status = ExitCode::SUCCESS;
    let mut report = |outcome: Result<(), Error>| {
        if let Err(error) = outcome {
            eprintln!("error: {error}");
            status = ExitCode::FAILURE;
        }
    };
    let recorder = profiler.recorder();
    report(profiler.start());
    for step in 0..STEPS {
        train(&recorder, step);
        report(profiler.step());
    }
    report(profiler.stop());
    profiler.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    println!("trained for {STEPS} steps");
    status
}

fn set_up(output: std::path::PathBuf) -> Result<Profiler, Error> {
    Profiler::builder()
        .output_path(output)
        .schedule(Schedule::new(0, 1, 3)?.repeat(2).skip_first(10))
        .metadata("model", "example")?
        .on_trace_ready(|backends| {
            backends.analyse(&AnalyseOptions::new())?;
            if let Some(cycle) = backends.cycle() {
                println!("{}", cycle.folder.path().display());
            }
            Ok(())
        })
        .env()?
        .build()
}

fn train(recorder: &Recorder, step: u32) {
    thread::scope(|workers| {
        for shard in 0..WORKERS {
            workers.spawn(move || {
                for pass in ["forward", "backward"] {
                    let _pass = recorder.span(pass).arg("shard", shard);
                    for _ in 0..20 {
                        let _layer = recorder.span("matmul");
                        compute(20_000);
                    }
                }
            });
        }
    });
    let _update = recorder.span("optimizer");
    compute(100_000);
    recorder.instant("weights updated");
    recorder.counter("loss", 1.0 / f64::from(step + 1));
}

fn compute(terms: u32) {
    black_box((0..terms).map(|term| f64::from(black_box(term)).sqrt()).sum::<f64>());
}
