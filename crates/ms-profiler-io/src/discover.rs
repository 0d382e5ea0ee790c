//! Finding profiles in whatever a user hands over.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::layout::{
    FRAMEWORK_FOLDER, InfoFile, OUTPUT_FOLDER, children, is_msprof_folder, name_of,
};
use crate::{Error, ErrorKind, RankFolder, communication, table, trace};

const MAX_DEPTH: usize = 32;
/// What archivers and msprof-analyze leave beside profiles, in lower case.
const FOREIGN_FOLDERS: [&str; 2] = ["__macosx", "cluster_analysis_output"];
const OUTPUT_FILES: [&str; 4] = [
    trace::FILE_NAME,
    table::Kernel::FILE_NAME,
    table::StepTimes::FILE_NAME,
    communication::FILE_NAME,
];

/// What [`find_profiles`] came upon.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// Rank folders: one for each rank and cycle.
    pub folders: Vec<RankFolder>,
    /// JSON files outside rank folders, which may be traces, and files that were named outright.
    pub files: Vec<PathBuf>,
    /// Paths that could not be searched.
    pub problems: Vec<Error>,
}

/// Searches files and folders, at any depth. A rank folder is known by its content, not its name,
/// and naming its `ASCEND_PROFILER_OUTPUT` or one of the main files there names the folder
/// alone, not what lies beside them. What is reached twice, as through a link, is listed once.
pub fn find_profiles(paths: &[impl AsRef<Path>]) -> Found {
    let mut search = Search::default();
    for path in paths.iter().map(AsRef::as_ref) {
        match path.canonicalize() {
            Err(cause) => search.found.problems.push(Error::io("open", path, &cause)),
            Ok(real) => match enclosing_rank_folder(&real) {
                Some(folder) => search.add_folder(folder),
                None if real.is_dir() => search.visit(path, 0),
                None => search.add_file(path),
            },
        }
    }
    search.found
}

fn enclosing_rank_folder(path: &Path) -> Option<&Path> {
    let folder = if is_output_file(path) { path.parent()? } else { path };
    if name_of(folder) == OUTPUT_FOLDER {
        folder.parent()
    } else {
        is_output_file(path).then_some(folder)
    }
}

fn is_output_file(path: &Path) -> bool {
    OUTPUT_FILES.contains(&name_of(path).trim_end_matches(".gz"))
}

fn marks_rank_folder(child: &Path) -> bool {
    [OUTPUT_FOLDER, FRAMEWORK_FOLDER].contains(&name_of(child))
        || InfoFile::named(child).is_some()
        || is_output_file(child)
        || is_msprof_folder(child)
}

#[derive(Default)]
struct Search {
    found: Found,
    /// What is in `found`.
    listed: HashSet<PathBuf>,
    searched: HashSet<PathBuf>,
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

impl Search {
    fn add_file(&mut self, path: &Path) {
        if self.listed.insert(real_path(path)) {
            self.found.files.push(path.to_owned());
        }
    }

    fn add_folder(&mut self, path: &Path) {
        if self.listed.insert(real_path(path)) {
            match RankFolder::open(path) {
                Ok(folder) => self.found.folders.push(folder),
                Err(problem) => self.found.problems.push(problem),
            }
        }
    }

    fn visit(&mut self, folder: &Path, depth: usize) {
        if let Err(problem) = self.try_visit(folder, depth) {
            self.found.problems.push(problem);
        }
    }

    fn try_visit(&mut self, folder: &Path, depth: usize) -> crate::Result<()> {
        if !self.searched.insert(real_path(folder)) {
            return Ok(());
        }
        if depth > MAX_DEPTH {
            let message = format!("folders nest more than {MAX_DEPTH} deep");
            return Err(Error::new(ErrorKind::TooLarge, message).at(folder));
        }
        let entries = children(folder)?;
        let is_rank_folder = entries.iter().any(|entry| marks_rank_folder(entry));
        if is_rank_folder {
            self.add_folder(folder);
        }
        // A stray table in a parent folder must not hide the rank folders below it.
        for entry in entries.iter().filter(|entry| !marks_rank_folder(entry)) {
            let name = name_of(entry).to_ascii_lowercase();
            if name.starts_with('.') || FOREIGN_FOLDERS.contains(&name.as_str()) {
                continue;
            }
            let is_json = name.trim_end_matches(".gz").ends_with(".json");
            if entry.is_dir() {
                self.visit(entry, depth + 1);
            } else if is_json && !is_rank_folder && entry.is_file() {
                self.add_file(entry);
            }
        }
        Ok(())
    }
}
