//! The accelerators' engines, which are loaded at run time.
#![allow(unsafe_code)]

mod acl;
mod cuda;
mod hccl;
mod library;
mod memory;
mod nccl;

pub use self::hccl::Hccl;
pub use self::nccl::Nccl;
use super::Setup;
use crate::{Error, ErrorKind, GroupRank, ReduceOp, Result};

/// A pointer to one of a vendor's opaque objects, or to device memory. It is never dereferenced.
type Handle = usize;

/// NCCL and HCCL agree on these.
fn op_code(op: ReduceOp) -> std::ffi::c_int {
    match op {
        ReduceOp::Sum => 0,
        ReduceOp::Product => 1,
        ReduceOp::Max => 2,
        ReduceOp::Min => 3,
    }
}

/// Hands the token that the first member makes to all the others.
fn share_token<const N: usize>(
    setup: &Setup<'_>,
    make: impl FnOnce(&mut [u8; N]) -> Result<()>,
) -> Result<[u8; N]> {
    let (first, mut token) = (GroupRank::new(0), [0; N]);
    if setup.rank() == first {
        make(&mut token)?;
        setup.peers().try_for_each(|peer| setup.send(peer, &token))?;
        return Ok(token);
    }
    let wrong = |_| Error::new(ErrorKind::Engine, "the first member's token has the wrong size");
    setup.receive(first)?.try_into().map_err(wrong)
}
