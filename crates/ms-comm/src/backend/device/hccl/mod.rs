//! HCCL on Ascend.

mod config;
mod switch;

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use self::config::CommConfig;
use self::switch::Conditions;
use super::acl::{ADVICE, Acl};
use super::library::functions;
use super::memory::{Allocation, Stream};
use super::{Handle, op_code, share_token};
use crate::backend::call::offsets;
use crate::backend::{
    Backend, Call, Capabilities, Channel, Collective, DeviceMemory, NicSwitch, Setup, Transfer,
    aborted, timed_out,
};
use crate::sync::{lock, spawn};
use crate::{DataType, Error, ErrorKind, GroupRank, Nic, Rank, RankTable, ReduceOp, Result};

type RootInfo = [u8; 4108];

#[repr(C)]
struct Item {
    is_receive: c_int,
    address: Handle,
    count: u64,
    kind: c_int,
    peer: u32,
}

functions!(Api {
    fn HcclGetErrorString(status: c_int) -> *const c_char;
    fn HcclGetCommConfigCapability() -> u32;
    fn HcclGetRootInfo(info: &mut RootInfo) -> c_int;
    fn HcclCommInitRootInfoConfig(size: u32, info: &RootInfo, rank: u32, config: &CommConfig, comm: &mut Handle) -> c_int;
    fn HcclCommDestroy(comm: Handle) -> c_int;
    fn HcclGetCommName(comm: Handle, name: &mut [u8; 128]) -> c_int;
    fn HcclAllReduce(from: Handle, to: Handle, count: u64, kind: c_int, op: c_int, comm: Handle, stream: Handle) -> c_int;
    fn HcclReduce(from: Handle, to: Handle, count: u64, kind: c_int, op: c_int, root: u32, comm: Handle, stream: Handle) -> c_int;
    fn HcclReduceScatter(from: Handle, to: Handle, count: u64, kind: c_int, op: c_int, comm: Handle, stream: Handle) -> c_int;
    fn HcclAllGather(from: Handle, to: Handle, count: u64, kind: c_int, comm: Handle, stream: Handle) -> c_int;
    fn HcclBroadcast(data: Handle, count: u64, kind: c_int, root: u32, comm: Handle, stream: Handle) -> c_int;
    fn HcclAlltoAllV(from: Handle, sent: *const u64, sent_at: *const u64, sent_kind: c_int, to: Handle, received: *const u64, received_at: *const u64, kind: c_int, comm: Handle, stream: Handle) -> c_int;
    fn HcclBarrier(comm: Handle, stream: Handle) -> c_int;
    fn HcclBatchSendRecv(items: *mut Item, count: u32, comm: Handle, stream: Handle) -> c_int;
    fn HcclCommWorkingDevNicSet(comm: Handle, ranks: *mut u32, use_backup: *mut bool, count: u32) -> c_int;
});

/// Huawei's HCCL on one NPU. **It has never run on an NPU**: only its calls and structure layouts
/// are tested, against a stand-in library.
#[derive(Clone)]
pub struct Hccl {
    api: Arc<Api>,
    acl: Arc<Acl>,
    conditions: Arc<Conditions>,
}

impl Hccl {
    /// Loads `libhccl.so` and `libascendcl.so`.
    pub fn load(device: u32) -> Result<Self> {
        // SAFETY: these names are the vendor's.
        unsafe { Self::load_from("libhccl.so".as_ref(), "libascendcl.so".as_ref(), device) }
    }

    /// Loads the libraries from other files.
    ///
    /// # Safety
    ///
    /// They must implement the C interfaces of HCCL and of the ACL runtime.
    pub unsafe fn load_from(hccl: &OsStr, acl: &OsStr, device: u32) -> Result<Self> {
        let (api, acl) = (Api::load(hccl, ADVICE)?, Acl::load(acl, device)?);
        let retry = std::env::var("HCCL_OP_RETRY_ENABLE").unwrap_or_default();
        let conditions = Arc::new(Conditions { chip: acl.chip(), retry, table: None });
        Ok(Self { api: Arc::new(api), acl: Arc::new(acl), conditions })
    }

    /// Makes a switch check first that the table gives its ranks a backup NIC.
    pub fn with_rank_table(self, table: Option<&RankTable>) -> Self {
        let (chip, retry) = (self.conditions.chip.clone(), self.conditions.retry.clone());
        Self { conditions: Arc::new(Conditions { chip, retry, table: table.cloned() }), ..self }
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it returns null or a static string.
        let text = unsafe {
            let text = self.api.HcclGetErrorString(status).ok().filter(|text| !text.is_null());
            text.map_or("failure".into(), |text| CStr::from_ptr(text).to_string_lossy())
        };
        Err(Error::new(ErrorKind::Engine, format!("HCCL: {text} (code {status})")))
    }
}

