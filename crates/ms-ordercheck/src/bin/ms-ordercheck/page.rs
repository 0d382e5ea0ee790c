//! Saves the page of `--html`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use ms_ordercheck::Report;

pub(crate) fn save(path: &Path, report: &Report) -> Result<(), String> {
    write(path, &report.to_html())
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Writes beside `path` and renames, so that a failure leaves the old page whole.
fn write(path: &Path, page: &str) -> io::Result<()> {
    // Renaming would put a file in the place of a pipe or a device.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return fs::write(path, page);
    }
    // A link stays, and the file that it leads to is replaced.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    // tempfile's own files are private; a page gets the usual permissions.
    let mut file = tempfile::Builder::new()
        .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
    file.write_all(page.as_bytes())?;
    file.persist(&path)?;
    Ok(())
}
