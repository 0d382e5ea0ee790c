//! Safe calls into `shim.cc`.
//!
//! gloo reaches a caller's memory only through buffer objects that live on the stack of one call.
//! Their destructors wait for gloo's thread to let go, so a call that has returned, aborted or not,
//! no longer touches its slices.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::net::IpAddr;
use std::time::Duration;
use std::{ptr, slice};

use crate::backend::transfer::{Transfer, check_lengths, lengths};
use crate::base::{DataType, Error, ErrorKind, GroupRank, Output, ReduceOp, Result, timed_out};

#[repr(C)]
struct Failure([u8; 512]);

#[repr(C)]
struct Reducer {
    fold: unsafe extern "C" fn(*const c_void, *mut u8, *const u8, usize),
    reduction: *const c_void,
    element_size: usize,
}

impl Reducer {
    fn new(reduction: &Reduction) -> Self {
        let element_size = reduction.data_type.size();
        Self { fold, reduction: ptr::from_ref(reduction).cast(), element_size }
    }
}

#[repr(C)]
struct RawTransfer {
    data: *const u8,
    bytes: usize,
    peer: c_int,
    tag: u32,
    is_send: bool,
}

type Handle = *mut c_void;

/// What to combine, and how. The shim only passes its address back to [`fold`].
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub(super) data_type: DataType,
    pub(super) op: ReduceOp,
}

#[rustfmt::skip]
unsafe extern "C" {
    fn ms_gloo_device(address: *const c_char, device: &mut Handle, f: &mut Failure) -> bool;
    fn ms_gloo_device_free(device: Handle);
    fn ms_gloo_listen(device: Handle, rank: c_int, size: c_int, ms: i64, h: &mut Handle, f: &mut Failure) -> bool;
    fn ms_gloo_free(h: Handle);
    fn ms_gloo_address(h: Handle, peer: c_int, bytes: *mut u8, size: &mut usize, f: &mut Failure) -> bool;
    fn ms_gloo_connect(h: Handle, peer: c_int, bytes: *const u8, size: usize, f: &mut Failure) -> bool;
    fn ms_gloo_abort(h: Handle, f: &mut Failure) -> bool;
    fn ms_gloo_all_reduce(h: Handle, input: *const u8, data: *mut u8, bytes: usize, r: Reducer, ms: i64, f: &mut Failure) -> bool;
    fn ms_gloo_reduce(h: Handle, data: *mut u8, bytes: usize, r: Reducer, root: c_int, ms: i64, f: &mut Failure) -> bool;
    fn ms_gloo_broadcast(h: Handle, data: *mut u8, bytes: usize, root: c_int, ms: i64, f: &mut Failure) -> bool;
    fn ms_gloo_all_gather(h: Handle, input: *const u8, bytes: usize, output: *mut u8, ms: i64, f: &mut Failure) -> bool;
    fn ms_gloo_all_to_all(h: Handle, input: *const u8, sent: *const i64, output: *mut u8, received: *const i64, ms: i64, f: &mut Failure) -> bool;
    fn ms_gloo_barrier(h: Handle, ms: i64, f: &mut Failure) -> bool;
    fn ms_gloo_exchange(h: Handle, transfers: *const RawTransfer, count: usize, lane: u8, ms: i64, f: &mut Failure) -> bool;
}

/// gloo's thread for one address.
pub(super) struct Device(Handle);

/// The connections of one group.
pub(super) struct Context {
    handle: Handle,
    size: usize,
}

// SAFETY: the handle is a `shared_ptr` that is only copied from, and gloo locks what lies behind.
unsafe impl Send for Device {}
// SAFETY: as above.
unsafe impl Sync for Device {}
// SAFETY: as above; each pair has its own lock.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Device {
    pub(super) fn new(address: IpAddr) -> Result<Self> {
        let address = CString::new(address.to_string()).unwrap_or_default();
        let mut handle = ptr::null_mut();
        // SAFETY: the address is terminated and outlives the call.
        call(Duration::ZERO, |_, f| unsafe { ms_gloo_device(address.as_ptr(), &mut handle, f) })?;
        Ok(Self(handle))
    }

    pub(super) fn listen(&self, rank: GroupRank, size: usize, limit: Duration) -> Result<Context> {
        let (mut handle, rank) = (ptr::null_mut(), rank.get() as c_int);
        // SAFETY: the device is alive, and the context takes its own share of it.
        call(limit, |ms, f| unsafe {
            ms_gloo_listen(self.0, rank, size as c_int, ms, &mut handle, f)
        })?;
        Ok(Context { handle, size })
    }
}

