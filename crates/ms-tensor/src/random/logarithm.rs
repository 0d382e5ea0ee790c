//! A logarithm that vectorises and gives the same bits on every machine.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use crate::simd::{Fma, Lanes, lanes};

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

/// ln(x × 2^`power`), good to a few units in the last place, for positive normal `x`.
#[inline(always)]
pub(super) fn ln(x: &Lanes, power: i32) -> Lanes {
    // x = mantissa × 2^exponent, with the mantissa between √½ and √2.
    let shifted = lanes(|i| x[i].to_bits() + (1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits()));
    let mantissa =
        lanes(|i| f64::from_bits((shifted[i] & ((1 << 52) - 1)) + FRAC_1_SQRT_2.to_bits()));
    let s = lanes(|i| (mantissa[i] - 1.0) / (mantissa[i] + 1.0));
    let series = Fma::NEVER.polynomial(&lanes(|i| s[i] * s[i]), &SERIES);
    lanes(|i| f64::from((shifted[i] >> 52) as i32 - 1023 + power) * LN_2 + s[i] * series[i])
}
