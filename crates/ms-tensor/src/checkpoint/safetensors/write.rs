//! Writes the header and the data, and then the header again with the checksum.

use std::cmp::Reverse;
use std::io::{Seek, Write};

use serde_json::{Map, Value, json};

use super::{CHECKSUM_KEY, FRAMEWORK_KEY, INT4_MARK, METADATA, MINDSPORE, type_name};
use crate::checkpoint::checksum::{self, DataChecksum};
use crate::checkpoint::contents::MAX_HEADER;
use crate::checkpoint::sink::Feed;
use crate::checkpoint::{Contents, Entry, Options};
use crate::error::{ensure, error};
use crate::{DType, Result};

pub(crate) fn write(
    out: &mut (impl Write + Seek),
    contents: &Contents,
    options: &Options,
    mut feed: Feed<'_, '_>,
) -> Result<()> {
    ensure_names_are_free(contents, options)?;
    let tensors = contents.tensors();
    // With the widest types first, every tensor is aligned for readers that map the file.
    let mut order: Vec<usize> = (0..tensors.len()).collect();
    order.sort_by_key(|&position| Reverse(tensors[position].dtype.size()));
    let mut sizes = tensors.iter().map(Entry::bytes);
    ensure!(
        sizes.try_fold(0, u64::checked_add).is_some(),
        Unsupported,
        "the data exceeds 2⁶⁴ bytes"
    );
    let longest = header(contents, &order, options.checksum.then_some(u32::MAX));
    let room = longest.len().next_multiple_of(8);
    ensure!(
        room as u64 <= MAX_HEADER,
        Unsupported,
        "a header of {room} bytes exceeds {MAX_HEADER}"
    );
    write_header(out, longest, room)?;

    let mut data = Vec::new();
    data.resize_with(tensors.len(), DataChecksum::default);
    for &position in &order {
        feed.pour(&tensors[position], &mut |bytes| {
            data[position].update(bytes);
            Ok(out.write_all(bytes)?)
        })?;
    }
    if options.checksum {
        out.rewind()?;
        write_header(
            out,
            header(contents, &order, Some(checksum::of_file(tensors, &data)?)),
            room,
        )?;
    }
    Ok(())
}

fn ensure_names_are_free(contents: &Contents, options: &Options) -> Result<()> {
    let is_text = |key: &&str| contents.texts().any(|(name, _)| name == *key);
    let is_tensor = |key: &&str| contents.has(key) && !is_text(key);
    let taken = ([FRAMEWORK_KEY, CHECKSUM_KEY].into_iter().find(is_text))
        .or(Some(METADATA).filter(is_tensor))
        .or(Some(CHECKSUM_KEY).filter(|key| options.checksum && is_tensor(key)));
    taken.map_or(Ok(()), |name| {
        Err(error!(Unsupported, "safetensors reserves the name {name:?}; write .ckpt instead"))
    })
}

fn header(contents: &Contents, order: &[usize], checksum: Option<u32>) -> String {
    let mut metadata: Map<String, Value> =
        contents.texts().map(|(name, text)| (name.into(), text.into())).collect();
    // MindSpore would take this entry for the type of a tensor of the same name.
    if !contents.has(FRAMEWORK_KEY) {
        metadata.insert(
            FRAMEWORK_KEY.into(),
            contents.framework.as_deref().unwrap_or(MINDSPORE).into(),
        );
    }
    metadata.extend(checksum.map(|checksum| (CHECKSUM_KEY.into(), checksum.to_string().into())));
    // MindSpore wants the header to list the tensors in the order of their data.
    let (mut tensors, mut span) = (String::new(), [0; 2]);
    for entry in order.iter().map(|&position| &contents.tensors()[position]) {
        span = [span[1], span[1] + entry.bytes()];
        if entry.dtype == DType::QInt4x2 {
            metadata.insert(entry.name.clone(), INT4_MARK.into());
        }
        let described =
            json!({"data_offsets": span, "dtype": type_name(entry.dtype), "shape": entry.shape});
        tensors += &format!(",{}:{described}", json!(entry.name));
    }
    format!("{{\"{METADATA}\":{}{tensors}}}", Value::from(metadata))
}

fn write_header(out: &mut impl Write, header: String, room: usize) -> Result<()> {
    let mut bytes = header.into_bytes();
    bytes.resize(room, b' ');
    out.write_all(&(room as u64).to_le_bytes())?;
    Ok(out.write_all(&bytes)?)
}
