//! A report as text: the answer, then the evidence, then what to do.

use std::fmt;

use super::{Report, Verdict};
use crate::Nic;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, backend) = (self.world_size, self.backend.as_deref().unwrap_or_default());
        let first =
            self.findings.first().map(|finding| harmless(&finding.message)).unwrap_or_default();
        match self.verdict {
            Verdict::BadInput => return writeln!(f, "error: {first}"),
            Verdict::Broken => writeln!(f, "broken: {first}")?,
            Verdict::Healthy if size == 1 => {
                writeln!(f, "healthy: one rank runs on {backend}; it has no links to test")?
            }
            Verdict::Healthy => writeln!(
                f,
                "healthy: all {size} ranks reach each other on {backend}, and their all-reduce is right"
            )?,
        }
        if backend == "local" {
            writeln!(
                f,
                "This ran inside one process. Start it with a launcher to test a network."
            )?;
        }
        Nic::BOTH.into_iter().try_for_each(|nic| self.write_network(f, nic))?;
        for (place, finding) in self.findings.iter().enumerate() {
            writeln!(f)?;
            if place > 0 || self.verdict == Verdict::Healthy {
                writeln!(
                    f,
                    "{}: {}",
                    format!("{:?}", finding.severity).to_lowercase(),
                    harmless(&finding.message)
                )?;
            }
            writeln!(f, "fix: {}", harmless(&finding.fix))?;
        }
        Ok(())
    }
}

impl Report {
    fn write_network(&self, f: &mut fmt::Formatter<'_>, nic: Nic) -> fmt::Result {
        let links: Vec<_> = self.links.iter().filter(|link| link.nic == nic).collect();
        if links.is_empty() {
            return Ok(());
        }
        let working = links.iter().filter(|link| link.error.is_none()).count();
        writeln!(f, "\n{nic} network: {working} of {} pairs work", links.len())?;
        let latencies = links.iter().filter_map(|link| link.latency_us).collect();
        let rates = links.iter().filter_map(|link| link.megabytes_per_s).collect();
        write_spread(f, "latency", latencies, "µs")?;
        write_spread(f, "bandwidth", rates, "MB/s")?;
        self.all_reduce.iter().filter(|figures| figures.nic == nic).try_for_each(|figures| {
            writeln!(
                f,
                "  {:<11} {:.0} µs, {:.0} MB/s",
                "all-reduce", figures.latency_us, figures.megabytes_per_s
            )
        })
    }
}

fn write_spread(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    mut values: Vec<f64>,
    unit: &str,
) -> fmt::Result {
    values.sort_by(f64::total_cmp);
    match values[..] {
        [] => Ok(()),
        [only] => writeln!(f, "  {name:<11} {only:.0} {unit}"),
        [low, .., high] => writeln!(
            f,
            "  {name:<11} {:.0} {unit} ({low:.0} to {high:.0})",
            values[values.len() / 2]
        ),
    }
}

/// Messages quote other hosts and the environment, which must not steer the terminal.
fn harmless(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}
