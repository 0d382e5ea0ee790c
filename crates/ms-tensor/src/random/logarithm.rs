//! A logarithm that vectorises and gives the same bits on every machine.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use crate::simd::Fma;

/// 2 atanh(s) / s, in powers of s².
const SERIES: [f64; 11] = {
    let mut terms = [0.0; 11];
    let mut power = 0;
    while power < terms.len() {
        terms[terms.len() - 1 - power] = 2.0 / (2 * power + 1) as f64;
        power += 1;
    }
    terms
};

/// Good to a few units in the last place, for positive normal numbers.
#[inline(always)]
pub(super) fn ln(x: f64) -> f64 {
    // x = mantissa × 2^exponent, with the mantissa between √½ and √2.
    let shifted = x.to_bits() + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = f64::from((shifted >> 52) as i32 - 1023);
    let mantissa = f64::from_bits((shifted & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits());
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    exponent * LN_2 + s * Fma::NEVER.polynomial(s * s, &SERIES)
}
