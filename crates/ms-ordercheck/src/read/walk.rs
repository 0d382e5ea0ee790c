//! Lists the files under the given paths.

use std::collections::VecDeque;
use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use crate::Error;

const MAX_DEPTH: usize = 64;
const MAX_NAMES: usize = 1 << 23;

#[derive(Debug, Default)]
pub(super) struct Listing {
    pub(super) files: Vec<Listed>,
    /// Folders below the given paths that could not be listed.
    pub(super) closed_folders: Vec<(PathBuf, io::Error)>,
}

#[derive(Debug)]
pub(super) struct Listed {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
}

pub(super) fn walk(paths: &[PathBuf]) -> Result<Listing, Error> {
    let mut listing = Listing::default();
    let mut folders = VecDeque::new();
    for path in paths {
        let cannot_open = |source| Error::Open { path: path.clone(), source };
        let metadata = fs::metadata(path).map_err(cannot_open)?;
        if metadata.is_dir() {
            folders.push_back((path.clone(), 0));
        } else if metadata.is_file() {
            // Otherwise a closed file would pass for one in no known format.
            fs::File::open(path).map_err(cannot_open)?;
            listing.files.push(Listed { path: path.clone(), bytes: metadata.len() });
        } else {
            return Err(cannot_open(io::Error::other("it is neither a file nor a folder")));
        }
    }

    let mut visited = HashSet::default();
    while let Some((folder, depth)) = folders.pop_front() {
        if depth > MAX_DEPTH {
            return Err(Error::SearchTooDeep { path: folder, limit: MAX_DEPTH });
        }
        if listing.files.len() + folders.len() + visited.len() > MAX_NAMES {
            return Err(Error::SearchTooLarge { path: folder, limit: MAX_NAMES });
        }
        match unvisited_entries(&folder, &mut visited) {
            Ok(entries) => {
                for path in entries {
                    match fs::metadata(&path) {
                        Ok(metadata) if metadata.is_dir() => folders.push_back((path, depth + 1)),
                        Ok(metadata) if metadata.is_file() => {
                            listing.files.push(Listed { path, bytes: metadata.len() })
                        }
                        // Opening a pipe or a device could block for ever.
                        Ok(_) => {}
                        // A broken link may be named like a rank's file; reading it will say what is wrong.
                        Err(_) => listing.files.push(Listed { path, bytes: 0 }),
                    }
                }
            }
            Err(source) if depth == 0 => return Err(Error::Open { path: folder, source }),
            Err(error) => listing.closed_folders.push((folder, error)),
        }
    }
    Ok(listing)
}

/// The folder's visible entries in a fixed order, or none if a link has led here before.
fn unvisited_entries(folder: &Path, visited: &mut HashSet<PathBuf>) -> io::Result<Vec<PathBuf>> {
    if !visited.insert(fs::canonicalize(folder)?) {
        return Ok(Vec::new());
    }
    let mut entries: Vec<DirEntry> = fs::read_dir(folder)?.collect::<Result<_, _>>()?;
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(DirEntry::file_name);
    Ok(entries.iter().map(DirEntry::path).collect())
}
