//! Allocation that fails with an error, and never shows what the memory held before.

use bytemuck::Zeroable;

use crate::Result;
use crate::error::error;

/// Large vectors are untouched pages, so the zeros cost nothing until they are written.
pub(crate) fn zeroed<T: Zeroable>(count: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(count).map_err(|()| {
        let bytes = count as u128 * size_of::<T>() as u128;
        error!(OutOfMemory, "cannot allocate {bytes} bytes")
    })?;
    ask_for_huge_pages(&mut values);
    Ok(values)
}

/// Faulting in 4 KiB pages takes longer than most of our kernels do.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ask_for_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skipped = start.align_offset(HUGE_PAGE);
    let length = size_of_val(values).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies inside `values`, and this advice changes no content. A refusal
        // only costs time.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn ask_for_huge_pages<T>(_: &mut [T]) {}
