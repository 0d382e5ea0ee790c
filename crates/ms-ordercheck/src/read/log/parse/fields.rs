//! Picks values out of a message.

use std::str::FromStr;

use crate::model::MAX_RANKS;

pub(super) trait Fields {
    fn after(&self, key: &str) -> Option<&str>;
    fn after_last(&self, key: &str) -> Option<&str>;
    /// The text from `key` up to the first of `ends`.
    fn between(&self, key: &str, ends: &[char]) -> Option<&str>;
    /// The decimal number that the text starts with, after any spaces.
    fn leading<T: FromStr>(&self) -> Option<T>;
    fn number<T: FromStr>(&self, key: &str) -> Option<T>;
    fn hex(&self, key: &str) -> Option<u64>;
    /// A rank or a size, refused if it could not be one.
    fn leading_rank(&self) -> Option<u32>;
    fn rank(&self, key: &str) -> Option<u32>;
}

impl Fields for str {
    fn after(&self, key: &str) -> Option<&str> {
        Some(self.split_once(key)?.1)
    }

    fn after_last(&self, key: &str) -> Option<&str> {
        Some(self.rsplit_once(key)?.1)
    }

    fn between(&self, key: &str, ends: &[char]) -> Option<&str> {
        Some(self.after(key)?.split_once(ends)?.0)
    }

    fn leading<T: FromStr>(&self) -> Option<T> {
        let text = self.trim_start();
        let sign = usize::from(text.starts_with('-'));
        text[..sign + text.bytes().skip(sign).take_while(u8::is_ascii_digit).count()].parse().ok()
    }

    fn number<T: FromStr>(&self, key: &str) -> Option<T> {
        self.after(key)?.leading()
    }

    fn hex(&self, key: &str) -> Option<u64> {
        let digits = self.after(key)?.strip_prefix("0x")?;
        u64::from_str_radix(&digits[..digits.bytes().take_while(u8::is_ascii_hexdigit).count()], 16)
            .ok()
    }

    fn leading_rank(&self) -> Option<u32> {
        self.leading().filter(|&rank| rank < MAX_RANKS)
    }

    fn rank(&self, key: &str) -> Option<u32> {
        self.after(key)?.leading_rank()
    }
}
