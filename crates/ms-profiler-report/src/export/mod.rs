//! Files for other tools.

mod merge;
mod tables;

use std::path::Path;

use crate::{Error, Report};

impl Report {
    /// Writes [`to_html`](Self::to_html)'s page, unless that would replace a file of the profiles.
    #[cfg(feature = "html")]
    pub fn write_html(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.protect_inputs(path.as_ref())?;
        Ok(ms_profiler_io::write_file(path, |out| out.write_all(self.to_html().as_bytes()))?)
    }

    fn protect_inputs(&self, output: &Path) -> Result<(), Error> {
        if self.inputs.iter().any(|input| is_same_file(output, input)) {
            return Err(Error::WouldOverwrite(output.to_owned()));
        }
        Ok(())
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
