//! A report, reduced to what tests compare.

use std::path::Path;

use ms_ordercheck::{Options, Report, Verdict};

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) verdict: Verdict,
    pub(crate) culprits: Vec<u32>,
    pub(crate) codes: Vec<String>,
    messages: Vec<String>,
}

impl Answer {
    pub(crate) fn of(report: &Report) -> Self {
        Self {
            verdict: report.verdict(),
            culprits: report.culprits().iter().map(|rank| rank.get()).collect(),
            codes: report
                .findings()
                .iter()
                .map(|finding| finding.code().as_str().to_owned())
                .collect(),
            messages: report
                .findings()
                .iter()
                .map(|finding| finding.message().to_string())
                .collect(),
        }
    }

    /// Checks the files under `path`. An error counts as unusable input, as it does in the program.
    pub(crate) fn for_path(path: &Path) -> Self {
        match ms_ordercheck::check([path], &Options::new()) {
            Ok(report) => Self::of(&report),
            Err(error) => Self {
                verdict: Verdict::BadInput,
                culprits: Vec::new(),
                codes: Vec::new(),
                messages: vec![error.to_string()],
            },
        }
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.verdict == Verdict::Healthy && self.culprits.is_empty()
    }

    pub(crate) fn is_faulty(&self) -> bool {
        matches!(self.verdict, Verdict::Hang | Verdict::Mismatch)
    }

    pub(crate) fn has_code(&self, code: &str) -> bool {
        self.codes.iter().any(|own| own == code)
    }

    #[track_caller]
    pub(crate) fn assert_inconclusive(&self, code: &str) {
        assert_eq!((self.verdict, self.culprits.len()), (Verdict::Inconclusive, 0), "{self:#?}");
        assert!(self.has_code(code), "no {code} in {self:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_says(&self, words: &str) {
        assert!(
            self.messages.iter().any(|message| message.contains(words)),
            "no {words:?} in {self:#?}"
        );
    }

    #[track_caller]
    pub(crate) fn assert_healthy(&self) {
        assert!(self.is_healthy(), "{self:#?}");
    }

    #[track_caller]
    pub(crate) fn assert_fault(&self, verdict: Verdict, code: &str, culprits: &[u32]) {
        assert_eq!((self.verdict, self.culprits.as_slice()), (verdict, culprits), "{self:#?}");
        assert!(self.has_code(code), "no {code} in {self:#?}");
        assert!(self.messages.iter().all(|message| !message.is_empty()), "{self:#?}");
    }
}
