//! Ranks and nanoseconds.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

use crate::decimal::{MICROS, scaled_decimal};

macro_rules! rank_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(u32);

        impl $name {
            /// Wraps a number.
            pub const fn new(number: u32) -> Self {
                Self(number)
            }

            /// The number.
            pub const fn get(self) -> u32 {
                self.0
            }
        }

        impl From<u32> for $name {
            fn from(number: u32) -> Self {
                Self(number)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

rank_type! {
    /// A worker's number in the whole job.
    Rank
}
rank_type! {
    /// A worker's place in one communication group.
    GroupRank
}

/// A moment or a duration in whole nanoseconds. Arithmetic saturates, so no input can overflow it.
///
/// ```
/// use ms_profiler_io::Nanos;
///
/// let start = Nanos::parse_micros("1736408883704643.212").unwrap();
/// assert_eq!(start.get(), 1_736_408_883_704_643_212);
/// assert_eq!(start.micros().to_string(), "1736408883704643.212");
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Nanos(i64);

impl Nanos {
    /// No time.
    pub const ZERO: Self = Self(0);

    /// Wraps a count of nanoseconds.
    pub const fn new(nanoseconds: i64) -> Self {
        Self(nanoseconds)
    }

    /// The count of nanoseconds.
    pub const fn get(self) -> i64 {
        self.0
    }

    /// Reads decimal microseconds without a float, to the nearest nanosecond, ties to even.
    pub fn parse_micros(text: &str) -> Option<Self> {
        scaled_decimal(text.as_bytes(), MICROS).map(Self)
    }

    /// Shows the time in microseconds with three decimals, as the files spell it.
    pub fn micros(self) -> impl fmt::Display {
        Micros(self.0)
    }
}

struct Micros(i64);

impl fmt::Display for Micros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, size) = (if self.0 < 0 { "-" } else { "" }, self.0.unsigned_abs());
        write!(f, "{sign}{}.{:03}", size / 1000, size % 1000)
    }
}

impl Add for Nanos {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Nanos {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl Sum for Nanos {
    fn sum<I: Iterator<Item = Self>>(times: I) -> Self {
        times.fold(Self::ZERO, Add::add)
    }
}
