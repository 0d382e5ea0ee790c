//! The CPU's tick counter, where it runs steadily on all cores, and otherwise the system's clock.

use std::time::Instant;

pub(super) struct TickCounter {
    hardware: bool,
    origin: Instant,
}

impl TickCounter {
    pub(super) fn detect() -> Self {
        Self { hardware: hardware::is_steady(), origin: Instant::now() }
    }

    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        if self.hardware { hardware::read() } else { self.system_nanoseconds() }
    }

    #[cold]
    fn system_nanoseconds(&self) -> u64 {
        self.origin.elapsed().as_nanos() as u64
    }
}

#[cfg(all(target_arch = "x86_64", not(miri)))]
mod hardware {
    use std::arch::x86_64::{__cpuid, _rdtsc};

    const POWER_LEAF: u32 = 0x8000_0007;
    const INVARIANT_TSC: u32 = 1 << 8;
    const CLOCK_SOURCES: &str =
        "/sys/devices/system/clocksource/clocksource0/available_clocksource";

    #[allow(unused_unsafe, reason = "`__cpuid` is unsafe in the oldest supported Rust only")]
    pub(super) fn is_steady() -> bool {
        // SAFETY: every x86-64 processor has `cpuid`, and the leaf is read only if it is listed.
        let invariant = unsafe {
            __cpuid(0x8000_0000).eax >= POWER_LEAF && __cpuid(POWER_LEAF).edx & INVARIANT_TSC != 0
        };
        // Linux withdraws the counter when it sees the cores drift apart.
        let sources = std::fs::read_to_string(CLOCK_SOURCES);
        invariant && sources.map_or(true, |sources| sources.contains("tsc"))
    }

    #[inline(always)]
    pub(super) fn read() -> u64 {
        // SAFETY: every x86-64 processor has `rdtsc`, which touches no memory.
        unsafe { _rdtsc() }
    }
}

#[cfg(all(target_arch = "aarch64", not(miri)))]
mod hardware {
    /// The architecture requires one counter of fixed rate for all cores.
    pub(super) fn is_steady() -> bool {
        cfg!(any(target_os = "linux", target_os = "macos"))
    }

    #[inline(always)]
    pub(super) fn read() -> u64 {
        let ticks;
        // SAFETY: the systems named above let user code read this register, and no memory is touched.
        unsafe {
            std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack, preserves_flags))
        };
        ticks
    }
}

#[cfg(any(miri, not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod hardware {
    pub(super) fn is_steady() -> bool {
        false
    }

    pub(super) fn read() -> u64 {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fall_back_counts_nanoseconds() {
        let counter = TickCounter { hardware: false, origin: Instant::now() };
        std::thread::sleep(std::time::Duration::from_millis(2));
        let reading = u128::from(counter.now());
        assert!((2_000_000..=counter.origin.elapsed().as_nanos()).contains(&reading));
    }
}
