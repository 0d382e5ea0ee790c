//! Writing a file of either format.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;

use super::atomic::atomically;
use super::options::Progress;
use super::sink::{Feed, Source};
use super::{Contents, Entry, Format, Integrity, Options, Reader, ckpt, safetensors};
use crate::{Result, Tensor};

/// Writes tensors to `path`, in the format that its extension names.
pub fn save<'a>(
    path: impl AsRef<Path>,
    tensors: impl IntoIterator<Item = (&'a str, &'a Tensor)>,
    options: &Options,
) -> Result<()> {
    let (mut contents, mut by_name) = (Contents::new(), HashMap::new());
    for (name, tensor) in tensors {
        contents.add_tensor(name, tensor.shape(), tensor.dtype())?;
        by_name.insert(name, tensor);
    }
    write(path, &contents, options, |entry, out| {
        Ok(out.write_all(by_name[entry.name()].as_bytes())?)
    })
}

/// Writes a file that need not fit in memory. `source` is called once for each tensor, in an order
/// that the format chooses, and writes its little-endian bytes.
///
/// An old file at `path` stays whole until the new one is complete and on disk.
pub fn write(
    path: impl AsRef<Path>,
    contents: &Contents,
    options: &Options,
    mut source: impl FnMut(&Entry, &mut dyn Write) -> Result<()>,
) -> Result<()> {
    let mut progress = options.progress(contents.bytes());
    replace(path.as_ref(), contents, options, &mut source, &mut progress)
}

/// Verifies `input`, and copies its tensors and texts to `output` through a small buffer. Returns
/// how far the input could be verified.
pub fn convert(
    input: impl AsRef<Path>,
    output: impl AsRef<Path>,
    options: &Options,
) -> Result<Integrity> {
    Format::of_name(&output)?;
    let mut reader = Reader::open(input)?;
    let contents = reader.contents().clone();
    let mut progress = options.progress(reader.bytes_to_verify() + contents.bytes());
    let integrity = reader.verify_with(&mut progress)?;
    let mut source = |entry: &Entry, out: &mut dyn Write| reader.copy_to(&entry.name, out);
    replace(output.as_ref(), &contents, options, &mut source, &mut progress)?;
    Ok(integrity)
}

fn replace<'a>(
    path: &Path,
    contents: &Contents,
    options: &Options,
    source: &'a mut Source<'a>,
    progress: &'a mut Progress<'_>,
) -> Result<()> {
    let format = Format::of_name(path)?;
    let feed = Feed { source, progress };
    let written = atomically(path, |out| match format {
        Format::Ckpt => ckpt::write(out, contents, options, feed),
        Format::Safetensors => safetensors::write(out, contents, options, feed),
    });
    written.map_err(|error| error.in_attempt("write", path))
}
