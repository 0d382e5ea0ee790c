//! The source of kernel seeds.

use std::fmt;

use super::philox;
use super::twister::Twister;
use crate::Result;
use crate::error::error;

/// Hands each random tensor its seed, in the order that MindSpore would.
///
/// ```
/// use ms_tensor::Generator;
///
/// let mut generator = Generator::new(1);
/// let early = generator.named("dense.weight");
/// assert_eq!(generator.next_kernel_seed(), 7692698082559361260);
/// assert_eq!(generator.named("dense.weight"), early);
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Generator {
    twister: Box<Twister>,
    /// What named generators derive from.
    root: u64,
    /// What MindSpore adds to a slice index, and by how much that grows with each use.
    slice_base: u64,
    slice_step: u64,
    reboot_node: bool,
}

impl Generator {
    /// The state after MindSpore's `set_seed(seed)`.
    pub fn new(seed: u32) -> Self {
        let twister = Box::new(Twister::new(seed));
        let root = seed.into();
        Self { twister, root, slice_base: root, slice_step: 0, reboot_node: false }
    }

    /// The state of a MindSpore job that called `numpy.random.seed(seed)` but never `set_seed`.
    /// It differs from [`new`](Self::new) only under
    /// [`slice_index`](crate::LazyTensor::slice_index).
    pub fn without_global_seed(seed: u32, world_size: u32) -> Self {
        Self { slice_base: 0, slice_step: 2 * u64::from(world_size), ..Self::new(seed) }
    }

    /// A generator that depends only on this one's seed and on `name`, so that the order in which
    /// parameters are made does not matter. MindSpore has no such stream.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        // Each byte re-keys the cipher. Users' weights depend on this rule, so it cannot change.
        let root = name.bytes().map(u64::from).chain([u64::MAX]).fold(self.root, |key, byte| {
            let [low, high, ..] = philox::block(key, byte);
            (u64::from(high) << 32) | u64::from(low)
        });
        let state = std::array::from_fn(|i| philox::block(root, i as u64 / 4)[i % 4]);
        Self { twister: Box::new(Twister::from_state(state)), root, ..*self }
    }

    /// Marks a restarted process, whose weights will come from a checkpoint. Its lazy tensors
    /// become zeros, while the generator moves on exactly as on the other ranks.
    #[must_use]
    pub fn reboot_node(self, reboot_node: bool) -> Self {
        Self { reboot_node, ..self }
    }

    /// Takes the seed that the next random tensor would have had.
    pub fn next_kernel_seed(&mut self) -> u64 {
        const LARGEST: u64 = u64::MAX >> 1;
        self.twister.draw_at_most(LARGEST - 1) + 1
    }

    pub(crate) fn is_reboot_node(&self) -> bool {
        self.reboot_node
    }

    pub(crate) fn shuffle(&mut self, items: &mut [usize]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.twister.draw_at_most(last as u64) as usize);
        }
    }

    /// The generator that MindSpore fills a slice from. Like MindSpore, this then restarts from
    /// its first state word, which does not restore the stream.
    pub(crate) fn for_slice(&mut self, index: u64) -> Result<Self> {
        let base = self.slice_base;
        let seed = u32::try_from(index.saturating_add(base)).map_err(|_| {
            error!(Argument, "slice index {index} plus seed {base} does not fit a 32-bit seed")
        })?;
        self.slice_base += self.slice_step;
        *self.twister = Twister::new(self.twister.first_word());
        Ok(Self::new(seed).reboot_node(self.reboot_node))
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Generator").field("seed", &self.root))
            .field("reboot_node", &self.reboot_node)
            .finish_non_exhaustive()
    }
}
