//! `cargo xtask fuzz`: runs the targets of tests/fuzz under libFuzzer, with a cap on memory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use anyhow::{Context, Result, ensure};

use crate::process;
use crate::workspace::Workspace;

/// Each target with the folders of its first inputs, besides its own under tests/fuzz/seeds.
const TARGETS: [(&str, &[&str]); 7] = [
    (
        "pickle",
        &[
            "ms-ordercheck/tests/fixtures/nccl/batch_straggler/dumps",
            "ms-ordercheck/tests/fixtures/recorded/wrapped_pipeline_healthy",
        ],
    ),
    ("logs", &["ms-ordercheck/tests/fixtures/nccl"]),
    ("traces", &["ms-profiler-report/tests/fixtures"]),
    ("op_range", &[]),
    ("ckpt", &["ms-tensor/tests/data"]),
    ("version_files", &[]),
    ("store", &[]),
];
/// Coverage for libFuzzer, on stable Rust. The parsers are safe code, so there is no sanitizer.
const RUSTFLAGS: &str = "--cfg fuzzing -Copt-level=1 -Cdebuginfo=line-tables-only -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";
const LIMITS: [&str; 4] =
    ["-rss_limit_mb=1024", "-malloc_limit_mb=256", "-timeout=30", "-max_len=8192"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The targets, which run side by side [default: all]
    #[arg(value_parser = TARGETS.map(|target| target.0))]
    targets: Vec<String>,
    /// How long each runs
    #[arg(long, default_value_t = 300)]
    seconds: u32,
}

pub(crate) fn run(workspace: &Workspace, options: &Options) -> Result<()> {
    let (folder, host) = (
        workspace.target.join("fuzz"),
        process::stdout_of(Command::new("rustc").args(["--print", "host-tuple"]))?,
    );
    // With a target named, the flags stay away from build scripts.
    let mut build = workspace.cargo(&[
        "build",
        "--package",
        "ms-tools-fuzz",
        "--features",
        "libfuzzer",
        "--target",
        host.trim(),
    ]);
    process::run(build.env("RUSTFLAGS", RUSTFLAGS))?;
    let program = workspace.target.join(host.trim()).join("debug/fuzz");

    let chosen = TARGETS.iter().filter(|(name, _)| {
        options.targets.is_empty() || options.targets.iter().any(|chosen| chosen == name)
    });
    let running = chosen.map(|(name, seeds)| {
        let own = workspace.root.join("tests/fuzz/seeds").join(name);
        let seeds = seeds
            .iter()
            .map(|seeds| workspace.root.join("crates").join(seeds))
            .chain(own.exists().then_some(own));
        Ok((name, start(&program, &folder.join(name), name, seeds.collect(), options.seconds)?))
    });
    let mut failed = Vec::new();
    for (name, mut child) in running.collect::<Result<Vec<_>>>()? {
        let (succeeded, log) = (child.wait()?.success(), folder.join(name).join("log"));
        let text = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        match text.lines().rfind(|line| line.starts_with("Done ")).filter(|_| succeeded) {
            Some(done) => println!("{name}: no finding. {done}"),
            None => failed.push(format!("{name} (see {})", log.display())),
        }
    }
    ensure!(failed.is_empty(), "findings in {}", failed.join(", "));
    Ok(())
}

fn start(
    program: &Path,
    folder: &Path,
    name: &str,
    seeds: Vec<PathBuf>,
    seconds: u32,
) -> Result<Child> {
    fs::create_dir_all(folder.join("corpus"))?;
    let mut fuzzer = Command::new(program);
    fuzzer
        .current_dir(folder)
        .env("FUZZ_TARGET", name)
        .env("RAYON_NUM_THREADS", "1")
        .stderr(File::create(folder.join("log"))?);
    // Every run writes a file, which on a disk would take most of the time.
    fuzzer.envs(Path::new("/dev/shm").is_dir().then_some(("TMPDIR", "/dev/shm")));
    fuzzer
        .args(LIMITS)
        .arg(format!("-max_total_time={seconds}"))
        .arg("corpus")
        .args(seeds)
        .spawn()
        .context("cannot start the fuzzer")
}
