//! Files for other tools.

mod merge;
mod tables;

use std::path::Path;

fn is_same_file(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}
