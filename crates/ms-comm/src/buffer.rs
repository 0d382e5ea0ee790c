//! Host and device memory, as operations take them.

use std::fmt;
use std::marker::PhantomData;

use crate::backend::Backend;
use crate::{Element, Error, Result};

/// Elements in host memory (a slice, array or `Vec`) or on a device ([`DeviceBuffer`]).
pub trait Buffer {
    /// The type of the elements.
    type Element: Element;
    /// The memory, for an operation to read.
    fn as_input(&self) -> Input<'_>;
    /// The memory, for an operation to write.
    fn as_output(&mut self) -> Output<'_>;
}

/// Memory that an operation reads.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub enum Input<'a> {
    /// Bytes of this process.
    Host(&'a [u8]),
    /// Bytes on an accelerator.
    Device(&'a dyn DeviceMemory),
}

/// Memory that an operation writes.
#[non_exhaustive]
pub enum Output<'a> {
    /// Bytes of this process.
    Host(&'a mut [u8]),
    /// Bytes on an accelerator.
    Device(&'a mut dyn DeviceMemory),
}

/// One allocation on an accelerator. Implement it to pass a framework's tensors without a copy.
///
/// # Safety
///
/// `address` must be valid for reading and writing `size` bytes on the rank's device, and nothing
/// else may use those bytes while an operation borrows the value. Neither number may change.
#[allow(unsafe_code)]
pub unsafe trait DeviceMemory: Send + Sync {
    /// The device address of the first byte.
    fn address(&self) -> usize;
    /// The length in bytes.
    fn size(&self) -> usize;
    /// Fills the allocation from `bytes`, which has its length.
    fn upload(&mut self, bytes: &[u8]) -> Result<()>;
    /// Copies the allocation into `bytes`, which has its length.
    fn download(&self, bytes: &mut [u8]) -> Result<()>;
}

/// Elements on an accelerator. [`Communicator::upload`](crate::Communicator::upload) makes one.
pub struct DeviceBuffer<T> {
    memory: Box<dyn DeviceMemory>,
    element: PhantomData<T>,
}

impl<T: Element> DeviceBuffer<T> {
    /// Views an allocation as elements; its size must be a whole number of them.
    pub fn new(memory: Box<dyn DeviceMemory>) -> Result<Self> {
        let (size, data_type) = (memory.size(), T::DATA_TYPE);
        if !size.is_multiple_of(data_type.size()) {
            return Err(Error::invalid(format!("{size} bytes are no whole {data_type:?} values")));
        }
        Ok(Self { memory, element: PhantomData })
    }

    pub(crate) fn upload(backend: &dyn Backend, values: &[T]) -> Result<Self> {
        let mut memory = backend.allocate(size_of_val(values))?;
        memory.upload(bytemuck::cast_slice(values))?;
        Self::new(memory)
    }

    /// Copies the elements to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.memory.size() / size_of::<T>()];
        self.memory.download(bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}

impl<T> fmt::Debug for DeviceBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DeviceBuffer({} bytes at {:#x})", self.memory.size(), self.memory.address())
    }
}

impl<T: Element> Buffer for DeviceBuffer<T> {
    type Element = T;
    fn as_input(&self) -> Input<'_> {
        Input::Device(&*self.memory)
    }
    fn as_output(&mut self) -> Output<'_> {
        Output::Device(&mut *self.memory)
    }
}

macro_rules! host_buffer {
    ($type:ty $(, const $length:ident)?) => {
        impl<T: Element $(, const $length: usize)?> Buffer for $type {
            type Element = T;
            fn as_input(&self) -> Input<'_> {
                Input::Host(bytemuck::cast_slice(&self[..]))
            }
            fn as_output(&mut self) -> Output<'_> {
                Output::Host(bytemuck::cast_slice_mut(&mut self[..]))
            }
        }
    };
}

host_buffer!([T]);
host_buffer!(Vec<T>);
host_buffer!([T; N], const N);

impl<'a> Input<'a> {
    /// The length in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Host(bytes) => bytes.len(),
            Self::Device(memory) => memory.size(),
        }
    }

    /// The bytes, or an error for device memory.
    pub fn host(self) -> Result<&'a [u8]> {
        match self {
            Self::Host(bytes) => Ok(bytes),
            Self::Device(_) => Err(wants_host()),
        }
    }

    /// The device address, or an error for host memory.
    pub fn device_address(&self) -> Result<usize> {
        match self {
            Self::Host(_) => Err(wants_device()),
            Self::Device(memory) => Ok(memory.address()),
        }
    }
}

impl Output<'_> {
    /// The same memory, for reading.
    pub fn as_input(&self) -> Input<'_> {
        match self {
            Self::Host(bytes) => Input::Host(bytes),
            Self::Device(memory) => Input::Device(&**memory),
        }
    }

    /// The bytes, or an error for device memory.
    pub fn host(&mut self) -> Result<&mut [u8]> {
        match self {
            Self::Host(bytes) => Ok(bytes),
            Self::Device(_) => Err(wants_host()),
        }
    }
}

fn wants_host() -> Error {
    Error::invalid("this back end takes host buffers; copy the device buffer with `to_vec`")
}

fn wants_device() -> Error {
    Error::invalid("this back end takes device buffers; make one with `Communicator::upload`")
}
