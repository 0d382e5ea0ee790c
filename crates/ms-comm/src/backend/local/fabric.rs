//! The two simulated networks.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Weak};

use super::post::Office;
use crate::failover::{Beat, Pulse};
use crate::sync::lock;
use crate::{Nic, Rank};

#[derive(Default)]
pub(crate) struct Fabric {
    cut: Mutex<HashSet<(Rank, Nic)>>,
    offices: Mutex<HashMap<u64, Weak<Office>>>,
    beats: Mutex<HashMap<(Rank, Nic), Vec<Beat>>>,
}

impl Fabric {
    /// Forgets what an earlier job left behind. Cuts stay.
    pub(crate) fn begin_job(&self) {
        lock(&self.offices).clear();
        lock(&self.beats).clear();
    }

    pub(crate) fn set_cut(&self, rank: Rank, nic: Nic, is_cut: bool) {
        match is_cut {
            true => lock(&self.cut).insert((rank, nic)),
            false => lock(&self.cut).remove(&(rank, nic)),
        };
        let offices: Vec<_> = lock(&self.offices).values().filter_map(Weak::upgrade).collect();
        offices.iter().for_each(|office| office.wake());
    }

    pub(super) fn joins(&self, a: Rank, b: Rank, nic: Nic) -> bool {
        let cut = lock(&self.cut);
        a == b || !(cut.contains(&(a, nic)) || cut.contains(&(b, nic)))
    }

    pub(super) fn is_cut(&self, rank: Rank, nic: Nic) -> bool {
        lock(&self.cut).contains(&(rank, nic))
    }

    pub(super) fn office(&self, id: u64) -> Arc<Office> {
        let mut offices = lock(&self.offices);
        offices.get(&id).and_then(Weak::upgrade).unwrap_or_else(|| {
            let office = Arc::default();
            offices.retain(|_, office| office.strong_count() > 0);
            offices.insert(id, Arc::downgrade(&office));
            office
        })
    }
}

/// One rank's heartbeats on the simulated networks.
pub(crate) struct FabricPulse {
    pub(crate) fabric: Arc<Fabric>,
    pub(crate) rank: Rank,
}

impl Pulse for FabricPulse {
    fn send(&self, nic: Nic, to: Rank, beat: Beat) {
        /// Like a socket's buffer, for a rank that has stopped reading.
        const QUEUE_LENGTH: usize = 4096;
        if self.fabric.joins(self.rank, to, nic) {
            let mut beats = lock(&self.fabric.beats);
            let queue = beats.entry((to, nic)).or_default();
            queue.truncate(QUEUE_LENGTH);
            queue.push(beat);
        }
    }

    fn drain(&self, nic: Nic) -> Vec<Beat> {
        lock(&self.fabric.beats).remove(&(self.rank, nic)).unwrap_or_default()
    }
}
