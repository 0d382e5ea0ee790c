//! A rank's two network interfaces, and finding their addresses.

use std::fmt;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorKind, Launch, Result};

/// One of a rank's two network interfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Nic {
    /// The one that a job starts on.
    Primary,
    /// The one that it can move to.
    Backup,
}

impl Nic {
    pub(crate) const BOTH: [Self; 2] = [Self::Primary, Self::Backup];

    /// The backup for the primary, and the reverse.
    pub fn other(self) -> Self {
        Self::BOTH[1 - self.index()]
    }

    pub(crate) fn index(self) -> usize {
        self as usize
    }
}

impl fmt::Display for Nic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["primary", "backup"][self.index()])
    }
}

/// The addresses of the chosen NICs, each checked to be this host's.
pub(crate) fn resolve(
    selectors: &[Option<String>; 2],
    launch: &Launch,
    store: Option<SocketAddr>,
) -> Result<[Option<IpAddr>; 2]> {
    let mut addresses = [None, None];
    for (nic, selector) in Nic::BOTH.into_iter().zip(selectors) {
        let Some(selector) = selector else { continue };
        let address = select(nic, selector.trim(), launch)
            .map_err(|text| Error::new(ErrorKind::Nic, text).blaming([launch.rank()]))
            .map_err(|error| error.during(format!("the {nic} NIC of rank {}", launch.rank())))?;
        addresses[nic.index()] = Some(address);
    }
    addresses[0] = addresses[0].or_else(|| address_towards(store?));
    match addresses {
        [Some(primary), Some(backup)] if primary == backup => {
            let text = format!("the primary and the backup NIC are both {primary}; choose two");
            Err(Error::new(ErrorKind::Nic, text).blaming([launch.rank()]))
        }
        _ => Ok(addresses),
    }
}

fn select(nic: Nic, selector: &str, launch: &Launch) -> Result<IpAddr, String> {
    let mut present = if_addrs::get_if_addrs().map_err(|e| format!("cannot list NICs: {e}"))?;
    present.retain(|interface| !(interface.ip().is_ipv6() && interface.is_link_local()));
    present.sort_by_key(|interface| interface.ip().is_ipv6());
    let address = if selector == "rank-table" {
        let table = launch.rank_table().ok_or("RANK_TABLE_FILE is not set")?;
        let address = table.device(launch.rank()).and_then(|device| device.address(nic));
        Some(address.ok_or("the rank table gives no address for it")?)
    } else {
        let named = || present.iter().find(|interface| interface.name == selector);
        selector.parse().ok().or_else(|| Some(named()?.ip()))
    };
    // Binding also accepts addresses that no interface lists, such as the rest of 127/8.
    let is_ours = |ip: &IpAddr| !ip.is_unspecified() && UdpSocket::bind((*ip, 0)).is_ok();
    address.filter(is_ours).ok_or_else(|| {
        let list: Vec<_> = present.iter().map(|i| format!("{} ({})", i.name, i.ip())).collect();
        let wanted = address.map_or(format!("{selector:?}"), |address| address.to_string());
        format!("this host has no interface {wanted} with an address; it has {}", list.join(", "))
    })
}

/// Asks the routing table; nothing is sent.
fn address_towards(peer: SocketAddr) -> Option<IpAddr> {
    let socket = UdpSocket::bind(if peer.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.connect(peer).ok()?;
    Some(socket.local_addr().ok()?.ip())
}
