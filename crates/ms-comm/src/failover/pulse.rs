//! Heartbeats, and the UDP sockets that carry them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use serde::{Deserialize, Serialize};

use crate::job::Job;
use crate::store::Proposal;
use crate::{Error, ErrorKind, Nic, Rank, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Beat {
    pub(super) from: Rank,
    /// From 1.
    pub(super) number: u64,
    /// The sender's round, which is how a fail-over spreads.
    pub(super) round: u64,
    /// The first and last rank that the sender has given up on.
    pub(super) lost: Option<[Rank; 2]>,
}

/// A way to send beats that neither blocks nor promises delivery.
pub(crate) trait Pulse: Send {
    fn send(&self, nic: Nic, to: Rank, beat: Beat);
    fn drain(&self, nic: Nic) -> Vec<Beat>;
}

pub(super) struct Udp {
    sockets: [UdpSocket; 2],
    peers: BTreeMap<Rank, [SocketAddr; 2]>,
}

impl Udp {
    /// Opens a socket on each NIC and trades addresses with the neighbours.
    pub(super) fn open(job: &Job, nics: [IpAddr; 2], neighbours: &BTreeSet<Rank>) -> Result<Self> {
        let failure = |error: io::Error| Error::new(ErrorKind::Nic, error.to_string());
        let bind = |address| {
            let socket = UdpSocket::bind((address, 0))?;
            socket.set_nonblocking(true)?;
            Ok((socket.local_addr()?, socket))
        };
        let (primary, backup) = (bind(nics[0]).map_err(failure)?, bind(nics[1]).map_err(failure)?);
        let own = serde_json::to_vec(&[primary.0, backup.0]).map_err(|e| failure(e.into()))?;
        let wait = job.setup_wait();
        let scope = job.store.meet(Proposal::new("heartbeats", &job.world), wait)?.serial;
        neighbours.iter().try_for_each(|peer| job.store.post(scope, *peer, own.clone(), wait))?;
        let fetch = |peer: &Rank| {
            let addresses = serde_json::from_slice(&job.store.fetch(scope, *peer, wait)?);
            Ok((*peer, addresses.map_err(|error| failure(error.into()))?))
        };
        let peers = neighbours.iter().map(fetch).collect::<Result<_>>()?;
        job.store.forget(scope);
        Ok(Self { sockets: [primary.1, backup.1], peers })
    }
}

impl Pulse for Udp {
    fn send(&self, nic: Nic, to: Rank, beat: Beat) {
        if let (Some(addresses), Ok(bytes)) = (self.peers.get(&to), serde_json::to_vec(&beat)) {
            // A beat that cannot be sent is a beat that is missed, which is the point.
            let _ = self.sockets[nic.index()].send_to(&bytes, addresses[nic.index()]);
        }
    }

    fn drain(&self, nic: Nic) -> Vec<Beat> {
        /// More than a socket holds, yet a flood cannot keep this rank from beating.
        const MOST: usize = 10_000;
        let mut bytes = [0; 256];
        let receive = || {
            let (length, source) = self.sockets[nic.index()].recv_from(&mut bytes).ok()?;
            let is_genuine =
                |beat: &Beat| self.peers.get(&beat.from).is_some_and(|a| a[nic.index()] == source);
            Some(serde_json::from_slice(&bytes[..length]).ok().filter(is_genuine))
        };
        std::iter::from_fn(receive).take(MOST).flatten().collect()
    }
}
