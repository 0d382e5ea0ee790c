//! Decides which file belongs to which rank.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::HashSet;
use rayon::prelude::*;

use super::fault::Fault;
use super::naming::{is_rank_folder, pattern, pattern_around_host, rank_of_file, rank_of_folder};
use super::recognise::{Kind, has_default_dump_name, recognise};
use super::walk::{Listed, walk};
use crate::Error;
use crate::model::{Basis, Problem, Rank};

#[derive(Debug)]
pub(super) struct Found {
    pub(super) basis: Basis,
    /// Sorted by rank, one per rank.
    pub(super) files: Vec<RankFile>,
    /// Files in none of the structured formats, text logs among them.
    pub(super) unrecognised: Vec<PathBuf>,
    pub(super) problems: Vec<Problem>,
    pub(super) picked_ranks: bool,
}

#[derive(Debug)]
pub(super) struct RankFile {
    pub(super) rank: Rank,
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
}

pub(super) fn discover(paths: &[PathBuf]) -> Result<Found, Error> {
    let mut listing = walk(paths)?;
    let listed: Vec<(Listed, Kind)> = (listing.files.into_par_iter())
        .map(|file| {
            let kind = recognise(&file.path);
            (file, kind)
        })
        .filter(|(_, kind)| *kind != Kind::Companion)
        .collect();
    let basis = basis_of(&listed)?.unwrap_or(Basis::Log);
    if listed.is_empty() && !listing.closed_folders.is_empty() {
        let (path, source) = listing.closed_folders.swap_remove(0);
        return Err(Error::Open { path, source });
    }

    let (known, others): (Vec<_>, Vec<_>) =
        listed.into_iter().partition(|(_, kind)| matches!(kind, Kind::Known(_)));
    let mut files = one_file_per_rank(known.into_iter().map(|(file, _)| file), basis)?;
    let unrecognised = adopt_damaged_siblings(&mut files, others, basis);
    let problems = listing.closed_folders.into_iter().filter_map(closed_rank_folder);
    let problems = problems
        .filter(|problem| problem.rank.is_some_and(|rank| !files.contains_key(&rank)))
        .collect();
    let picked_ranks = !paths.is_empty() && paths.iter().all(|path| is_rank_folder(path));
    Ok(Found { basis, files: files.into_values().collect(), unrecognised, problems, picked_ranks })
}

fn basis_of(listed: &[(Listed, Kind)]) -> Result<Option<Basis>, Error> {
    let first = |basis| {
        listed
            .iter()
            .find(|(_, kind)| *kind == Kind::Known(basis))
            .map(|(file, _)| file.path.clone())
    };
    match (first(Basis::Prediction), first(Basis::Dump)) {
        (Some(prediction), Some(dump)) => Err(Error::MixedFormats { prediction, dump }),
        (Some(_), None) => Ok(Some(Basis::Prediction)),
        (None, Some(_)) => Ok(Some(Basis::Dump)),
        (None, None) => Ok(listed
            .iter()
            .any(|(file, _)| has_default_dump_name(&file.path))
            .then_some(Basis::Dump)),
    }
}

fn one_file_per_rank(
    known: impl Iterator<Item = Listed>,
    basis: Basis,
) -> Result<BTreeMap<Rank, RankFile>, Error> {
    let mut files = BTreeMap::new();
    for Listed { path, bytes } in known {
        let rank = rank_of_file(&path, basis)?;
        match files.entry(rank) {
            Entry::Vacant(place) => {
                place.insert(RankFile { rank, path, bytes });
            }
            Entry::Occupied(first) if is_same_file(&first.get().path, &path) => {}
            Entry::Occupied(first) => {
                return Err(Error::DuplicateRank {
                    rank,
                    first: first.remove().path,
                    second: path,
                });
            }
        }
    }
    Ok(files)
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    a == b || matches!((fs::canonicalize(a), fs::canonicalize(b)), (Ok(a), Ok(b)) if a == b)
}

/// A file too damaged to show its format still belongs to the job if it is named like the rest and its
/// rank has no other file. Returns the files that remain.
fn adopt_damaged_siblings(
    files: &mut BTreeMap<Rank, RankFile>,
    others: Vec<(Listed, Kind)>,
    basis: Basis,
) -> Vec<PathBuf> {
    if others.is_empty() {
        return Vec::new();
    }
    let patterns: HashSet<String> = files.values().map(|file| pattern(&file.path)).collect();
    let host_patterns: HashSet<String> =
        files.values().filter_map(|file| pattern_around_host(&file.path)).collect();
    let mut unrecognised = Vec::new();
    for (Listed { path, bytes }, kind) in others {
        let is_sibling = patterns.contains(&pattern(&path))
            || (basis == Basis::Dump && has_default_dump_name(&path))
            || (kind == Kind::Stub
                && pattern_around_host(&path).is_some_and(|name| host_patterns.contains(&name)));
        match is_sibling.then(|| rank_of_file(&path, basis)) {
            Some(Ok(rank)) if !files.contains_key(&rank) => {
                files.insert(rank, RankFile { rank, path, bytes });
            }
            _ => unrecognised.push(path),
        }
    }
    unrecognised
}

/// MindSpore makes its folders private, so another user's job is often closed.
fn closed_rank_folder((path, error): (PathBuf, io::Error)) -> Option<Problem> {
    tracing::warn!(?path, %error, "cannot list a folder");
    let rank = rank_of_folder(&path)?;
    Some(Fault::unreadable(format!("cannot open it: {error}")).in_file(path, Some(rank)))
}
