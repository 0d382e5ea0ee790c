//! HCCL rank tables: read, then checked against the rules that HCCL applies at start-up.

mod layouts;
mod rules;
mod text;

use std::fs::File;
use std::io::Read;
use std::net::IpAddr;
use std::path::Path;

use serde::Serialize;

use crate::{Error, ErrorKind, Nic, Rank, Result};

const MAX_BYTES: u64 = 256 << 20;
const MAX_PROBLEMS_SHOWN: usize = 20;

/// A valid rank table of the legacy form, or of version 1.0, 1.2 or 2.0.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RankTable {
    version: String,
    devices: Vec<TableDevice>,
}

/// One rank's row in a [`RankTable`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct TableDevice {
    /// The rank that runs on the device.
    pub rank: Rank,
    /// The server's `server_id`; in version 2.0, the innermost network instance.
    pub server: String,
    /// The server's own address, if the table gives one.
    pub host_ip: Option<IpAddr>,
    /// The device's number on its server.
    pub device_id: u32,
    /// The address of the device's own NIC.
    pub device_ip: Option<IpAddr>,
    /// The address of the NIC that it may borrow.
    pub backup_device_ip: Option<IpAddr>,
    #[serde(skip)]
    ports: Ports,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Ports {
    device: Option<u32>,
    backup: Option<u32>,
    host: Option<u32>,
}

impl TableDevice {
    pub(crate) fn address(&self, nic: Nic) -> Option<IpAddr> {
        [self.device_ip, self.backup_device_ip][nic.index()]
    }
}

impl RankTable {
    /// Reads and checks a file. The error lists its problems, one a line.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let read = File::open(path).and_then(|f| f.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.map_err(|error| Error::new(ErrorKind::Io, format!("cannot read it: {error}")))
            .and_then(|_| Self::parse(&bytes))
            .map_err(|error| error.during(path.display()))
    }

    /// Reads and checks a table's text, in UTF-8 or UTF-16.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let failure = |text| Error::new(ErrorKind::RankTable, text);
        if bytes.len() as u64 > MAX_BYTES {
            return Err(failure(format!("a rank table is at most {} MiB", MAX_BYTES >> 20)));
        }
        let root = text::parse(bytes).map_err(failure)?;
        let mut problems = Vec::new();
        let (version, mut devices) = layouts::read(&root, &mut problems);
        devices.sort_by_key(|device| device.rank);
        // Rows that could not be read would show up again as gaps.
        if problems.is_empty() {
            problems = rules::check(&version, &devices);
        }
        match problems.len() {
            0 => Ok(Self { version, devices }),
            1 => Err(failure(problems.concat())),
            count => {
                problems.truncate(MAX_PROBLEMS_SHOWN);
                Err(failure(format!("{count} problems:\n  {}", problems.join("\n  "))))
            }
        }
    }

    /// `legacy`, `1.0`, `1.2` or `2.0`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// Every rank's row, in rank order.
    pub fn devices(&self) -> &[TableDevice] {
        &self.devices
    }

    pub(crate) fn device(&self, rank: Rank) -> Option<&TableDevice> {
        self.devices.get(rank.index())
    }
}
