//! What a path says: neither format records the rank inside the file.

use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path};

use crate::Error;
use crate::model::{Basis, MAX_RANKS, Rank};

const DUMP_EXTENSIONS: [&str; 3] = [".json", ".pkl", ".pickle"];

/// The file's name in lower case, without `.gz`.
pub(super) fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.strip_suffix(".gz").unwrap_or(&name).to_owned()
}

pub(super) fn without_dump_extension(name: &str) -> &str {
    DUMP_EXTENSIONS.iter().find_map(|extension| name.strip_suffix(extension)).unwrap_or(name)
}

pub(super) fn rank_of_file(path: &Path, basis: Basis) -> Result<Rank, Error> {
    let in_name = || last_number(&plain_name(path));
    let in_folder = || enclosing_rank_folder(path);
    let number = match basis {
        Basis::Prediction => in_folder().or_else(in_name),
        Basis::Dump | Basis::Log => in_name().or_else(in_folder),
    };
    let number = number.ok_or_else(|| Error::UnknownRank { path: path.to_owned() })?;
    as_rank(number).ok_or_else(|| Error::RankTooLarge { path: path.to_owned(), limit: MAX_RANKS })
}

/// The rank of a `rank_N` folder or of a folder inside one.
pub(super) fn rank_of_folder(path: &Path) -> Option<Rank> {
    nearest_rank_folder(path).and_then(as_rank)
}

pub(super) fn is_rank_folder(path: &Path) -> bool {
    let is_named_so = |path: &Path| path.file_name().and_then(folder_number).is_some();
    path.is_dir()
        && (is_named_so(path) || fs::canonicalize(path).is_ok_and(|real| is_named_so(&real)))
}

fn as_rank(number: u64) -> Option<Rank> {
    u32::try_from(number).ok().filter(|&number| number < MAX_RANKS).map(Rank::new)
}

/// The path as given comes first, since `rank_3` may be a link to a folder of any name.
fn enclosing_rank_folder(file: &Path) -> Option<u64> {
    nearest_rank_folder(file.parent()?)
        .or_else(|| nearest_rank_folder(fs::canonicalize(file).ok()?.parent()?))
}

fn nearest_rank_folder(folder: &Path) -> Option<u64> {
    let enclosing = folder.components().rev().take_while(|part| *part != Component::ParentDir);
    enclosing.map(Component::as_os_str).find_map(folder_number)
}

fn folder_number(name: &OsStr) -> Option<u64> {
    let digits = name.to_str()?.strip_prefix("rank_")?;
    digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| last_number(digits))?
}

/// A number too long to hold comes back as the largest one, which is no rank.
fn last_number(name: &str) -> Option<u64> {
    let digits = name.rsplit(|c: char| !c.is_ascii_digit()).find(|run| !run.is_empty())?;
    Some(digits.parse().unwrap_or(u64::MAX))
}

/// What the files of all ranks have in common: their path with `#` for every number.
pub(super) fn pattern(path: &Path) -> String {
    without_numbers(&path.with_file_name(plain_name(path)).to_string_lossy())
}

/// The same for names with a host in the middle, such as `trace_alpha_3`.
pub(super) fn pattern_around_host(path: &Path) -> Option<String> {
    let name = plain_name(path);
    let ((first, _), (_, last)) = (name.split_once('_')?, name.rsplit_once('_')?);
    Some(pattern(&path.with_file_name(format!("{first}_*_{last}"))))
}

fn without_numbers(text: &str) -> String {
    let mut pattern: Vec<char> =
        text.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    pattern.dedup_by(|a, b| (*a, *b) == ('#', '#'));
    pattern.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_goes_by_its_folder_and_a_dump_by_its_name() {
        let rank = |path: &str, basis| rank_of_file(Path::new(path), basis).map(Rank::get);
        assert_eq!(rank("rank_1/rank_2/x/order_7.csv", Basis::Prediction).unwrap(), 2);
        assert_eq!(rank("rank_1/../order_7.csv.gz", Basis::Prediction).unwrap(), 7);
        assert_eq!(rank("rank_2/nccl_trace_rank_node12_7.json.gz", Basis::Dump).unwrap(), 7);
        assert_eq!(rank("rank_2/trace.pkl", Basis::Dump).unwrap(), 2);
        assert!(matches!(rank("rank_x/trace", Basis::Dump), Err(Error::UnknownRank { .. })));
        for path in ["trace_1048576", "trace_99999999999999999999999"] {
            assert!(matches!(rank(path, Basis::Dump), Err(Error::RankTooLarge { .. })));
        }
    }
}
