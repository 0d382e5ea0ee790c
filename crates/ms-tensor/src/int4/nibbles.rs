//! The loops that move values into nibbles and back.

use rayon::prelude::*;

use super::layout::sealed::{Order, Scheme};
use crate::simd::Isa;

/// In packed bytes. A task faults in whole huge pages, so threads do not wait for each other's.
const TASK: usize = 4 << 20;
const INTERLEAVED: [usize; 8] = [0, 2, 4, 6, 1, 3, 5, 7];

/// Returns whether all values were in range. `values` is not empty.
pub(super) fn pack(scheme: Scheme, shape: &[usize], values: &[i8], out: &mut [u8]) -> bool {
    let (isa, bias) = (Isa::best(), scheme.bias);
    let values: &[u8] = bytemuck::cast_slice(values);
    let (row, packed_row) = row_sizes(scheme, shape);
    let tasks = values.par_chunks(row).zip(out.par_chunks_mut(packed_row));
    let stray = tasks.map(|(values, out)| {
        isa.run(
            #[inline(always)]
            |_| match scheme.order {
                Order::Columns => pack_columns(bias, values, out),
                Order::InterleavedRows => pack_interleaved(bias, values, out),
                _ => pack_pairs(bias, values, out),
            },
        )
    });
    stray.reduce(|| 0, |a, b| a | b) & 0xf0 == 0
}

/// `out` is not empty.
pub(super) fn unpack(scheme: Scheme, shape: &[usize], bytes: &[u8], out: &mut [i8]) {
    let (isa, bias) = (Isa::best(), scheme.bias);
    let out: &mut [u8] = bytemuck::cast_slice_mut(out);
    let (row, packed_row) = row_sizes(scheme, shape);
    out.par_chunks_mut(row).zip(bytes.par_chunks(packed_row)).for_each(|(out, bytes)| {
        isa.run(
            #[inline(always)]
            |_| match scheme.order {
                Order::Columns => unpack_columns(bias, bytes, out),
                Order::InterleavedRows => unpack_interleaved(bias, bytes, out),
                _ => unpack_pairs(bias, bytes, out),
            },
        );
    });
}

/// The values and the bytes of a piece that can be packed alone.
fn row_sizes(scheme: Scheme, shape: &[usize]) -> (usize, usize) {
    match (scheme.order, shape) {
        (Order::PaddedRows, &[.., last]) if last % 8 != 0 => (last, last.div_ceil(8) * 4),
        (Order::Columns, [_, rest @ ..]) => {
            let width: usize = rest.iter().product();
            (8 * width, 4 * width)
        }
        _ => (2 * TASK, TASK),
    }
}

#[inline(always)]
fn nibble(bias: u8, value: u8) -> u8 {
    value.wrapping_add(bias) & 0x0f
}

/// Only the low four bits of `nibble` count.
#[inline(always)]
fn value(bias: u8, nibble: u8) -> u8 {
    (nibble.wrapping_add(8 - bias) & 0x0f).wrapping_sub(8)
}

/// The high nibble of the result is zero if all values are in range.
#[inline(always)]
fn stray_bits(values: &[u8]) -> u8 {
    values.iter().fold(0, |stray, value| stray | value.wrapping_add(8))
}

#[inline(always)]
fn pack_pairs(bias: u8, values: &[u8], out: &mut [u8]) -> u8 {
    let (pairs, odd) = values.as_chunks::<2>();
    let (biases, mut stray) = (u16::from_le_bytes([bias; 2]), 0);
    for (out, &pair) in out.iter_mut().zip(pairs) {
        let pair = u16::from_le_bytes(pair);
        // A value is in range if its top five bits are equal.
        stray |= pair ^ (pair << 1);
        let nibbles = ((pair & 0x0f0f) + biases) & 0x0f0f;
        *out = (nibbles | (nibbles >> 4)) as u8;
    }
    if let &[last] = odd {
        out[pairs.len()] = nibble(bias, last);
    }
    (stray | (stray >> 8)) as u8 | stray_bits(odd)
}

#[inline(always)]
fn unpack_pairs(bias: u8, bytes: &[u8], out: &mut [u8]) {
    let (pairs, odd) = out.as_chunks_mut::<2>();
    for (pair, &byte) in pairs.iter_mut().zip(bytes) {
        *pair = [value(bias, byte), value(bias, byte >> 4)];
    }
    if let [last] = odd {
        *last = value(bias, bytes[pairs.len()]);
    }
}

#[inline(always)]
fn pack_interleaved(bias: u8, values: &[u8], out: &mut [u8]) -> u8 {
    for (word, values) in out.as_chunks_mut::<4>().0.iter_mut().zip(values.as_chunks::<8>().0) {
        for (byte, &[low, high]) in word.iter_mut().zip(INTERLEAVED.as_chunks().0) {
            *byte = nibble(bias, values[low]) | (nibble(bias, values[high]) << 4);
        }
    }
    stray_bits(values)
}

#[inline(always)]
fn unpack_interleaved(bias: u8, bytes: &[u8], out: &mut [u8]) {
    for (values, word) in out.as_chunks_mut::<8>().0.iter_mut().zip(bytes.as_chunks::<4>().0) {
        for (&byte, &[low, high]) in word.iter().zip(INTERLEAVED.as_chunks().0) {
            (values[low], values[high]) = (value(bias, byte), value(bias, byte >> 4));
        }
    }
}

/// Eight rows of values make one row of words.
#[inline(always)]
fn pack_columns(bias: u8, values: &[u8], out: &mut [u8]) -> u8 {
    let (words, _) = out.as_chunks_mut::<4>();
    for (place, row) in values.chunks(words.len()).enumerate() {
        for (word, &value) in words.iter_mut().zip(row) {
            let moved = u32::from(nibble(bias, value)) << (4 * place);
            *word = (u32::from_le_bytes(*word) | moved).to_le_bytes();
        }
    }
    stray_bits(values)
}

#[inline(always)]
fn unpack_columns(bias: u8, bytes: &[u8], out: &mut [u8]) {
    let (words, _) = bytes.as_chunks::<4>();
    for (place, row) in out.chunks_mut(words.len()).enumerate() {
        for (out, &word) in row.iter_mut().zip(words) {
            *out = value(bias, (u32::from_le_bytes(word) >> (4 * place)) as u8);
        }
    }
}
