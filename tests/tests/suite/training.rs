//! The job when nothing goes wrong.

use ms_ordercheck::{Options, Verdict};
use ms_tensor::checkpoint;
use ms_tools_tests::{Error, Faults, Outcome};

use crate::support::Run;

/// Ranks add the same numbers in another order, which costs a few bits of an `f32` in each step.
const ROUNDING: f32 = 1e-5;

/// The losses, then the weights.
fn numbers(outcome: &Outcome) -> Vec<f32> {
    let weights = outcome.weights.iter().flat_map(|tensor| tensor.as_slice::<f32>().unwrap());
    outcome.steps.iter().map(|step| step.loss).chain(weights.copied()).collect()
}

#[test]
fn the_loss_falls_and_1_2_and_4_ranks_agree() {
    let [start, end] = [0, 40].map(|steps| Run::new(1, steps, Faults::default()));
    let (first, last) = (end.agreed().steps[0].loss, end.agreed().steps[39].loss);
    assert!(last < first / 5.0, "the loss went from {first} to {last}");

    for ranks in [2, 4] {
        assert_eq!(Run::new(ranks, 0, Faults::default()).agreed().weights, start.agreed().weights);
        let shared = numbers(Run::new(ranks, 40, Faults::default()).agreed());
        let alone = numbers(end.agreed());
        assert_eq!(shared.len(), alone.len());
        for (shared, alone) in shared.into_iter().zip(alone) {
            assert!((shared - alone).abs() < ROUNDING, "{ranks} ranks: {shared}; one: {alone}");
        }
    }
}

#[test]
fn a_sound_job_leaves_its_weights_and_healthy_dumps() {
    let run = Run::new(4, 4, Faults::default());
    let saved = checkpoint::load(run.job.weights()).unwrap();
    assert_eq!(Vec::from_iter(saved.into_iter().map(|(_, tensor)| tensor)), run.agreed().weights);
    let report = ms_ordercheck::check([run.job.dumps()], &Options::new()).unwrap();
    assert_eq!(report.verdict(), Verdict::Healthy, "{report}");
}

#[test]
fn ranks_that_cannot_share_the_weights_equally_are_refused() {
    let run = Run::new(5, 1, Faults::default());
    let is_refused = |outcome| matches!(outcome, &Err(Error::UnequalShares { ranks: 5, .. }));
    assert!(run.outcomes.iter().all(is_refused), "{:?}", run.outcomes);
}
