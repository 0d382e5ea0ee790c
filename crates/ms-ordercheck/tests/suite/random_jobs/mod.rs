//! The crate agrees with a naive simulator on seeded random jobs, with and without one planted fault.

mod evidence;
mod job;
mod simulator;

use ms_ordercheck::Verdict;

use self::evidence::Evidence;
use self::job::{Fault, Job};
use self::simulator::{Blame, Standstill};
use crate::support::answer::Answer;
use crate::support::random::Random;

const PREDICTED_FAULTS: [Fault; 6] =
    [Fault::Swap, Fault::Drop, Fault::Size, Fault::Dtype, Fault::Operation, Fault::Root];
const DUMPED_FAULTS: [Fault; 6] =
    [Fault::Swap, Fault::Drop, Fault::Size, Fault::Dtype, Fault::Operation, Fault::Straggler];

#[test]
fn predictions_agree_with_the_simulator() {
    compare(Evidence::Prediction, &PREDICTED_FAULTS, 300);
}

#[test]
fn whole_dumps_agree_with_the_simulator() {
    compare(Evidence::WholeDumps, &DUMPED_FAULTS, 40);
}

#[test]
fn wrapped_dumps_agree_with_the_simulator() {
    compare(Evidence::WrappedDumps, &DUMPED_FAULTS, 40);
}

#[test]
fn only_active_dumps_agree_with_the_simulator() {
    compare(Evidence::OnlyActiveDumps, &DUMPED_FAULTS, 40);
}

fn compare(evidence: Evidence, faults: &[Fault], seeds: u64) {
    let mut disagreements = Vec::new();
    for fault in faults.iter().copied().map(Some).chain([None]) {
        let mut stuck_jobs = 0;
        for seed in 0..seeds {
            let mut random = Random::from_seed(seed);
            let mut job = Job::healthy(&mut random);
            let planted = fault.and_then(|fault| Some((fault, job.plant(fault, &mut random)?)));
            let standstill = Standstill::of(&job);
            stuck_jobs += u64::from(!standstill.all_finished());
            let answer = evidence.judge(&job, &standstill);
            if let Err(wanted) = agrees(&answer, &standstill, planted) {
                disagreements.push(format!(
                    "seed {seed}, planted {planted:?}: wanted {wanted}, got {answer:?}"
                ));
            }
        }
        match fault {
            Some(fault) => assert!(
                stuck_jobs > seeds / 4,
                "{fault:?} stopped only {stuck_jobs} of {seeds} jobs"
            ),
            None => assert_eq!(stuck_jobs, 0, "the generator made a faulty job"),
        }
    }
    let count = disagreements.len();
    assert!(
        count == 0,
        "{count} disagreements, the first of them:\n{}",
        disagreements[..count.min(8)].join("\n")
    );
}

/// The error says what the answer lacks.
fn agrees(
    answer: &Answer,
    standstill: &Standstill<'_>,
    planted: Option<(Fault, u32)>,
) -> Result<(), String> {
    let require = |holds: bool, wanted: String| if holds { Ok(()) } else { Err(wanted) };
    let Some((fault, rank)) = planted.filter(|_| !standstill.all_finished()) else {
        return require(answer.is_healthy(), "healthy".to_owned());
    };
    require(answer.is_faulty(), "a fault".to_owned())?;
    let blame = standstill.blame(rank);
    let blame_fits = match blame {
        Blame::OnlyThatRank => answer.culprits == [rank],
        Blame::ThatRankAmongOthers => answer.culprits.contains(&rank),
        Blame::Open => !answer.culprits.is_empty(),
    };
    require(blame_fits, format!("{blame:?}"))?;
    let (verdict, code) = match fault {
        Fault::Size => (Verdict::Mismatch, "size_mismatch"),
        Fault::Dtype => (Verdict::Mismatch, "dtype_mismatch"),
        Fault::Operation => (Verdict::Hang, "op_mismatch"),
        Fault::Root => (Verdict::Hang, "root_mismatch"),
        // These look like one fault or another, depending on the steps around them.
        Fault::Swap | Fault::Drop | Fault::Straggler => return Ok(()),
    };
    require(answer.verdict == verdict && answer.has_code(code), format!("{verdict:?} with {code}"))
}
