//! The way in for files: read, then decide.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Report, decide, read};

/// Which ranks have to be accounted for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// [`Scope::Partial`] for a list of `rank_N` folders, otherwise [`Scope::AllRanks`].
    #[default]
    Auto,
    /// Every rank that a group names.
    AllRanks,
    /// Only the given ranks. They can be healthy, and the report lists the others.
    Partial,
}

/// Settings for [`check`] and [`Schedule::check`](crate::Schedule::check).
///
/// ```
/// use ms_ordercheck::{Options, Scope};
///
/// let options = Options::new()
///     .scope(Scope::Partial)
///     .on_progress(|done, total| eprintln!("{done} of {total} bytes"));
/// ```
#[derive(Clone, Default)]
pub struct Options {
    pub(crate) scope: Scope,
    progress: Option<Arc<dyn Fn(u64, u64) + Send + Sync>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets which ranks have to be accounted for.
    #[must_use]
    pub fn scope(mut self, scope: Scope) -> Self {
        self.scope = scope;
        self
    }

    /// Calls `progress` from the reading threads with the bytes read and the bytes in all.
    /// Logs beside dumps are read afterwards, and the count starts again for them.
    #[must_use]
    pub fn on_progress(mut self, progress: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        self.progress = Some(Arc::new(progress));
        self
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("scope", &self.scope).finish_non_exhaustive()
    }
}

/// Judges the job whose files are at `paths`: parent folders, `rank_N` folders or files. The path
/// `-` stands for a log on standard input.
///
/// ```
/// use ms_ordercheck::{Options, Rank, Verdict};
///
/// let dumps = "tests/fixtures/recorded/swapped_groups/pickle";
/// let report = ms_ordercheck::check([dumps], &Options::new())?;
/// assert_eq!(report.verdict(), Verdict::Hang);
/// assert_eq!(report.culprits(), [Rank::new(3)]);
/// println!("{report}");
/// # Ok::<(), ms_ordercheck::Error>(())
/// ```
///
/// # Errors
///
/// When a path cannot be opened, nothing is recognised, or a rank is given twice. A damaged file
/// among good ones is a finding instead.
pub fn check(
    paths: impl IntoIterator<Item = impl AsRef<Path>>,
    options: &Options,
) -> Result<Report, Error> {
    let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().to_owned()).collect();
    let input = read::load(&paths, options.progress.as_deref().unwrap_or(&|_, _| {}))?;
    let partial = match options.scope {
        Scope::Auto => input.picked_ranks,
        scope => scope == Scope::Partial,
    };
    Ok(decide::judge(&input.job, partial))
}
