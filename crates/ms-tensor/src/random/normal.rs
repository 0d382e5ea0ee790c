//! MindSpore's Box-Muller transform.
//!
//! The definition is [`Normal::exact`]. Short polynomials stand in for it wherever their error
//! cannot change the rounding to `f32`, which is all but a few values in ten thousand. So every
//! instruction set gives the definition's bits, with or without fused multiply-add.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use super::distribution::BATCH;
use super::philox;
use crate::simd::{Fma, Isa};

/// MindSpore's π, one step below the nearest `f32`.
const PI: f64 = f32::from_bits(0x4049_0fda) as f64;
const STEPS: f64 = (1 << 23) as f64;
const LEAST_STEP: f32 = 1e-7 * STEPS as f32;

// Chebyshev fits, in powers of the argument's square.
/// sin(h) / h up to π/2.
const SINE: [f64; 7] = [
    1.54112197466489e-10,
    -2.503026818882279e-08,
    2.7556952912858047e-06,
    -0.00019841266683130672,
    0.00833333332035835,
    -0.16666666666466673,
    0.9999999999999496,
];
/// cos(h) up to π/2.
const COSINE: [f64; 8] = [
    -1.1007956573034519e-11,
    2.085831802290141e-09,
    -2.7556935431582117e-07,
    2.4801582870372985e-05,
    -0.0013888888861087183,
    0.04166666666580973,
    -0.49999999999989936,
    0.9999999999999981,
];
/// −4 atanh(s) / s up to 3 − √8.
const LOGARITHM: [f64; 6] = [
    -0.392164707575758,
    -0.4434848132170796,
    -0.5714433271492453,
    -0.7999998977977625,
    -1.3333333335917075,
    -3.9999999999998943,
];

/// Bounds on the error of a value, relative to the radius and to the mean.
const RADIUS_ERROR: f64 = 5e-13;
const MEAN_ERROR: f64 = 8.0 * f64::EPSILON;
/// Marks a value that must be worked out again. It is a NaN, which no result is.
const DOUBTFUL: u32 = u32::MAX;

#[derive(Clone, Copy, Debug)]
pub(super) struct Normal {
    pub(super) mean: f64,
    pub(super) sigma: f64,
}

impl Normal {
    /// Turns the words of the blocks from `first` on into the bits of their values.
    pub(super) fn replace_words(self, isa: Isa, seed: u64, first: u64, words: &mut [u32]) {
        let (pairs, _) = words.as_chunks_mut::<2>();
        if pairs.len() > 2
            && !isa.run(
                #[inline(always)]
                |fma| self.estimate(fma, pairs),
            )
        {
            return;
        }
        let estimated = pairs.len() > 2;
        for (index, pair) in pairs.iter_mut().enumerate() {
            if !estimated || pair.contains(&DOUBTFUL) {
                let block = philox::block(seed, first + index as u64 / 2);
                *pair = self.exact(block.as_chunks().0[index % 2]);
            }
        }
    }

    fn exact(self, words: [u32; 2]) -> [u32; 2] {
        let [u1, u2] = words.map(|word| f64::from(step(word)) / STEPS);
        let radius = (-2.0 * libm::log(u1)).sqrt() * self.sigma;
        let (sin, cos) = libm::sincos(2.0 * PI * u2);
        [cos, sin].map(|part| ((self.mean + radius * part) as f32).to_bits())
    }

