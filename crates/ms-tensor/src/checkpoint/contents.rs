//! What a file holds, apart from the data.

use std::collections::HashSet;

use crate::error::{ensure, error};
use crate::shape::element_count;
use crate::{DType, Result};

/// The most tensors, texts or slices in a file.
pub(super) const MAX_ITEMS: usize = 1 << 20;
/// The most bytes of names, shapes and texts in a file. It is the limit of safetensors itself.
pub(super) const MAX_HEADER: u64 = 100_000_000;

/// A tensor's name, type and shape.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub(super) name: String,
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
}

impl Entry {
    /// The tensor's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The element type.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extents. For `qint4x2` they count bytes.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The size of the data.
    pub fn bytes(&self) -> u64 {
        (self.shape.iter().product::<usize>() * self.dtype.size()) as u64
    }
}

/// The tensors and texts of a file, in order. No name occurs twice.
///
/// A text is a `str` record of a `.ckpt`, or a metadata entry of a `.safetensors`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    tensors: Vec<Entry>,
    texts: Vec<(String, String)>,
    names: HashSet<String>,
    /// The `format` metadata of a safetensors file from another framework, whose loader checks it.
    pub(super) framework: Option<String>,
}

impl Contents {
    /// No tensors and no texts.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a tensor.
    pub fn add_tensor(&mut self, name: &str, shape: &[usize], dtype: DType) -> Result<()> {
        element_count(shape, dtype).map_err(|why| error!(Shape, "tensor {name:?}: {why}"))?;
        self.claim(name)?;
        self.tensors.push(Entry { name: name.to_owned(), dtype, shape: shape.to_vec() });
        Ok(())
    }

    /// Adds a text.
    pub fn add_text(&mut self, name: &str, text: &str) -> Result<()> {
        self.claim(name)?;
        self.texts.push((name.to_owned(), text.to_owned()));
        Ok(())
    }

    /// The tensors.
    pub fn tensors(&self) -> &[Entry] {
        &self.tensors
    }

    /// Each text's name and content.
    pub fn texts(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.texts.iter().map(|(name, text)| (name.as_str(), text.as_str()))
    }

    /// The size of all tensors' data.
    pub fn bytes(&self) -> u64 {
        self.tensors.iter().map(Entry::bytes).fold(0, u64::saturating_add)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    fn claim(&mut self, name: &str) -> Result<()> {
        ensure!(self.names.len() < MAX_ITEMS, Unsupported, "more than {MAX_ITEMS} entries");
        ensure!(self.names.insert(name.to_owned()), Argument, "the name {name:?} occurs twice");
        Ok(())
    }
}
