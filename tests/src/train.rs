//! The training loop of one rank, which is the same on every back end.

use std::thread;

use ms_comm::{Communicator, Group, GroupOptions, Nic, ReduceOp};
use ms_profiler::{Profiler, Schedule};
use ms_tensor::{Generator, Tensor, checkpoint};
use tracing::info_span;

use crate::data::Batch;
use crate::parameter::Parameter;
use crate::{Job, Result, model};

const SEED: u32 = 1;
const LEARNING_RATE: f32 = 0.1;

/// A finished step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    /// Counted from 0.
    pub number: u32,
    /// The mean squared error over all ranks' samples.
    pub loss: f32,
    /// The network that the job is on.
    pub nic: Nic,
}

/// What a rank has at the end.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Every step, in order.
    pub steps: Vec<Step>,
    /// The whole tensors.
    pub weights: Vec<Tensor>,
}

/// Trains as one rank, and calls `on_step` after each step. Rank 0 saves the weights.
///
/// The profile holds the `tracing` spans of this loop and of `ms-comm`, if the program has
/// installed [`RecorderLayer::per_thread`](ms_profiler::RecorderLayer::per_thread).
pub fn train(comm: &Communicator, job: &Job, mut on_step: impl FnMut(Step)) -> Result<Outcome> {
    let group = comm.create_group("dp", 0..comm.world_size(), GroupOptions::new())?;
    let generator = Generator::new(SEED);
    let mut parameters = model::parameters(&group, &generator)?;
    let mut profiler = Profiler::builder()
        .rank(comm.rank().get())
        .output_path(job.profiles())
        .schedule(Schedule::new(1, 1, 4)?.repeat(1))
        .group_table(comm.group_table())?
        .build()?;

    let mut steps = Vec::new();
    log_failure(profiler.start());
    for number in 0..job.steps {
        let batch = info_span!("load").in_scope(|| Batch::load(number, &group, &generator))?;
        let weights = gather(&parameters, &group)?;
        let activations = info_span!("forward").in_scope(|| model::forward(&weights, &batch))?;
        let gradients = info_span!("backward").in_scope(|| {
            if let Some((_, delay)) = job.faults.slow.filter(|(rank, _)| *rank == comm.rank()) {
                thread::sleep(delay);
            }
            model::backward(&weights, &batch, &activations)
        })?;
        for (parameter, gradient) in parameters.iter_mut().zip(&gradients) {
            parameter.descend(gradient, LEARNING_RATE, &group)?;
        }

        let mut loss = [model::loss(&activations)];
        let skips = job.faults.skip == Some(comm.rank()) && number == job.half_way();
        if !skips {
            group.all_reduce(&mut loss, ReduceOp::Sum)?;
        }
        let step = Step { number, loss: loss[0], nic: group.nic() };
        on_step(step);
        steps.push(step);
        log_failure(profiler.step());
    }
    log_failure(profiler.stop());

    let weights = gather(&parameters, &group)?;
    if comm.rank().get() == 0 {
        let names = parameters.iter().map(|parameter| parameter.name);
        checkpoint::save(job.weights(), names.zip(&weights), &checkpoint::Options::new())?;
    }
    Ok(Outcome { steps, weights })
}

fn gather(parameters: &[Parameter], group: &Group) -> Result<Vec<Tensor>> {
    parameters.iter().map(|parameter| parameter.gather(group)).collect()
}

/// A profile that cannot be saved is no reason to stop training.
fn log_failure(outcome: Result<(), ms_profiler::Error>) {
    if let Err(error) = outcome {
        tracing::warn!("{error}");
    }
}
