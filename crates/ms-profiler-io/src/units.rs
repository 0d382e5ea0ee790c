//! Ranks and nanoseconds.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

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

/// The powers of ten that turn a unit into nanoseconds.
pub(crate) const MICROS: i32 = 3;
pub(crate) const MILLIS: i32 = 6;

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

/// A decimal number times `10^scale`, rounded half to even. `None` if it is no number or too large.
pub(crate) fn scaled_decimal(text: &[u8], scale: i32) -> Option<i64> {
    let (negative, text) = match text.trim_ascii() {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        unsigned => (false, unsigned),
    };
    let (whole, rest) = split_digits(text);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    let exponent: i16 = match rest {
        [] => 0,
        [b'e' | b'E', digits @ ..] => std::str::from_utf8(digits).ok()?.parse().ok()?,
        _ => return None,
    };
    if whole.is_empty() && fraction.is_empty() {
        return None;
    }
    let Ok(kept) = usize::try_from(whole.len() as i64 + i64::from(exponent) + i64::from(scale))
    else {
        return Some(0);
    };
    let mut digits = whole.iter().chain(fraction).map(|digit| digit - b'0');
    let mut size = 0_i64;
    for _ in 0..kept {
        size = size.checked_mul(10)?.checked_add(digits.next().unwrap_or(0).into())?;
    }
    let rounds_up = match digits.next() {
        Some(5) => size % 2 == 1 || digits.any(|digit| digit != 0),
        next => next > Some(5),
    };
    let size = size.checked_add(rounds_up.into())?;
    Some(if negative { -size } else { size })
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}