impl Backend for Hccl {
    fn capabilities(&self) -> Capabilities {
        use DataType::{Bf16, F16, F32, I8, I32};
        let can_switch = self.api.HcclCommWorkingDevNicSet.is_ok();
        Capabilities {
            uses_device: true,
            nic_switch: if can_switch { NicSwitch::Native } else { NicSwitch::Unsupported },
            reads_hccl_config: true,
            reduces: |kind, op| {
                matches!(kind, I8 | I32 | F16 | F32) || (kind == Bf16 && op != ReduceOp::Product)
            },
            ..Capabilities::new("hccl")
        }
    }

    fn connect(&self, setup: &Setup<'_>) -> Result<Arc<dyn Channel>> {
        self.acl.enter()?;
        // SAFETY: the token has the size of a root info.
        let info =
            share_token(setup, |info| self.check(unsafe { self.api.HcclGetRootInfo(info)? }))?;
        // SAFETY: it has no arguments.
        let capability = unsafe { self.api.HcclGetCommConfigCapability() }.unwrap_or(0);
        let config = CommConfig::new(setup.name(), setup.hccl_config(), capability);
        let comm = Comm {
            handle: Mutex::new(0),
            members: setup.members().to_vec(),
            has_run: AtomicBool::new(false),
            is_aborted: AtomicBool::new(false),
            stream: Stream::of(setup, self.acl.clone())?,
            hccl: self.clone(),
        };
        let (rank, (sender, receiver)) = (setup.rank().get(), mpsc::channel());
        // The call has no time limit of its own, so it gets a thread that can be left behind.
        spawn("hccl", move || drop(sender.send(comm.init(&info, rank, &config).map(|()| comm))))?;
        Ok(Arc::new(
            receiver.recv_timeout(setup.timeout()).map_err(|_| timed_out(setup.timeout()))??,
        ))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn DeviceMemory>> {
        Ok(Box::new(Allocation::new(self.acl.clone(), bytes)?))
    }
}

struct Comm {
    /// 0 once it is destroyed.
    handle: Mutex<Handle>,
    members: Vec<Rank>,
    has_run: AtomicBool,
    is_aborted: AtomicBool,
    stream: Stream,
    hccl: Hccl,
}

impl Comm {
    fn init(&self, info: &RootInfo, rank: u32, config: &CommConfig) -> Result<()> {
        let (api, size) = (&self.hccl.api, self.members.len() as u32);
        self.hccl.acl.enter()?;
        // SAFETY: the structures have the header's layout.
        self.hccl.check(unsafe {
            api.HcclCommInitRootInfoConfig(size, info, rank, config, &mut lock(&self.handle))?
        })
    }

    /// Queues work and waits for it. A failure destroys the communicator, the one way to stop it.
    fn run(
        &self,
        limit: Duration,
        queue: impl FnOnce(Handle, Handle) -> Result<c_int>,
    ) -> Result<()> {
        let mut handle = lock(&self.handle);
        if *handle == 0 || self.is_aborted.load(Ordering::Relaxed) {
            return Err(aborted());
        }
        self.hccl.acl.enter()?;
        queue(*handle, self.stream.handle)
            .and_then(|status| self.hccl.check(status))
            // SAFETY: the stream is this value's.
            .and_then(|()| unsafe { self.hccl.acl.wait(self.stream.handle, limit) })
            .inspect_err(|_| self.destroy(&mut handle))
    }

    fn destroy(&self, handle: &mut Handle) {
        if *handle != 0 && self.hccl.acl.enter().is_ok() {
            // SAFETY: the handle is alive, and is forgotten here.
            let _ = unsafe { self.hccl.api.HcclCommDestroy(std::mem::take(handle)) };
        }
    }
}

impl Channel for Comm {
    fn collective(&self, call: &mut Call<'_>) -> Result<()> {
        let (api, kind, (inputs, outputs)) =
            (&self.hccl.api, type_code(call.data_type), call.counts());
        let is_barrier = call.collective == Collective::Barrier;
        let (from, to) = if is_barrier { (0, 0) } else { call.device_addresses()? };
        // Taken from the larger buffer, so that a call meant for another group stays inside both.
        let share = (inputs.max(outputs) / self.members.len()).min(inputs.min(outputs)) as u64;
        let layout = |counts: &[usize]| -> [Vec<u64>; 2] {
            let padded = |numbers: Vec<usize>| {
                (0..self.members.len()).map(|i| numbers.get(i).map_or(0, |n| *n as u64)).collect()
            };
            [padded(counts.to_vec()), padded(offsets(counts).collect())]
        };
        let ([sent, sent_at], [received, received_at]) = match call.collective {
            Collective::AllToAll { send, receive } => (layout(send), layout(receive)),
            _ => Default::default(),
        };
        let count = inputs as u64;
        self.has_run.store(true, Ordering::Relaxed);
        // SAFETY: the counts fit the buffers, which the call borrows until `run` has waited.
        self.run(call.timeout, |comm, stream| unsafe {
            match call.collective {
                Collective::AllReduce(op) => {
                    api.HcclAllReduce(from, to, count, kind, op_code(op), comm, stream)
                }
                Collective::Reduce(op, root) => {
                    api.HcclReduce(from, to, count, kind, op_code(op), root.get(), comm, stream)
                }
                Collective::Broadcast(root) => {
                    api.HcclBroadcast(to, count, kind, root.get(), comm, stream)
                }
                Collective::AllGather => api.HcclAllGather(from, to, share, kind, comm, stream),
                Collective::ReduceScatter(op) => {
                    api.HcclReduceScatter(from, to, share, kind, op_code(op), comm, stream)
                }
                Collective::AllToAll { .. } => {
                    let [sent, sent_at, received, received_at] =
                        [&sent, &sent_at, &received, &received_at].map(|row| row.as_ptr());
                    api.HcclAlltoAllV(
                        from,
                        sent,
                        sent_at,
                        kind,
                        to,
                        received,
                        received_at,
                        kind,
                        comm,
                        stream,
                    )
                }
                Collective::Barrier => api.HcclBarrier(comm, stream),
            }
        })
    }

