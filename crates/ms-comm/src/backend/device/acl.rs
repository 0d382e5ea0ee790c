//! The little of the Ascend runtime that HCCL needs around it.

use std::ffi::{CStr, OsStr, c_char, c_int};
use std::time::Duration;

use super::Handle;
use super::library::{functions, succeeded};
use super::memory::Runtime;
use crate::Result;
use crate::backend::timed_out;

pub(super) const ADVICE: &str = "install CANN and source its set_env.sh";
const ALREADY_INITIALISED: c_int = 100_002;
const STREAM_TIMED_OUT: c_int = 507_046;
const TO_DEVICE: c_int = 1;
const TO_HOST: c_int = 2;

functions!(Api {
    fn aclInit(config: *const c_char) -> c_int;
    fn aclrtGetSocName() -> *const c_char;
    fn aclrtSetDevice(device: i32) -> c_int;
    fn aclrtMalloc(address: &mut Handle, bytes: usize, policy: c_int) -> c_int;
    fn aclrtFree(address: Handle) -> c_int;
    fn aclrtMemcpy(to: *mut u8, room: usize, from: *const u8, bytes: usize, kind: c_int) -> c_int;
    fn aclrtCreateStream(stream: &mut Handle) -> c_int;
    fn aclrtDestroyStream(stream: Handle) -> c_int;
    fn aclrtSynchronizeStreamWithTimeout(stream: Handle, milliseconds: i32) -> c_int;
});

pub(super) struct Acl {
    api: Api,
    device: u32,
}

impl Acl {
    pub(super) fn load(file: &OsStr, device: u32) -> Result<Self> {
        let acl = Self { api: Api::load(file, ADVICE)?, device };
        // SAFETY: null asks for the default configuration.
        match unsafe { acl.api.aclInit(std::ptr::null())? } {
            ALREADY_INITIALISED => {}
            status => succeeded("starting ACL", status)?,
        }
        acl.enter().map(|()| acl)
    }

    pub(super) fn enter(&self) -> Result<()> {
        // SAFETY: a wrong number is an error code.
        succeeded("choosing the NPU", unsafe { self.api.aclrtSetDevice(self.device as i32)? })
    }

    pub(super) fn chip(&self) -> Option<String> {
        // SAFETY: the result is null or a static string.
        unsafe {
            let name = self.api.aclrtGetSocName().ok().filter(|name| !name.is_null())?;
            Some(CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }

    /// # Safety
    /// The stream is alive.
    pub(super) unsafe fn wait(&self, stream: Handle, limit: Duration) -> Result<()> {
        let milliseconds = limit.as_millis().clamp(1, i32::MAX as u128) as i32;
        // SAFETY: the caller vouches for the stream.
        match unsafe { self.api.aclrtSynchronizeStreamWithTimeout(stream, milliseconds)? } {
            STREAM_TIMED_OUT => Err(timed_out(limit)),
            status => succeeded("work on the NPU", status),
        }
    }
}

impl Runtime for Acl {
    fn allocate(&self, bytes: usize) -> Result<Handle> {
        let mut address = 0;
        self.enter()?;
        // SAFETY: it only writes through the reference.
        let status = unsafe { self.api.aclrtMalloc(&mut address, bytes, 0)? };
        succeeded(&format!("allocating {bytes} bytes on the NPU"), status).map(|()| address)
    }

    fn create_stream(&self) -> Result<Handle> {
        let mut stream = 0;
        self.enter()?;
        // SAFETY: it only writes through the reference.
        succeeded("creating a stream", unsafe { self.api.aclrtCreateStream(&mut stream)? })?;
        Ok(stream)
    }

    unsafe fn free(&self, address: Handle) -> Result<()> {
        self.enter()?;
        // SAFETY: the trait's contract.
        succeeded("freeing", unsafe { self.api.aclrtFree(address)? })
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        self.enter()?;
        // SAFETY: the trait's contract.
        succeeded("destroying a stream", unsafe { self.api.aclrtDestroyStream(stream)? })
    }

    unsafe fn upload(&self, address: Handle, bytes: &[u8]) -> Result<()> {
        let (to, size) = (address as *mut u8, bytes.len());
        self.enter()?;
        // SAFETY: the trait's contract.
        succeeded("copying to the NPU", unsafe {
            self.api.aclrtMemcpy(to, size, bytes.as_ptr(), size, TO_DEVICE)?
        })
    }

    unsafe fn download(&self, address: Handle, bytes: &mut [u8]) -> Result<()> {
        let (from, size) = (address as *const u8, bytes.len());
        self.enter()?;
        // SAFETY: the trait's contract.
        succeeded("copying from the NPU", unsafe {
            self.api.aclrtMemcpy(bytes.as_mut_ptr(), size, from, size, TO_HOST)?
        })
    }
}