    /// Returns whether any value is doubtful. Several short loops overlap better in the processor
    /// than one long one.
    #[inline(always)]
    fn estimate(self, fma: Fma, pairs: &mut [[u32; 2]]) -> bool {
        let mut radii = [0.0; BATCH / 2];
        for (radius, pair) in radii.iter_mut().zip(&*pairs) {
            *radius = unit_radius(fma, pair[0]) * self.sigma;
        }
        // The floor sends zeros, whose sign is in doubt, to the definition.
        let least_error = self.mean.abs() * MEAN_ERROR + f64::from(f32::MIN_POSITIVE) * 1e-20;
        let mut doubts = 0;
        for (pair, &radius) in pairs.iter_mut().zip(&radii) {
            let error = fma.mul_add(radius, RADIUS_ERROR, least_error);
            let values = on_circle(fma, pair[1], self.mean, radius);
            for (out, value) in pair.iter_mut().zip(values) {
                let below = ((value - error) as f32).to_bits();
                let above = ((value + error) as f32).to_bits();
                doubts |= below ^ above;
                *out = if below == above { below } else { DOUBTFUL };
            }
        }
        doubts != 0
    }
}

/// The word's uniform value, times [`STEPS`].
#[inline(always)]
fn step(word: u32) -> f32 {
    let step = (word & 0x7f_ffff) as i32 as f32;
    if step > LEAST_STEP { step } else { LEAST_STEP }
}

/// √(−2 ln u)
#[inline(always)]
fn unit_radius(fma: Fma, word: u32) -> f64 {
    const ROOT_HALF: u32 = (FRAC_1_SQRT_2 as f32).to_bits();
    let shifted = step(word).to_bits() - ROOT_HALF + 1.0_f32.to_bits();
    let exponent = f64::from((shifted >> 23) as i32 - 127 - 23);
    let mantissa = f64::from(f32::from_bits((shifted & 0x7f_ffff) + ROOT_HALF));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    fma.mul_add(s, fma.polynomial(s * s, &LOGARITHM), exponent * (-2.0 * LN_2)).sqrt()
}

/// centre + radius × (cos t, sin t), through h = (π − t) / 2, which needs no quadrants.
#[inline(always)]
fn on_circle(fma: Fma, word: u32, centre: f64, radius: f64) -> [f64; 2] {
    let h = fma.mul_add(step(word).into(), -PI / STEPS, FRAC_PI_2);
    let (sin, cos) = (h * fma.polynomial(h * h, &SINE), fma.polynomial(h * h, &COSINE));
    let chord = (radius + radius) * sin;
    [fma.mul_add(chord, sin, centre - radius), fma.mul_add(chord, cos, centre)]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An optimised build tries all 2²³ words.
    #[test]
    fn the_error_bound_holds() {
        let stride = if cfg!(debug_assertions) { 127 } else { 1 };
        for isa in Isa::available() {
            let (mut radial, mut angular) = (0.0_f64, 0.0_f64);
            for word in (0..1 << 23).step_by(stride).chain([(1 << 23) - 1]) {
                let u = f64::from(step(word)) / STEPS;
                let (radius, [x, y]) =
                    isa.run(|fma| (unit_radius(fma, word), on_circle(fma, word, 0.0, 1.0)));
                let (sin, cos) = (2.0 * PI * u).sin_cos();
                radial = radial.max((radius / (-2.0 * u.ln()).sqrt() - 1.0).abs());
                angular = angular.max((x - cos).abs()).max((y - sin).abs());
            }
            assert!(radial + angular < 0.6 * RADIUS_ERROR, "{isa:?}: {radial:e} {angular:e}");
        }
    }

    #[test]
    fn estimates_round_as_the_definition_does() {
        let batches = if cfg!(debug_assertions) { 100 } else { 20_000 };
        for (mean, sigma) in [(0.0, 1.0), (1.0, 1.0), (-0.0, 0.0), (1e6, 1e-3), (0.0, 1e-42)] {
            let normal = Normal { mean, sigma };
            for seed in 0..batches {
                let mut blocks = [[0; 4]; BATCH / 4];
                philox::fill(Isa::best(), seed, 0, &mut blocks);
                let words = blocks.as_flattened_mut();
                let exact: Vec<_> =
                    words.as_chunks().0.iter().flat_map(|&w| normal.exact(w)).collect();
                normal.replace_words(Isa::best(), seed, 0, words);
                assert!(words == exact, "{normal:?}, seed {seed}");
            }
        }
    }
}
