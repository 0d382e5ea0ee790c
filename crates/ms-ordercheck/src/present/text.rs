//! The report for a terminal: the answer, the evidence, what to do.

use std::fmt;

use super::{place, printable};
use crate::model::ranks_phrase;
use crate::{Finding, Report, Severity};

/// Keeps a job of any size on one screen. JSON has everything.
const FULL_FINDINGS: usize = 3;
const EVIDENCE_LINES: usize = 5;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: {}", self.verdict.as_str(), printable(&self.summary))?;
        if !self.culprit_ranks.is_empty() {
            write!(f, "At fault: {}.", ranks_phrase(&self.culprit_ranks))?;
            if !self.victim_ranks.is_empty() {
                write!(f, " Only waiting: {}.", ranks_phrase(&self.victim_ranks))?;
            }
            writeln!(f)?;
        }
        let of = |severity| -> Vec<&Finding> {
            self.findings.iter().filter(|f| f.severity == severity).collect()
        };
        for (label, findings) in
            [("error", of(Severity::Error)), ("warning", of(Severity::Warning))]
        {
            let (full, folded) = findings.split_at(findings.len().min(FULL_FINDINGS));
            for (n, finding) in full.iter().enumerate() {
                write_finding(f, label, finding, finding.message == self.summary)?;
                // A fix that the next finding shares is given once, there.
                let fix = finding.fix.as_ref().filter(|&fix| {
                    full.get(n + 1).is_none_or(|next| next.fix.as_ref() != Some(fix))
                });
                fix.into_iter().try_for_each(|fix| writeln!(f, "  fix: {}", printable(fix)))?;
            }
            write_folded(f, label, folded)?;
        }
        for (n, note) in of(Severity::Note).iter().enumerate().take(2 * FULL_FINDINGS) {
            writeln!(
                f,
                "{}note[{}]: {}",
                if n == 0 { "\n" } else { "" },
                note.code,
                printable(&note.message)
            )?;
        }
        Ok(())
    }
}

fn write_finding(
    f: &mut fmt::Formatter<'_>,
    label: &str,
    finding: &Finding,
    is_summary: bool,
) -> fmt::Result {
    match is_summary {
        true if finding.evidence.is_empty() && finding.fix.is_none() => return Ok(()),
        true => writeln!(f, "\n{label}[{}]", finding.code)?,
        false => writeln!(f, "\n{label}[{}]: {}", finding.code, printable(&finding.message))?,
    }
    for evidence in finding.evidence.iter().take(EVIDENCE_LINES) {
        writeln!(f, "  {}", printable(&evidence.text))?;
        if let Some(place) = place(evidence) {
            writeln!(f, "      at {}", printable(&place))?;
        }
    }
    if let more @ 1.. = finding.evidence.len().saturating_sub(EVIDENCE_LINES) {
        writeln!(f, "  and {more} more like these")?;
    }
    Ok(())
}

/// One line for each code among `findings`.
fn write_folded(f: &mut fmt::Formatter<'_>, label: &str, findings: &[&Finding]) -> fmt::Result {
    let mut findings = findings.to_vec();
    findings.sort_by_key(|finding| finding.code.as_str());
    for alike in findings.chunk_by(|a, b| a.code == b.code) {
        let mut ranks: Vec<_> =
            alike.iter().flat_map(|finding| finding.ranks.iter().copied()).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (code, ranks) = (alike[0].code, ranks_phrase(&ranks));
        writeln!(
            f,
            "\n{label}[{code}]: {} more, on {ranks}; --format json lists them.",
            alike.len()
        )?;
    }
    Ok(())
}
