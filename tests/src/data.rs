//! The task: to learn a fixed function of random inputs.

use ms_comm::Group;
use ms_tensor::{Generator, Initializer};

use crate::Result;
use crate::parameter::draw_own_rows;

pub(crate) const FEATURES: usize = 8;
/// The samples of one step, over all ranks.
pub(crate) const BATCH_SIZE: usize = 96;

/// One rank's share of a step's samples.
pub(crate) struct Batch {
    /// `FEATURES` values for each sample.
    pub(crate) inputs: Vec<f32>,
    pub(crate) targets: Vec<f32>,
}

impl Batch {
    pub(crate) fn load(step: u32, group: &Group, generator: &Generator) -> Result<Self> {
        let normal = Initializer::Normal { mean: 0.0, sigma: 1.0 };
        let generator = generator.named(&format!("batch {step}"));
        let inputs: Vec<f32> =
            draw_own_rows(normal, &[BATCH_SIZE, FEATURES], group, generator)?.into_vec()?;
        let targets = inputs.chunks(FEATURES).map(|x| (x[0] - x[1]).tanh() + 0.5 * x[2]).collect();
        Ok(Self { inputs, targets })
    }
}
