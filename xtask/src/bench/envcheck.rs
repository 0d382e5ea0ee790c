//! ms-envcheck beside each framework's own check, on that framework's environment.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::harness::Target::AtLeast;
use super::harness::{Bench, Report, Timing, measure};

const PROGRAM: &str = "ms-envcheck";
const PEERS: [(&str, &str, [&str; 2]); 2] = [
    ("mindspore", "mindspore.run_check()", ["-c", "import mindspore; mindspore.run_check()"]),
    ("torch", "torch.utils.collect_env", ["-m", "torch.utils.collect_env"]),
];

pub(super) fn run(bench: &Bench, report: &mut Report) -> Result<()> {
    let program = bench.workspace.release_program(PROGRAM)?;
    report.note("Whole processes, after one untimed run each. Ours gets an empty PATH, so it runs no vendor tool.");
    for (name, label, arguments) in PEERS {
        let target = format!("speed-up over {label}");
        let Some(peer) = bench.peers.get(name)? else {
            report.target(&target, None, AtLeast(100.0), "×");
            continue;
        };
        let ours = || {
            let run = measure(
                Command::new(&program)
                    .env("PATH", "")
                    .arg("--python")
                    .arg(&peer.python)
                    .args(["--device", "cpu", "--format", "json"]),
            )?;
            let answer: Value = serde_json::from_str(&run.stdout)?;
            ensure!(answer["verdict"] == "healthy", "wrong answer for {name}: {answer}");
            Ok(run)
        };
        let theirs = || {
            let run =
                measure(Command::new(&peer.python).args(arguments).current_dir(&bench.scratch))?;
            run.expect_exit(0).map(|()| run)
        };
        ours().and_then(|_| theirs())?;
        let (ours, theirs) = (Timing::of(21, ours)?, Timing::of(3, theirs)?);
        let work = format!("{name} {}", peer.version_of(name)?);
        report.timing(&work, PROGRAM, &ours);
        report.timing(&work, label, &theirs);
        report.target(&target, ours.speedup_over(&theirs), AtLeast(100.0), "×");
    }
    Ok(())
}
