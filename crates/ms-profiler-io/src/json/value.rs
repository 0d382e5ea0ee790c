//! A JSON value that is decoded only on demand.

use std::borrow::Cow;

use super::scan;
use crate::Nanos;
use crate::decimal::scaled_decimal;

/// A JSON value as the file spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RawValue<'a>(pub(crate) &'a [u8]);

impl<'a> RawValue<'a> {
    /// The value's JSON text.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    /// A string's content, or the spelling of any other value. Bad UTF-8 is replaced, and a string
    /// with a bad escape, as in an unescaped Windows path, is taken as it stands.
    pub fn text(self) -> Cow<'a, str> {
        let content = self.unquoted();
        if content.len() < self.0.len()
            && content.contains(&b'\\')
            && let Ok(decoded) = serde_json::from_slice::<String>(self.0)
        {
            return Cow::Owned(decoded);
        }
        std::str::from_utf8(content)
            .map_or_else(|_| String::from_utf8_lossy(content), Cow::Borrowed)
    }

    /// A number, quoted or not, rounded to a whole one.
    #[inline]
    pub fn integer(self) -> Option<i64> {
        self.scaled(0)
    }

    /// An object's members, with their keys as spelt. Other values have none.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (&'a [u8], RawValue<'a>)> {
        let bytes = self.0;
        let mut next = bytes.starts_with(b"{").then(|| scan::token(bytes, 1).ok()).flatten();
        std::iter::from_fn(move || {
            let (key, place) = scan::member(bytes, next?.1, 0).ok()?;
            next = scan::after_item(bytes, place.end, b'}').ok();
            Some((&bytes[key], RawValue(&bytes[place])))
        })
    }

    /// An object's member.
    #[inline]
    pub fn get(self, key: &str) -> Option<RawValue<'a>> {
        self.members().find(|(name, _)| *name == key.as_bytes()).map(|(_, value)| value)
    }

    #[inline]
    pub(crate) fn scaled(self, scale: i32) -> Option<i64> {
        scaled_decimal(self.unquoted(), scale)
    }

    #[inline]
    pub(crate) fn time(self, scale: i32) -> Option<Nanos> {
        self.scaled(scale).map(Nanos::new)
    }

    #[inline]
    pub(crate) fn unquoted(self) -> &'a [u8] {
        match self.0 {
            [b'"', content @ .., b'"'] => content,
            other => other,
        }
    }
}
