//! Values that thousands of ranks repeat, stored once.

use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;

use super::{Basis, Job, Problem, Rank, Signature, Testimony, Timeline};

/// A group's global ranks in group order.
pub(crate) type Members = Arc<[Rank]>;

/// Ids depend on the order in which files were read, so they never order anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SignatureId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SiteId(pub(crate) u32);

impl SiteId {
    pub(crate) const NONE: Self = Self(u32::MAX);
}

/// Shared by parallel readers. Each call takes a lock, so readers keep a cache per file.
#[derive(Debug, Default)]
pub(crate) struct Tables {
    signatures: Mutex<HashMap<Signature, u32>>,
    sites: Mutex<HashMap<String, u32>>,
    members: Mutex<HashMap<Box<[u8]>, Members>>,
}

impl Tables {
    pub(crate) fn signature(&self, signature: Signature) -> SignatureId {
        SignatureId(number(&self.signatures, signature))
    }

    pub(crate) fn signatures_where(&self, test: impl Fn(&Signature) -> bool) -> Vec<SignatureId> {
        lock(&self.signatures)
            .iter()
            .filter(|(signature, _)| test(signature))
            .map(|(_, &id)| SignatureId(id))
            .collect()
    }

    pub(crate) fn site(&self, site: String) -> SiteId {
        SiteId(number(&self.sites, site))
    }

    /// The member list that `text` spells. `parse` runs only for a new text.
    pub(crate) fn members<E>(
        &self,
        text: &[u8],
        parse: impl FnOnce(&[u8]) -> Result<Vec<Rank>, E>,
    ) -> Result<Members, E> {
        if let Some(known) = lock(&self.members).get(text) {
            return Ok(Arc::clone(known));
        }
        let members = Members::from(parse(text)?);
        Ok(Arc::clone(lock(&self.members).entry(text.into()).or_insert(members)))
    }

    pub(crate) fn into_job(
        self,
        basis: Basis,
        mut timelines: Vec<Timeline>,
        problems: Vec<Problem>,
    ) -> Job {
        timelines.sort_by_key(|timeline| timeline.rank);
        let (signatures, sites) = (by_number(self.signatures), by_number(self.sites));
        Job { basis, timelines, signatures, sites, problems, testimony: Testimony::default() }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn number<T: Eq + Hash>(table: &Mutex<HashMap<T, u32>>, value: T) -> u32 {
    let mut table = lock(table);
    let next = table.len() as u32;
    *table.entry(value).or_insert(next)
}

fn by_number<T>(table: Mutex<HashMap<T, u32>>) -> Vec<T> {
    let table = table.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut entries: Vec<(T, u32)> = table.into_iter().collect();
    entries.sort_unstable_by_key(|&(_, number)| number);
    entries.into_iter().map(|(value, _)| value).collect()
}
