//! The report as one page that needs no network.

use minijinja::{AutoEscape, Environment, context};
use serde::Serialize;

use super::drawing::Drawing;
use super::{place, printable};
use crate::model::ranks_phrase;
use crate::report::Row;
use crate::{Finding, Report, Severity};

const MAX_FINDINGS: usize = 50;
const MAX_EVIDENCE: usize = 20;

#[derive(Serialize)]
struct Section<'r> {
    severity: Severity,
    code: &'static str,
    message: String,
    fix: Option<String>,
    evidence: Vec<(String, Option<String>)>,
    more_evidence: usize,
    /// The side-by-side table: a heading for each rank, and whether it is a culprit.
    columns: Vec<(String, bool)>,
    rows: Vec<(isize, Vec<Option<&'r Row>>)>,
}

impl Report {
    /// The report as a self-contained page, with the wait-for graph and the ranks' operations
    /// side by side. Needs the feature `html`.
    pub fn to_html(&self) -> String {
        let mut pages = Environment::new();
        pages.set_auto_escape_callback(|_| AutoEscape::Html);
        let sections: Vec<Section<'_>> =
            self.findings.iter().take(MAX_FINDINGS).map(|f| self.section(f)).collect();
        let phrase = |ranks: &[_]| (!ranks.is_empty()).then(|| ranks_phrase(ranks));
        let values = context! {
            verdict => self.verdict.as_str(),
            summary => printable(&self.summary),
            culprits => phrase(&self.culprit_ranks),
            victims => phrase(&self.victim_ranks),
            unseen => phrase(&self.unseen_ranks),
            ranks_read => self.ranks_read,
            operations_read => self.operations_read,
            drawing => Drawing::of(self),
            more_findings => self.findings.len() - sections.len(),
            sections,
        };
        pages
            .render_str(include_str!("page.html"), values)
            .expect("the built-in template fits its values")
    }

    fn section<'r>(&self, finding: &'r Finding) -> Section<'r> {
        let shown = finding.evidence.iter().take(MAX_EVIDENCE);
        let sides: Vec<_> =
            finding.evidence.iter().filter(|evidence| !evidence.context.is_empty()).collect();
        let mut offsets: Vec<isize> =
            sides.iter().flat_map(|side| &side.context).map(|row| row.offset).collect();
        offsets.sort_unstable();
        offsets.dedup();
        let cells = |offset| {
            sides.iter().map(|side| side.context.iter().find(|row| row.offset == offset)).collect()
        };
        let columns = sides.iter().map(|side| {
            let (first, others) = (side.ranks[0], side.ranks.len() - 1);
            let heading = if others == 0 {
                format!("rank {first}")
            } else {
                format!("rank {first}, for {}", ranks_phrase(&side.ranks))
            };
            (heading, self.culprit_ranks.binary_search(&first).is_ok())
        });
        Section {
            severity: finding.severity,
            code: finding.code.as_str(),
            message: printable(&finding.message),
            fix: finding.fix.as_deref().map(printable),
            evidence: shown
                .map(|e| (printable(&e.text), place(e).as_deref().map(printable)))
                .collect(),
            more_evidence: finding.evidence.len().saturating_sub(MAX_EVIDENCE),
            columns: columns.collect(),
            rows: offsets.into_iter().map(|offset| (offset, cells(offset))).collect(),
        }
    }
}
