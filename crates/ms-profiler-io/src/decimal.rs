//! From decimal text to scaled integers, without a float.

/// The powers of ten that turn a unit into nanoseconds.
pub(crate) const MICROS: i32 = 3;
pub(crate) const MILLIS: i32 = 6;
/// The power of ten that turns MHz into Hz, and MB into bytes.
pub(crate) const MEGA: i32 = 6;

/// A decimal number times `10^scale`, rounded half to even. `None` if it is no number or too large.
#[inline]
pub(crate) fn scaled_decimal(text: &[u8], scale: i32) -> Option<i64> {
    plain_decimal(text, scale).or_else(|| any_decimal(text, scale))
}

/// The usual spelling in one pass: digits, and a fraction that needs no rounding.
#[inline]
fn plain_decimal(text: &[u8], scale: i32) -> Option<i64> {
    // Nineteen digits fit 64 bits.
    let head = text.len().min(19);
    let (whole, rest) = leading_digits(0, &text[..head]);
    let (size, places) = match &text[head - rest.len()..] {
        [] if !text.is_empty() => (whole, 0),
        [b'.', fraction @ ..] if (2..=20).contains(&text.len()) => {
            let (size, rest) = leading_digits(whole, fraction);
            rest.is_empty().then_some((size, fraction.len() as i32))?
        }
        _ => return None,
    };
    size.checked_mul(10_u64.checked_pow((scale - places).try_into().ok()?)?)?.try_into().ok()
}

/// Appends the leading digits to a number, eight at a time while there are that many.
#[inline]
fn leading_digits(mut number: u64, mut text: &[u8]) -> (u64, &[u8]) {
    const ONES: u64 = u64::MAX / 255;
    while let Some((chunk, rest)) = text.split_first_chunk() {
        let digits = u64::from_le_bytes(*chunk) ^ (ONES * u64::from(b'0'));
        if (digits | digits.wrapping_add(ONES * 6)) & (ONES * 0xf0) != 0 {
            break;
        }
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        (number, text) = (number * 100_000_000 + (fours & 0xffff) * 10_000 + (fours >> 32), rest);
    }
    while let [digit @ b'0'..=b'9', rest @ ..] = text {
        (number, text) = (number * 10 + u64::from(digit - b'0'), rest);
    }
    (number, text)
}

fn any_decimal(text: &[u8], scale: i32) -> Option<i64> {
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn the_fast_path_agrees(text in "[0-9]{0,21}[.:/e]?[0-9]{0,7}", scale in 0..7) {
            prop_assert_eq!(super::scaled_decimal(text.as_bytes(), scale), super::any_decimal(text.as_bytes(), scale));
        }
    }
}