impl Context {
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn address_for(&self, peer: GroupRank) -> Result<Vec<u8>> {
        let (peer, mut bytes, mut size) = (self.index(peer)?, vec![0; 256], 256);
        // SAFETY: `size` is the buffer's length, and the callers never name their own rank.
        call(Duration::ZERO, |_, f| unsafe {
            ms_gloo_address(self.handle, peer, bytes.as_mut_ptr(), &mut size, f)
        })?;
        bytes.truncate(size);
        Ok(bytes)
    }

    pub(super) fn connect(&self, peer: GroupRank, address: &[u8], limit: Duration) -> Result<()> {
        let peer = self.index(peer)?;
        // SAFETY: the length is the slice's, and the callers never name their own rank.
        call(limit, |_, f| unsafe {
            ms_gloo_connect(self.handle, peer, address.as_ptr(), address.len(), f)
        })
    }

    pub(super) fn abort(&self) {
        // SAFETY: the context is alive, and the shim takes each pair's lock.
        let _ = call(Duration::ZERO, |_, f| unsafe { ms_gloo_abort(self.handle, f) });
    }

    /// To all members, or to a root, in which case the others' buffers are left with partial sums.
    pub(super) fn reduce(
        &self,
        data: &mut [u8],
        reduction: Reduction,
        root: Option<GroupRank>,
        limit: Duration,
    ) -> Result<()> {
        let root = root.map(|root| self.index(root)).transpose()?;
        let reducer = Reducer::new(&reduction);
        let (bytes, data) = (data.len(), data.as_mut_ptr());
        // SAFETY: the length is the slice's, and `reduction` outlives the call.
        call(limit, |ms, f| unsafe {
            match root {
                Some(root) => ms_gloo_reduce(self.handle, data, bytes, reducer, root, ms, f),
                None => ms_gloo_all_reduce(self.handle, ptr::null(), data, bytes, reducer, ms, f),
            }
        })
    }

    pub(super) fn all_reduce_into(
        &self,
        input: &[u8],
        output: &mut [u8],
        reduction: Reduction,
        limit: Duration,
    ) -> Result<()> {
        fits(input.len() == output.len())?;
        let (reducer, bytes, output) =
            (Reducer::new(&reduction), output.len(), output.as_mut_ptr());
        // SAFETY: both slices have that length, gloo only reads the input, and `reduction` outlives the call.
        call(limit, |ms, f| unsafe {
            ms_gloo_all_reduce(self.handle, input.as_ptr(), output, bytes, reducer, ms, f)
        })
    }

    pub(super) fn broadcast(
        &self,
        data: &mut [u8],
        root: GroupRank,
        limit: Duration,
    ) -> Result<()> {
        let root = self.index(root)?;
        // SAFETY: the length is the slice's.
        call(limit, |ms, f| unsafe {
            ms_gloo_broadcast(self.handle, data.as_mut_ptr(), data.len(), root, ms, f)
        })
    }

    /// With no input it works in place.
    pub(super) fn all_gather(
        &self,
        input: Option<&[u8]>,
        output: &mut [u8],
        limit: Duration,
    ) -> Result<()> {
        let share = input.map_or(output.len() / self.size, <[u8]>::len);
        fits(output.len() == share * self.size)?;
        let input = input.map_or(ptr::null(), <[u8]>::as_ptr);
        // SAFETY: the output's length was just checked, and gloo only reads the input.
        call(limit, |ms, f| unsafe {
            ms_gloo_all_gather(self.handle, input, share, output.as_mut_ptr(), ms, f)
        })
    }

    /// Each buffer comes with the lengths of its parts in bytes.
    pub(super) fn all_to_all(
        &self,
        (input, sent): (&[u8], &[i64]),
        (output, received): (&mut [u8], &[i64]),
        limit: Duration,
    ) -> Result<()> {
        for (parts, length) in [(sent, input.len()), (received, output.len())] {
            fits(parts.len() == self.size && parts.iter().sum::<i64>() == length as i64)?;
        }
        let (input, output) = (input.as_ptr(), output.as_mut_ptr());
        // SAFETY: the parts were just checked against the buffers, and gloo only reads the input.
        call(limit, |ms, f| unsafe {
            ms_gloo_all_to_all(self.handle, input, sent.as_ptr(), output, received.as_ptr(), ms, f)
        })
    }

    pub(super) fn barrier(&self, limit: Duration) -> Result<()> {
        // SAFETY: the context is alive.
        call(limit, |ms, f| unsafe { ms_gloo_barrier(self.handle, ms, f) })
    }

