//! Settings for reading and writing.

use std::fmt;
use std::sync::Arc;

type Callback = dyn Fn(u64, u64) + Send + Sync;

/// Settings for writing, converting and verifying.
#[derive(Clone)]
pub struct Options {
    pub(super) checksum: bool,
    pub(super) slice_bytes: u64,
    progress: Option<Arc<Callback>>,
}

impl Options {
    /// A checksum, MindSpore's slices of 512 MiB, and no reports of progress.
    pub fn new() -> Self {
        Self { checksum: true, slice_bytes: 512 << 20, progress: None }
    }

    /// Whether to write MindSpore's CRC-32.
    #[must_use]
    pub fn checksum(self, checksum: bool) -> Self {
        Self { checksum, ..self }
    }

    /// The most data in one record of a `.ckpt`; kept between 8 bytes and 1 GiB.
    #[must_use]
    pub fn slice_bytes(self, bytes: u64) -> Self {
        Self { slice_bytes: bytes.clamp(8, 1 << 30), ..self }
    }

    /// Calls `report` now and then with the bytes done and the bytes in all.
    #[must_use]
    pub fn on_progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(report)), ..self }
    }

    pub(super) fn progress(&self, total: u64) -> Progress<'_> {
        Progress { report: self.progress.as_deref(), done: 0, total }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Options").field("checksum", &self.checksum))
            .field("slice_bytes", &self.slice_bytes)
            .finish_non_exhaustive()
    }
}

pub(super) struct Progress<'a> {
    report: Option<&'a Callback>,
    done: u64,
    total: u64,
}

impl Progress<'_> {
    pub(super) fn advance(&mut self, bytes: usize) {
        self.done += bytes as u64;
        if let Some(report) = self.report {
            report(self.done, self.total);
        }
    }
}
