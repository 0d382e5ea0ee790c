//! A network with one hidden layer, and its gradients. It computes on one rank's samples alone.

use ms_comm::Group;
use ms_tensor::{Generator, Initializer, Tensor};

use crate::Result;
use crate::data::{BATCH_SIZE, Batch, FEATURES};
use crate::parameter::Parameter;

const UNITS: usize = 24;

/// What the backward pass needs of the forward pass.
pub(crate) struct Activations {
    /// `UNITS` values for each sample.
    hidden: Vec<f32>,
    errors: Vec<f32>,
}

/// The other functions take and give whole tensors in this order.
pub(crate) fn parameters(group: &Group, generator: &Generator) -> Result<Vec<Parameter>> {
    let small = Initializer::Normal { mean: 0.0, sigma: 0.1 };
    let new = |name, initializer, shape| Parameter::new(name, initializer, shape, group, generator);
    Ok(vec![
        new("hidden.weight", "xavier_uniform".parse()?, &[UNITS, FEATURES])?,
        new("hidden.bias", small, &[UNITS])?,
        new("output.weight", small, &[UNITS])?,
    ])
}

pub(crate) fn forward(weights: &[Tensor], batch: &Batch) -> Result<Activations> {
    let (matrix, bias) = (weights[0].as_slice::<f32>()?, weights[1].as_slice::<f32>()?);
    let (mut hidden, mut errors) = (Vec::new(), Vec::new());
    for (input, target) in batch.inputs.chunks(FEATURES).zip(&batch.targets) {
        let units = matrix.chunks(FEATURES).zip(bias);
        let units: Vec<f32> = units.map(|(row, bias)| (dot(row, input) + bias).tanh()).collect();
        errors.push(dot(&units, weights[2].as_slice()?) - target);
        hidden.extend(units);
    }
    Ok(Activations { hidden, errors })
}

/// This rank's part of the mean squared error. The parts of all ranks add up to it.
pub(crate) fn loss(Activations { errors, .. }: &Activations) -> f32 {
    dot(errors, errors) / BATCH_SIZE as f32
}

/// The gradients of [`loss`]. Every sample used the same weights, so a weight's gradient is that
/// of each sample, summed back to the weight's shape.
pub(crate) fn backward(
    weights: &[Tensor],
    batch: &Batch,
    Activations { hidden, errors }: &Activations,
) -> Result<Vec<Tensor>> {
    let (mut of_matrix, mut of_bias, mut of_output) = (Vec::new(), Vec::new(), Vec::new());
    let samples = batch.inputs.chunks(FEATURES).zip(hidden.chunks(UNITS)).zip(errors);
    for ((input, units), error) in samples {
        let of_prediction = 2.0 * error / BATCH_SIZE as f32;
        for (unit, output_weight) in units.iter().zip(weights[2].as_slice::<f32>()?) {
            let of_unit = of_prediction * output_weight * (1.0 - unit * unit);
            of_matrix.extend(input.iter().map(|feature| of_unit * feature));
            of_bias.push(of_unit);
            of_output.push(of_prediction * unit);
        }
    }
    let sum_over_samples = |(values, weight): (Vec<f32>, &Tensor)| {
        let shape = [&[errors.len()], weight.shape()].concat();
        Ok(Tensor::from_vec(values, shape)?.sum_to_size(weight.shape())?)
    };
    [of_matrix, of_bias, of_output].into_iter().zip(weights).map(sum_over_samples).collect()
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
