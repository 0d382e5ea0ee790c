//! The example job on gloo: under mpirun, and on hosts of which one loses its primary link.

use std::fs;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::{Kit, LIMIT, mpirun};
use crate::failover::network::{Cut, HOSTS, NICS, Network};
use crate::process;
use crate::workspace::Workspace;

const STEPS: &str = "--steps=200";
/// Makes the run last for seconds on any machine, so that the cut falls inside it.
const PACE: [&str; 2] = ["--slow=1", "--delay=15"];

pub(super) fn same_weights_after_a_cut(workspace: &Workspace, kit: &Kit) -> Result<()> {
    let build = ["build", "--package=ms-tools-tests", "--features=gloo", "--example=train"];
    process::run(&mut workspace.cargo(&build))?;
    let program = kit.programs.join("examples/train");

    let undisturbed = kit.scratch.join("train_undisturbed");
    let mut command = mpirun(kit, HOSTS as u32, &program);
    let output = process::stdout_of(command.args([STEPS, "--out"]).arg(&undisturbed))?;
    let losses = losses(&output);
    ensure!(matches!(losses[..], [first, .., last] if last < first / 5.0), "mpirun: {output}");
    println!("The example job learns on gloo under mpirun.");

    let disturbed = kit.scratch.join("train_cut");
    let output = run_with_a_cut(&program, &disturbed)?;
    let was_on = |(nic, _): &(&str, _)| output.contains(&format!("on the {nic} network"));
    ensure!(NICS.iter().all(was_on), "the job did not move in mid-run: {output}");
    ensure!(
        weights(&disturbed)? == weights(&undisturbed)?,
        "the weights in {} differ from those in {}",
        disturbed.display(),
        undisturbed.display()
    );
    println!("With a primary link cut in mid-run, it ends with the same weights, bit for bit.");
    Ok(())
}

fn run_with_a_cut(program: &Path, folder: &Path) -> Result<String> {
    let network = Network::build()?;
    let [program, out] = [program, folder].map(Path::to_string_lossy);
    let words = [&["MS_COMM_FAILOVER=1", &program, STEPS, "--out", &out][..], &PACE].concat();
    let ranks = network.start(Path::new("env"), &words, folder)?;
    await_first_step(&folder.join("profiles"))?;
    network.cut(2, NICS[0].0, Cut::Silent)?;
    ranks.finish(0, LIMIT)
}

/// A rank makes its profile's folder when it has finished its first step.
fn await_first_step(profiles: &Path) -> Result<()> {
    let start = Instant::now();
    while fs::read_dir(profiles).map_or(0, Iterator::count) < HOSTS {
        ensure!(start.elapsed() < LIMIT, "the job has not begun to train within {LIMIT:?}");
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn losses(output: &str) -> Vec<f32> {
    let loss = |line: &str| line.split_once(" loss ")?.1.split_whitespace().next()?.parse().ok();
    output.lines().filter_map(loss).collect()
}

fn weights(folder: &Path) -> Result<Vec<u8>> {
    let path = folder.join("weights.safetensors");
    fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
}
