//! MindSpore's checksum of a safetensors file.

use crc32fast::Hasher;

use super::Entry;
use crate::{DType, Result, Tensor};

/// The checksum of one tensor's data, which arrives in parts.
#[derive(Default)]
pub(super) struct DataChecksum {
    hasher: Hasher,
    /// Enough of the data to hold a scalar.
    head: Vec<u8>,
}

impl DataChecksum {
    pub(super) fn update(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.head.extend(bytes.iter().take(8 - self.head.len()));
    }

    /// For a scalar integer n, MindSpore hashes n zero bytes. It cannot do so for a negative one.
    fn as_mindspore_sees(&self, entry: &Entry) -> Result<Hasher> {
        if !entry.shape.is_empty() || entry.dtype.is_float() || entry.dtype == DType::Bool {
            return Ok(self.hasher.clone());
        }
        let value = Tensor::from_bytes(&self.head, [], entry.dtype.stored_as())?.to_int()?;
        Ok(u64::try_from(value).map_or_else(|_| self.hasher.clone(), zeros))
    }
}

/// Each name and then its data, in the order of the names.
pub(super) fn of_file(tensors: &[Entry], data: &[DataChecksum]) -> Result<u32> {
    let mut sorted: Vec<_> = tensors.iter().zip(data).collect();
    sorted.sort_by_key(|(entry, _)| &entry.name);
    let mut checksum = 0;
    for (entry, data) in sorted {
        // A new hasher each time, as the sum of the lengths could overflow.
        let mut hasher = Hasher::new_with_initial(checksum);
        hasher.update(entry.name.as_bytes());
        let mut hasher = Hasher::new_with_initial(hasher.finalize());
        hasher.combine(&data.as_mindspore_sees(entry)?);
        checksum = hasher.finalize();
    }
    Ok(checksum)
}

/// By doubling, so that a huge count takes no time.
fn zeros(count: u64) -> Hasher {
    let mut hasher = Hasher::new();
    for bit in (0..u64::BITS - count.leading_zeros()).rev() {
        hasher.combine(&hasher.clone());
        hasher.update(&[0][..(count >> bit) as usize & 1]);
    }
    hasher
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubling_equals_hashing_the_zeros() {
        for count in [0, 1, 2, 3, 1000, 65_537] {
            assert_eq!(zeros(count as u64).finalize(), crc32fast::hash(&vec![0; count]));
        }
    }
}
