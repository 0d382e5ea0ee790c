//! The wide type in which each element type is added.

use half::{bf16, f16};

use crate::Element;
use crate::element::Cast;

pub(super) trait Total: Copy + Send + Sync {
    const ZERO: Self;

    fn join(self, other: Self) -> Self;
}

pub(super) trait Summand: Element {
    type Total: Total;
    type Sum: Element;

    fn widen(self) -> Self::Total;

    /// `None` if the sum does not fit.
    fn round(total: Self::Total) -> Option<Self::Sum>;
}

macro_rules! plain_totals {
    ($($type:ty),+) => {$(
        impl Total for $type {
            const ZERO: Self = 0 as Self;

            #[inline(always)]
            fn join(self, other: Self) -> Self {
                self + other
            }
        }
    )+};
}

plain_totals!(f64, i64, i128);

/// A sum, and what its roundings have lost.
#[derive(Clone, Copy)]
pub(super) struct Compensated {
    sum: f64,
    lost: f64,
}

impl Total for Compensated {
    const ZERO: Self = Self { sum: 0.0, lost: 0.0 };

    /// Knuth's two-sum.
    #[inline(always)]
    fn join(self, other: Self) -> Self {
        let sum = self.sum + other.sum;
        let taken = sum - self.sum;
        let lost = (self.sum - (sum - taken)) + (other.sum - taken);
        Self { sum, lost: self.lost + (other.lost + lost) }
    }
}

macro_rules! summands {
    ($($type:ty),+ => $total:ty => $sum:ty, |$value:ident| $widen:expr, $round:expr) => {$(
        impl Summand for $type {
            type Total = $total;
            type Sum = $sum;

            #[inline(always)]
            fn widen(self) -> $total {
                let $value = self;
                $widen
            }

            #[inline(always)]
            fn round($value: $total) -> Option<$sum> {
                $round
            }
        }
    )+};
}

// 2⁴⁷ values of 16 bits, 256 TiB, would be needed to overflow an `i64`.
summands!(bool, i8, u8, i16, u16 => i64 => i64, |x| x.into(), Some(x));
summands!(i32, u32, i64, u64 => i128 => i64, |x| x.into(), x.try_into().ok());
summands!(f32 => f64 => Self, |x| x.into(), rounded(x));
summands!(bf16 => f64 => Self, |x| f32::from_bits(u32::from(x.to_bits()) << 16).into(), rounded(x));
summands!(f16 => f64 => Self, |x| widen_f16(x).into(), rounded(x));
// Adding −0.0 changes nothing, so the compiler leaves it out. An infinity makes `lost` a NaN.
summands!(f64 => Compensated => Self, |x| Compensated { sum: x, lost: -0.0 },
    rounded(if x.lost.is_finite() { x.sum + x.lost } else { x.sum }));

/// Machines differ in which NaN they pass on, so all become the same one.
#[inline(always)]
fn rounded<T: Cast>(total: f64) -> Option<T> {
    Some(T::cast(if total.is_nan() { f64::NAN } else { total }.into()))
}

/// Unlike `f16::to_f32`, this vectorises.
#[inline(always)]
fn widen_f16(value: f16) -> f32 {
    const REBIAS: f32 = f32::from_bits((127 + 112) << 23);
    let moved = (i32::from(value.to_bits() as i16) << 13) as u32 & 0x8fff_e000;
    let special = if moved & 0x0f80_0000 == 0x0f80_0000 { 0x7000_0000 } else { 0 };
    f32::from_bits(moved | special) * REBIAS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_f16_widens_exactly() {
        for value in (0..=u16::MAX).map(f16::from_bits) {
            let wide = widen_f16(value);
            assert!(wide.to_bits() == value.to_f32().to_bits() || wide.is_nan() && value.is_nan());
        }
    }
}
