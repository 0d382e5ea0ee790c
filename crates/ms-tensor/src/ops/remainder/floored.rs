//! The remainder of two elements, with the divisor's sign.

use half::{bf16, f16};

use crate::Element;
use crate::element::Cast;

pub(super) trait Floored: Element {
    fn floored(self, divisor: Self) -> Self;
}

impl Floored for bool {
    fn floored(self, _: Self) -> Self {
        false
    }
}

macro_rules! floored {
    ($($type:ty),+: |$x:ident, $y:ident| $body:expr) => {$(
        impl Floored for $type {
            fn floored(self, $y: Self) -> Self {
                let $x = self;
                $body
            }
        }
    )+};
}

floored!(u8, u16, u32, u64: |x, y| x % y);
floored!(i8, i16, i32, i64: |x, y| match x.wrapping_rem(y) {
    rest if rest != 0 && (rest < 0) != (y < 0) => rest + y,
    rest => rest,
});
floored!(f16, bf16, f32, f64: |x, y| Self::cast(floored_float(x, y).into()));

fn floored_float<T: Into<f64>>(x: T, y: T) -> f64 {
    let (x, y): (f64, f64) = (x.into(), y.into());
    let rest = x % y;
    if rest.is_nan() {
        // The sign of a NaN that the hardware makes differs between machines.
        f64::NAN
    } else if rest == 0.0 {
        0.0_f64.copysign(y)
    } else if (rest < 0.0) != (y < 0.0) {
        rest + y
    } else {
        rest
    }
}