    pub(super) fn exchange(
        &self,
        transfers: &mut [Transfer<'_>],
        lane: u8,
        limit: Duration,
    ) -> Result<()> {
        // gloo takes a message that is too short for a whole one, so each follows its length.
        let (mut sent, mut raw) = (lengths(transfers), Vec::new());
        for (transfer, length) in transfers.iter_mut().zip(&mut sent) {
            let (peer, tag, is_send) =
                (self.index(transfer.peer)?, transfer.tag, transfer.is_send());
            let data = match transfer.destination() {
                Some(Output::Host(bytes)) => bytes.as_mut_ptr().cast_const(),
                _ => transfer.buffer().host()?.as_ptr(),
            };
            let bytes = *length as usize;
            let messages =
                [(ptr::from_mut(length).cast_const().cast(), size_of::<u64>()), (data, bytes)];
            raw.extend(messages.map(|(data, bytes)| RawTransfer {
                data,
                bytes,
                peer,
                tag,
                is_send,
            }));
        }
        // SAFETY: `transfers` borrows every buffer throughout, those that are written exclusively.
        let outcome = call(limit, |ms, f| unsafe {
            ms_gloo_exchange(self.handle, raw.as_ptr(), raw.len(), lane, ms, f)
        });
        check_lengths(transfers, &sent).and(outcome)
    }

    fn index(&self, rank: GroupRank) -> Result<c_int> {
        fits(rank.index() < self.size).map(|()| rank.get() as c_int)
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: the handle came from `ms_gloo_device`, and is freed only here.
        unsafe { ms_gloo_device_free(self.0) }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the handle came from `ms_gloo_listen`, and is freed only here.
        unsafe { ms_gloo_free(self.handle) }
    }
}

unsafe extern "C" fn fold(
    reduction: *const c_void,
    total: *mut u8,
    other: *const u8,
    bytes: usize,
) {
    if bytes > 0 {
        // SAFETY: the shim passes two separate blocks of that length.
        let (total, other) = unsafe {
            (slice::from_raw_parts_mut(total, bytes), slice::from_raw_parts(other, bytes))
        };
        // SAFETY: the address is that of a `Reducer`'s reduction, which outlives gloo's call.
        let Reduction { data_type, op } = unsafe { *reduction.cast() };
        data_type.reduce(op, total, other);
    }
}

fn fits(does: bool) -> Result<()> {
    does.then_some(())
        .ok_or_else(|| Error::invalid("the call was made for a group of another size"))
}

fn call(limit: Duration, function: impl FnOnce(i64, &mut Failure) -> bool) -> Result<()> {
    let mut failure = Failure([0; 512]);
    // To gloo, zero means no limit.
    if function(limit.as_millis().clamp(1, u32::MAX.into()) as i64, &mut failure) {
        return Ok(());
    }
    let text = CStr::from_bytes_until_nul(&failure.0).unwrap_or_default().to_string_lossy();
    // Drops the place in gloo's source with which its messages begin.
    let text =
        text.strip_prefix('[').and_then(|rest| rest.split_once("] ")).map_or(&*text, |t| t.1);
    Err(match text.contains("Timed out") || text.contains("Connect timeout") {
        true => timed_out(limit),
        false => Error::new(ErrorKind::Engine, format!("gloo: {text}")),
    })
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    /// Newer gloos keep a pointer to a pair that has given up waiting. Which end listens is their
    /// choice, so each rank is the late one in turn.
    #[test]
    fn a_peer_that_comes_after_the_time_out_harms_nobody() {
        let (limit, ranks) = (Duration::from_millis(200), [0, 1].map(GroupRank::new));
        let devices = ranks.map(|_| Device::new(Ipv4Addr::LOCALHOST.into()).unwrap());
        let open = |limit| {
            let contexts = ranks.map(|rank| devices[rank.index()].listen(rank, 2, limit).unwrap());
            let addresses = [0, 1].map(|own| contexts[own].address_for(ranks[1 - own]).unwrap());
            (contexts, addresses)
        };
        let first_gives_up = |order: [usize; 2]| {
            let (contexts, addresses) = open(limit);
            let mut contexts = contexts.map(Some);
            let [first, _] = order.map(|own| {
                let context = contexts[own].take().unwrap();
                let outcome = context.connect(ranks[1 - own], &addresses[1 - own], limit);
                std::thread::sleep(limit / 4);
                outcome
            });
            first.is_err_and(|e| e.kind() == ErrorKind::Timeout)
        };
        // Older gloos choose by the ports of each new pair, so in one round of four nobody waits.
        let someone_gives_up = |_| [[0, 1], [1, 0]].map(first_gives_up).contains(&true);
        assert!((0..20).any(someone_gives_up), "nobody was late");

        let limit = limit * 100;
        let (contexts, addresses) = open(limit);
        let meet = |own: usize| {
            contexts[own].connect(ranks[1 - own], &addresses[1 - own], limit).unwrap();
            contexts[own].barrier(limit).unwrap();
        };
        std::thread::scope(|scope| {
            scope.spawn(|| meet(1));
            meet(0);
        });
    }
}
