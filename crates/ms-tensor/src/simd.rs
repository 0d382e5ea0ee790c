//! Chooses an instruction set at run time.
//!
//! Kernels are plain loops, compiled once for each set. NEON needs no choice, as every aarch64
//! processor has it.

#![allow(unsafe_code)]

/// An instruction set that this processor has. Only this module makes one, which is what makes
/// using it safe.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Isa(Level);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    Baseline,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// From the narrowest to the widest.
    pub(crate) fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let levels = {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma") && has!("f16c");
            let avx512 =
                has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl");
            [(Level::Baseline, true), (Level::Avx2, avx2), (Level::Avx512, avx2 && avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [(Level::Baseline, true)];
        levels.into_iter().filter_map(|(level, present)| present.then_some(Self(level)))
    }

    pub(crate) fn best() -> Self {
        Self::available().last().unwrap_or(Self(Level::Baseline))
    }

    pub(crate) fn level(self) -> Level {
        self.0
    }

    /// Runs `kernel` as compiled for this set. It and all that it calls must be
    /// `#[inline(always)]`, or they stay baseline code.
    #[inline(always)]
    pub(crate) fn run<R>(self, kernel: impl FnOnce(Fma) -> R) -> R {
        match self.level() {
            Level::Baseline => kernel(Fma(cfg!(target_arch = "aarch64"))),
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `available` has found these features.
            Level::Avx2 => unsafe { with_avx2(kernel) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: `available` has found these features.
            Level::Avx512 => unsafe { with_avx512(kernel) },
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
fn with_avx2<R>(kernel: impl FnOnce(Fma) -> R) -> R {
    kernel(Fma(true))
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
fn with_avx512<R>(kernel: impl FnOnce(Fma) -> R) -> R {
    kernel(Fma(true))
}

/// Multiply-add, fused where the hardware can. The last bit then depends on the machine, so only a
/// kernel that checks its rounding may use it; the others use [`Fma::NEVER`].
#[derive(Clone, Copy)]
pub(crate) struct Fma(bool);

impl Fma {
    pub(crate) const NEVER: Self = Self(false);

    #[inline(always)]
    pub(crate) fn mul_add(self, a: f64, b: f64, c: f64) -> f64 {
        if self.0 { a.mul_add(b, c) } else { a * b + c }
    }

    /// The coefficients run from the highest power down.
    #[inline(always)]
    pub(crate) fn polynomial<const L: usize>(self, x: &[f64; L], coefficients: &[f64]) -> [f64; L] {
        let mut sums = [coefficients[0]; L];
        for &coefficient in &coefficients[1..] {
            for (sum, &x) in sums.iter_mut().zip(x) {
                *sum = self.mul_add(*sum, x, coefficient);
            }
        }
        sums
    }
}

/// Several vectors' worth. Taking each step for all of them hides the latency of a long formula.
pub(crate) const LANES: usize = 16;
pub(crate) type Lanes<T = f64> = [T; LANES];

#[inline(always)]
pub(crate) fn lanes<T: Copy + Default>(value: impl Fn(usize) -> T) -> Lanes<T> {
    let mut lanes = [T::default(); LANES];
    for (i, lane) in lanes.iter_mut().enumerate() {
        *lane = value(i);
    }
    lanes
}

/// Calls `work` on each numbered group of items. A short last group is padded with its first item.
#[inline(always)]
pub(crate) fn in_lanes<T: Copy>(items: &mut [T], mut work: impl FnMut(usize, &mut Lanes<T>)) {
    let (groups, rest) = items.as_chunks_mut();
    let mut padded = rest.first().map(|&first| [first; LANES]);
    padded.iter_mut().for_each(|padded| padded[..rest.len()].copy_from_slice(rest));
    for (index, group) in groups.iter_mut().chain(&mut padded).enumerate() {
        work(index, group);
    }
    padded.iter().for_each(|padded| rest.copy_from_slice(&padded[..rest.len()]));
}
