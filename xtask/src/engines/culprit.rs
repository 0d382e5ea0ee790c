//! A rank is killed in the middle of its collectives, and ms-ordercheck must name it.

use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Kit, LIMIT};
use crate::ranks::Ranks;

const TIME_LIMIT: Duration = Duration::from_secs(20);

pub(super) fn killed_rank(kit: &Kit) -> Result<()> {
    for victim in [2, 0] {
        let dumps = kit.scratch.join(format!("killed_{victim}"));
        let mut ranks = Ranks::on_loopback(4, |_| {
            let mut command = Command::new(kit.programs.join("examples/drill"));
            command
                .env("MS_COMM_DUMP_DIR", &dumps)
                .env("MS_COMM_TIMEOUT", TIME_LIMIT.as_secs().to_string());
            command
        })?;
        for _ in 0..20 {
            ranks.order("report")?;
            ranks.expect("report", &[0, 1, 2, 3], LIMIT)?;
        }
        let (start, survivors) =
            (Instant::now(), Vec::from_iter((0..4).filter(|rank| *rank != victim)));
        ranks.kill(victim)?;
        ranks.expect("error", &survivors, TIME_LIMIT)?;
        let waited = start.elapsed();

        let mut check = Command::new(kit.programs.join("ms-ordercheck"));
        let report: Value =
            serde_json::from_slice(&check.arg(&dumps).arg("--format=json").output()?.stdout)?;
        ensure!(
            report["culprit_ranks"] == json!([victim]),
            "rank {victim} was killed, but: {report:#}"
        );
        println!(
            "Rank {victim} was killed: the others failed after {waited:.0?}, and ms-ordercheck names it."
        );
    }
    Ok(())
}
