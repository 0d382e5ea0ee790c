use std::path::{Path, PathBuf};

use serde::{Serialize, Serializer};

use super::Code;
use crate::Rank;

/// What a finding does to the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// A fault. Its ranks are culprits.
    Error,
    /// A gap in the evidence. It rules out [`Verdict::Healthy`](crate::Verdict::Healthy).
    Warning,
    /// An assumption, a limit or a detail. It changes nothing.
    Note,
}

/// One thing that the input shows.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub(crate) code: Code,
    pub(crate) severity: Severity,
    pub(crate) ranks: Vec<Rank>,
    pub(crate) message: String,
    pub(crate) evidence: Vec<Evidence>,
    pub(crate) fix: Option<String>,
}

impl Finding {
    pub(crate) fn new(
        code: Code,
        severity: Severity,
        mut ranks: Vec<Rank>,
        message: String,
    ) -> Self {
        ranks.sort_unstable();
        ranks.dedup();
        let mut letters = message.chars();
        let message = letters
            .next()
            .map(|first| first.to_ascii_uppercase())
            .into_iter()
            .chain(letters)
            .collect();
        Self { code, severity, ranks, message, evidence: Vec::new(), fix: None }
    }

    pub(crate) fn with_evidence(mut self, evidence: impl IntoIterator<Item = Evidence>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    pub(crate) fn with_fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }

    /// The kind of finding.
    pub fn code(&self) -> Code {
        self.code
    }

    /// What it does to the verdict.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The culprits of a fault, or the ranks that a warning or note concerns. Sorted.
    pub fn ranks(&self) -> &[Rank] {
        &self.ranks
    }

    /// What was found. The wording may change between releases.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The facts that it rests on.
    pub fn evidence(&self) -> &[Evidence] {
        &self.evidence
    }

    /// What to change, or what to collect next.
    pub fn fix(&self) -> Option<&str> {
        self.fix.as_deref()
    }
}

/// What some ranks did, and where the first of them recorded it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Evidence {
    pub(crate) ranks: Vec<Rank>,
    pub(crate) text: String,
    #[serde(serialize_with = "lossy_path")]
    pub(crate) file: Option<PathBuf>,
    pub(crate) line: Option<u64>,
    pub(crate) record_id: Option<u64>,
    pub(crate) call_site: Option<String>,
    #[serde(skip)]
    pub(crate) anchor: Option<Anchor>,
    /// The operations around the anchor, for the side-by-side view.
    #[serde(skip)]
    pub(crate) context: Vec<Row>,
}

/// One operation of one timeline, by index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Anchor {
    pub(crate) timeline: usize,
    pub(crate) op: usize,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Row {
    /// Distance from the anchor.
    pub(crate) offset: isize,
    pub(crate) operation: String,
    pub(crate) arguments: String,
    pub(crate) unfinished: bool,
}

impl Evidence {
    pub(crate) fn new(ranks: Vec<Rank>, text: String) -> Self {
        Self { ranks, text, ..Self::default() }
    }

    /// The ranks that it speaks of.
    pub fn ranks(&self) -> &[Rank] {
        &self.ranks
    }

    /// The fact, as a sentence.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file that shows it.
    pub fn file(&self) -> Option<&Path> {
        self.file.as_deref()
    }

    /// The line in a text file, or the place in a [`Schedule`](crate::Schedule), from 1.
    pub fn line(&self) -> Option<u64> {
        self.line
    }

    /// The entry's `record_id` in a dump.
    pub fn record_id(&self) -> Option<u64> {
        self.record_id
    }

    /// The user's own code that issued the operation.
    pub fn call_site(&self) -> Option<&str> {
        self.call_site.as_deref()
    }
}

fn lossy_path<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_deref().map(Path::to_string_lossy).serialize(serializer)
}
