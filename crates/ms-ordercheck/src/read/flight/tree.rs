//! Plain data in flat arrays. A value refers to its content by number, so sharing one never copies it,
//! and neither nesting nor cycles need recursion.

use std::cell::Cell;

use foldhash::HashMap;

use super::key::{KEY_NAMES, Key};
use crate::read::members::whole_number;

/// A ring of 100,000 entries with 60 stack frames each holds 40 million values in 7 million containers.
pub(super) const MAX_VALUES: usize = 1 << 26;
const MAX_CONTAINERS: usize = 1 << 24;
const MAX_TEXTS: usize = 1 << 22;
/// For names, which are copied; member lists may be longer.
const MAX_NAME_BYTES: usize = 4 << 10;
/// What [`Tree::spend`] allows. Only lists that are shared many times over can use it up.
const FREE_VISITS: usize = 1 << 22;
const VISITS_PER_BYTE: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TextId(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Value {
    None,
    Bool(bool),
    Int(i64),
    /// Equal texts have equal ids.
    Text(TextId),
    /// Also a tuple or a set.
    List(u32),
    /// Keys and values alternate.
    Dict(u32),
    /// A fraction or a huge number, which no field that is read may hold.
    Other,
}

impl Value {
    pub(super) fn from_float(number: f64) -> Self {
        let whole = number as i64;
        if whole as f64 == number { Self::Int(whole) } else { Self::Other }
    }
}

#[derive(Debug)]
pub(super) struct TooLarge;

impl TooLarge {
    pub(super) const CAUSE: &str = "it holds far more values than any real dump";
}

#[derive(Clone, Copy, Default)]
struct Span {
    start: u32,
    len: u32,
    capacity: u32,
}

#[derive(Default)]
pub(super) struct Tree {
    items: Vec<Value>,
    containers: Vec<Span>,
    texts: Vec<Box<str>>,
    text_ids: HashMap<Box<[u8]>, TextId>,
    visits_left: Cell<usize>,
}

/// A dictionary's values under the known keys.
pub(super) struct Record([Value; KEY_NAMES.len()]);

impl Record {
    /// Python's `None` counts as absent.
    pub(super) fn get(&self, key: Key) -> Option<Value> {
        Some(self.0[key as usize]).filter(|value| !matches!(value, Value::None))
    }
}

impl Tree {
    pub(super) fn reset(&mut self, input_bytes: usize) {
        self.items.clear();
        self.containers.clear();
        self.texts.clear();
        self.text_ids.clear();
        self.visits_left.set(FREE_VISITS + VISITS_PER_BYTE * input_bytes);
        for name in KEY_NAMES {
            self.push_text(name.as_bytes());
        }
    }

    pub(super) fn add_text(&mut self, text: &[u8]) -> Result<Value, TooLarge> {
        match self.text_ids.get(text) {
            Some(&id) => Ok(Value::Text(id)),
            None if self.texts.len() < MAX_TEXTS => Ok(Value::Text(self.push_text(text))),
            None => Err(TooLarge),
        }
    }

    fn push_text(&mut self, text: &[u8]) -> TextId {
        let id = TextId(self.texts.len() as u32);
        self.texts.push(String::from_utf8_lossy(text).into());
        self.text_ids.insert(text.into(), id);
        id
    }

    #[inline]
    pub(super) fn add_container(&mut self, items: &[Value]) -> Result<u32, TooLarge> {
        if self.containers.len() == MAX_CONTAINERS {
            return Err(TooLarge);
        }
        let id = self.containers.len() as u32;
        self.containers.push(Span::default());
        if !items.is_empty() {
            self.append(id, items)?;
        }
        Ok(id)
    }

    #[inline]
    pub(super) fn append(&mut self, container: u32, items: &[Value]) -> Result<(), TooLarge> {
        let span = &mut self.containers[container as usize];
        let (start, len) = (span.start as usize, span.len as usize);
        let new_len = len + items.len();
        if new_len <= span.capacity as usize {
            self.items[start + len..start + new_len].copy_from_slice(items);
        } else {
            // Doubling on each move keeps appends in any order linear; a first fill wastes nothing.
            let (new_start, capacity) = (self.items.len(), new_len.max(2 * len));
            if new_start + capacity > MAX_VALUES {
                return Err(TooLarge);
            }
            self.items.extend_from_within(start..start + len);
            self.items.extend_from_slice(items);
            self.items.resize(new_start + capacity, Value::None);
            (span.start, span.capacity) = (new_start as u32, capacity as u32);
        }
        span.len = new_len as u32;
        Ok(())
    }

    /// Accounts for walking `visits` values, which keeps all work in proportion to the file's size.
    pub(super) fn spend(&self, visits: usize) -> Result<(), String> {
        let left = self.visits_left.get().checked_sub(visits);
        self.visits_left
            .set(left.ok_or("long lists are shared far more often than in any real dump")?);
        Ok(())
    }

    fn content(&self, container: u32) -> &[Value] {
        let span = self.containers[container as usize];
        &self.items[span.start as usize..][..span.len as usize]
    }

    pub(super) fn list(&self, value: Value) -> Option<&[Value]> {
        if let Value::List(id) = value { Some(self.content(id)) } else { None }
    }

    pub(super) fn pairs(&self, value: Value) -> Option<&[[Value; 2]]> {
        if let Value::Dict(id) = value { Some(self.content(id).as_chunks().0) } else { None }
    }

    /// `None` unless the value is a dictionary of a record's size.
    #[inline]
    pub(super) fn record(&self, value: Value) -> Option<Record> {
        const MAX_FIELDS: usize = 256;
        let mut record = Record([Value::None; KEY_NAMES.len()]);
        for &[key, value] in self.pairs(value).filter(|pairs| pairs.len() <= MAX_FIELDS)? {
            if let Value::Text(TextId(id)) = key
                && let Some(field) = record.0.get_mut(id as usize)
            {
                *field = value;
            }
        }
        Some(record)
    }

    /// One of the first few fields of a dictionary; cheaper than a [`Record`] for a small one.
    pub(super) fn early_field(&self, value: Value, key: Key) -> Option<Value> {
        const MAX_FIELDS: usize = 8;
        let wanted = Value::Text(TextId(key as u32));
        self.pairs(value)?
            .iter()
            .take(MAX_FIELDS)
            .find(|[key, _]| *key == wanted)
            .map(|&[_, value]| value)
    }

    pub(super) fn text(&self, value: Value) -> Option<&str> {
        if let Value::Text(TextId(id)) = value { Some(&self.texts[id as usize]) } else { None }
    }

    pub(super) fn name(&self, value: Value) -> Option<&str> {
        self.text(value).filter(|text| text.len() <= MAX_NAME_BYTES)
    }

    /// JSON dumps spell some numbers as strings.
    #[inline]
    pub(super) fn int(&self, value: Value) -> Option<i64> {
        if let Value::Int(number) = value { Some(number) } else { whole_number(self.name(value)?) }
    }
}
