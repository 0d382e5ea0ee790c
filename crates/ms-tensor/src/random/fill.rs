//! Spreads a fill over threads and narrows its values to the element type.

use rayon::prelude::*;

use crate::Element;
use crate::shard::Runs;
use crate::simd::Isa;

const TASK: usize = 1 << 16;
/// Values that wait to be narrowed stay in the first-level cache.
const STAGED: usize = 2048;

/// Fills a shard from `source`, which writes the values from any position of the whole tensor on.
pub(crate) fn fill_runs<T: Element>(
    runs: &Runs,
    out: &mut [T],
    source: &(dyn Fn(usize, &mut [f32]) + Sync),
) {
    let isa = Isa::best();
    let task = |(index, out): (usize, &mut [T])| {
        if let Some(out) = as_f32(out) {
            return runs.visit(index * TASK, out, source);
        }
        let mut staged = [0.0; STAGED];
        for (part, out) in out.chunks_mut(STAGED).enumerate() {
            let staged = &mut staged[..out.len()];
            runs.visit(index * TASK + part * STAGED, staged, source);
            isa.run(
                #[inline(always)]
                |_| T::cast_slice(staged, out),
            );
        }
    };
    if out.len() <= TASK {
        task((0, out));
    } else {
        out.par_chunks_mut(TASK).enumerate().for_each(task);
    }
}

#[allow(unsafe_code)]
fn as_f32<T: Element>(values: &mut [T]) -> Option<&mut [f32]> {
    let same = std::any::TypeId::of::<T>() == std::any::TypeId::of::<f32>();
    // SAFETY: `T` is `f32`.
    same.then(|| unsafe { &mut *(std::ptr::from_mut(values) as *mut [f32]) })
}