    fn exchange(&self, transfers: &mut [Transfer<'_>], _: u8, timeout: Duration) -> Result<()> {
        let describe = |transfer: &Transfer<'_>| {
            Ok(Item {
                is_receive: (!transfer.is_send()).into(),
                address: transfer.buffer().device_address()?,
                count: (transfer.buffer().size() / transfer.data_type.size()) as u64,
                kind: type_code(transfer.data_type),
                peer: transfer.peer.get(),
            })
        };
        // Always a batch, so that both sides make the same kind of call however they group theirs.
        let mut items = transfers.iter().map(describe).collect::<Result<Vec<_>>>()?;
        // SAFETY: `transfers` borrows the buffers until `run` has waited.
        self.run(timeout, |comm, stream| unsafe {
            self.hccl.api.HcclBatchSendRecv(items.as_mut_ptr(), items.len() as u32, comm, stream)
        })
    }

    /// HCCL cannot interrupt a call, so one that is under way runs to its time limit.
    fn abort(&self) {
        self.is_aborted.store(true, Ordering::Relaxed);
    }

    fn name(&self) -> Option<String> {
        let (mut name, handle) = ([0; 128], lock(&self.handle));
        // SAFETY: the handle is alive, and the buffer has the documented size.
        let status =
            (*handle != 0).then(|| unsafe { self.hccl.api.HcclGetCommName(*handle, &mut name) })?;
        self.hccl.check(status.ok()?).ok()?;
        Some(CStr::from_bytes_until_nul(&name).ok()?.to_string_lossy().into_owned())
    }

    fn check_switch(&self, moves: &[(GroupRank, Nic)]) -> Result<()> {
        let in_world =
            |(rank, nic): &(GroupRank, Nic)| Some((*self.members.get(rank.index())?, *nic));
        self.hccl.conditions.check(&moves.iter().filter_map(in_world).collect::<Vec<_>>())
    }

    fn request_switch(&self, moves: &[(GroupRank, Nic)], timeout: Duration) -> Result<()> {
        // HCCL only switches a communicator that has run an operator.
        if !self.has_run.load(Ordering::Relaxed) {
            self.collective(&mut Call::barrier(timeout))?;
        }
        let (mut ranks, mut flags): (Vec<u32>, Vec<bool>) =
            moves.iter().map(|(rank, nic)| (rank.get(), *nic == Nic::Backup)).unzip();
        let mut status = Ok(0);
        // A refusal leaves the communicator usable, so it is not passed to `run`.
        self.run(timeout, |comm, _| {
            // SAFETY: both lists have the length that is passed.
            status = unsafe {
                self.hccl.api.HcclCommWorkingDevNicSet(
                    comm,
                    ranks.as_mut_ptr(),
                    flags.as_mut_ptr(),
                    moves.len() as u32,
                )
            };
            Ok(0)
        })?;
        self.hccl.check(status?)
    }
}

impl Drop for Comm {
    fn drop(&mut self) {
        self.destroy(&mut lock(&self.handle));
    }
}

fn type_code(data_type: DataType) -> c_int {
    match data_type {
        DataType::I8 => 0,
        DataType::I32 => 2,
        DataType::F16 => 3,
        DataType::F32 => 4,
        DataType::I64 => 5,
        DataType::U64 => 6,
        DataType::U8 => 7,
        DataType::U32 => 9,
        DataType::F64 => 10,
        DataType::Bf16 => 11,
    }
}
