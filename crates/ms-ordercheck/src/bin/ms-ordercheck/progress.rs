//! The progress bar, which indicatif draws only on a terminal.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

/// A quick check should not flash a bar.
const DELAY: Duration = Duration::from_millis(200);

/// Takes the bytes read and the bytes in all.
type Advance = Box<dyn Fn(u64, u64) + Send + Sync>;

pub(crate) fn with_bar<T>(work: impl FnOnce(Advance) -> T) -> T {
    let style =
        ProgressStyle::with_template("reading {wide_bar} {bytes}/{total_bytes}, {eta} left")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::no_length().with_style(style);
    let shown = bar.clone();
    let result = work(Box::new(move |done, total| {
        if shown.elapsed() > DELAY {
            shown.set_length(total);
            shown.set_position(done);
        }
    }));
    bar.finish_and_clear();
    result
}
