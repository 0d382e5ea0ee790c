//! MT19937, seeded and used as numpy's legacy generator is.

const WORDS: usize = 624;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    pub(super) fn new(seed: u32) -> Self {
        let mut state = [seed; WORDS];
        for i in 1..WORDS {
            let previous = state[i - 1];
            state[i] =
                (previous ^ (previous >> 30)).wrapping_mul(1812433253).wrapping_add(i as u32);
        }
        Self::from_state(state)
    }

    pub(super) fn from_state(state: [u32; WORDS]) -> Self {
        Self { state, next: WORDS }
    }

    pub(super) fn first_word(&self) -> u32 {
        self.state[0]
    }

    pub(super) fn draw(&mut self) -> u32 {
        if self.next == WORDS {
            self.regenerate();
        }
        let mut word = self.state[self.next];
        self.next += 1;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    pub(super) fn draw_u64(&mut self) -> u64 {
        (u64::from(self.draw()) << 32) | u64::from(self.draw())
    }

    /// A number from 0 to `most`, which is at least 1.
    pub(super) fn draw_at_most(&mut self, most: u64) -> u64 {
        let mask = u64::MAX >> most.leading_zeros();
        loop {
            let word = if most > u32::MAX.into() { self.draw_u64() } else { self.draw().into() };
            if word & mask <= most {
                return word & mask;
            }
        }
    }

    fn regenerate(&mut self) {
        for i in 0..WORDS {
            let joined =
                (self.state[i] & 0x8000_0000) | (self.state[(i + 1) % WORDS] & 0x7fff_ffff);
            self.state[i] =
                self.state[(i + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        }
        self.next = 0;
    }
}
