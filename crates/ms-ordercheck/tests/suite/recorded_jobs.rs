//! Real gloo jobs, each held against the truth that its scenario planted.

use std::fs;

use serde::Deserialize;

use crate::support::answer::Answer;
use crate::support::fixtures;

#[derive(Debug, Deserialize)]
struct Expected {
    verdict: String,
    kind: String,
    culprit_ranks: Vec<u32>,
}

impl Expected {
    fn is_met_by(&self, answer: &Answer) -> bool {
        if self.verdict == "healthy" {
            return answer.is_healthy();
        }
        // A dump does not say whether the absent side of a transfer is late or will never come.
        let fitting_codes = match self.kind.as_str() {
            "unmatched_p2p" => vec!["unmatched_p2p", "rank_not_arrived"],
            kind => vec![kind],
        };
        answer.is_faulty()
            && answer.culprits == self.culprit_ranks
            && fitting_codes.iter().any(|code| answer.has_code(code))
    }
}

#[test]
fn every_recorded_job_gets_its_expected_answer() {
    let mut checked = 0;
    let mut wrong = Vec::new();
    for job in fs::read_dir(fixtures::recorded()).unwrap() {
        let job = job.unwrap().path();
        let expected: Expected =
            serde_json::from_slice(&fs::read(job.join("expected.json")).unwrap()).unwrap();
        for dumps in [job.join("pickle"), job.join("json")].iter().filter(|form| form.is_dir()) {
            let answer = Answer::for_path(dumps);
            checked += 1;
            if !expected.is_met_by(&answer) {
                wrong.push(format!("{}: {expected:?}, but {answer:?}", dumps.display()));
            }
        }
    }
    assert!(checked >= 18, "only {checked} sets of dumps were found");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
