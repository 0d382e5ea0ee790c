//! The engines that move the data, and the traits that add another.
//!
//! A [`Backend`] connects the members of a group into a [`Channel`], which runs their operations.
//! Arguments are checked before a channel sees them, and the crate does the ordering, recording and
//! agreeing. [`conformance`](crate::conformance) tests an implementation.

mod call;
mod device;
#[cfg(feature = "gloo")]
mod gloo;
pub(crate) mod local;
#[cfg(feature = "mpi")]
mod mpi;
mod setup;

use std::sync::Arc;
use std::time::Duration;

pub use self::call::{Call, Collective, Transfer};
pub use self::device::{Hccl, Nccl};
#[cfg(feature = "gloo")]
pub use self::gloo::Gloo;
#[cfg(feature = "mpi")]
pub use self::mpi::Mpi;
pub use self::setup::Setup;
pub use crate::buffer::{DeviceMemory, Input, Output};
use crate::{DataType, Error, ErrorKind, GroupRank, Launch, Nic, ReduceOp, Result};

/// One rank's instance of an engine.
pub trait Backend: Send + Sync {
    /// What the engine can do.
    fn capabilities(&self) -> Capabilities;

    /// Connects this rank to the other members of a group, which all make the same call.
    fn connect(&self, setup: &Setup<'_>) -> Result<Arc<dyn Channel>>;

    /// Allocates on the rank's device. Engines on host memory leave this out.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn DeviceMemory>> {
        Err(unsupported(format!("this back end has no device to allocate {bytes} bytes on")))
    }

    /// Hands rank 0's `text` to all ranks, if the engine can without being told where they are.
    /// It finds the store under a launcher that does not name rank 0's host.
    fn share_from_first_rank(&self, _text: &str) -> Option<String> {
        None
    }
}

/// The connections of one group, on one rank.
///
/// A call returns within its time limit, and once it has returned, with an error too, nothing
/// touches its buffers. After an error the channel is not used again.
pub trait Channel: Send + Sync {
    /// Runs a collective to its end. Only one runs at a time.
    fn collective(&self, call: &mut Call<'_>) -> Result<()>;

    /// Runs sends and receives together. Those between two ranks match in order within a `tag`.
    /// Only under fail-over are there tags but 0, and calls from several threads at once.
    fn exchange(&self, transfers: &mut [Transfer<'_>], tag: u8, timeout: Duration) -> Result<()>;

    /// Makes the calls that are under way on other threads, and all later ones, fail at once.
    fn abort(&self);

    /// The engine's own name for the communicator, if it has one.
    fn name(&self) -> Option<String> {
        None
    }

    /// For [`NicSwitch::Native`]: whether [`Channel::request_switch`] may be called with this.
    fn check_switch(&self, _moves: &[(GroupRank, Nic)]) -> Result<()> {
        Ok(())
    }

    /// For [`NicSwitch::Native`]: asks the engine to move these members. All members call it.
    fn request_switch(&self, _moves: &[(GroupRank, Nic)], _timeout: Duration) -> Result<()> {
        Err(unsupported("this back end has no call that switches NICs"))
    }
}

/// What an engine can do.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Capabilities {
    /// The name in dumps and reports. It is the same on all ranks.
    pub name: &'static str,
    /// Whether buffers are on a device and not on the host.
    pub uses_device: bool,
    /// How traffic moves to another NIC.
    pub nic_switch: NicSwitch,
    /// Whether it applies [`HcclConfig`](crate::HcclConfig).
    pub reads_hccl_config: bool,
    /// Whether it can reduce a type with an operator. Any type can be moved.
    pub reduces: fn(DataType, ReduceOp) -> bool,
}

impl Capabilities {
    /// An engine on host memory that reduces everything and cannot switch NICs.
    pub fn new(name: &'static str) -> Self {
        let nic_switch = NicSwitch::Unsupported;
        Self {
            name,
            uses_device: false,
            nic_switch,
            reads_hccl_config: false,
            reduces: |_, _| true,
        }
    }
}

/// How an engine moves traffic to another NIC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum NicSwitch {
    /// It does not.
    Unsupported,
    /// A new channel is connected on [`Setup::address`]. Fail-over needs this, and host memory.
    Reconnect,
    /// Through [`Channel::request_switch`], with no proof of the effect.
    Native,
}

/// `local`, `gloo`, `mpi`, `nccl` or `hccl`, in any case. The last two take the launcher's local
/// rank as their device.
pub fn by_name(name: &str, launch: &Launch) -> Result<Arc<dyn Backend>> {
    let device = launch.local_rank().unwrap_or(0);
    match name.trim().to_ascii_lowercase().as_str() {
        "local" if launch.world_size() == 1 => Ok(Arc::new(local::Local::default())),
        "local" => Err(unsupported(format!(
            "the local back end runs inside one process, but this job has {}; choose another",
            launch.world_size()
        ))),
        #[cfg(feature = "gloo")]
        "gloo" => Ok(Arc::new(Gloo::new())),
        #[cfg(feature = "mpi")]
        "mpi" => Ok(Arc::new(Mpi::new()?)),
        "nccl" => Ok(Arc::new(Nccl::load(device)?)),
        "hccl" => Ok(Arc::new(Hccl::load(device)?.with_rank_table(launch.rank_table()))),
        name if ["gloo", "mpi"].contains(&name) => Err(unsupported(format!(
            "this build has no {name} back end; build ms-comm with `--features {name}`"
        ))),
        _ => Err(Error::invalid(format!(
            "there is no back end {name:?}; expected local, gloo, mpi, nccl or hccl"
        ))),
    }
}

pub(crate) fn default_for(launch: &Launch) -> Result<Arc<dyn Backend>> {
    let only_mpi = cfg!(feature = "mpi") && !cfg!(feature = "gloo");
    let name = match launch.launcher() {
        _ if launch.world_size() == 1 => "local",
        crate::Launcher::OpenMpi | crate::Launcher::Mpich if only_mpi => "mpi",
        _ => "gloo",
    };
    by_name(name, launch).map_err(|error| error.noting("or choose nccl or hccl"))
}

pub(crate) fn unsupported(text: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unsupported, text)
}

pub(crate) fn timed_out(limit: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("not finished within {limit:.1?}"))
}

fn aborted() -> Error {
    Error::new(ErrorKind::Engine, "the group's connections were aborted")
}
