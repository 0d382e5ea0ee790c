//! Values in whichever memory a group's back end takes.

use crate::backend::{Input, Output};
use crate::{Buffer, DeviceBuffer, Element, Group, Result};

pub(crate) enum Staged<T> {
    Host(Vec<T>),
    Device(DeviceBuffer<T>),
}

impl<T: Element> Staged<T> {
    pub(crate) fn new(group: &Group, values: Vec<T>) -> Result<Self> {
        match group.job().capabilities.uses_device {
            true => DeviceBuffer::upload(&*group.job().backend, &values).map(Self::Device),
            false => Ok(Self::Host(values)),
        }
    }

    pub(crate) fn into_vec(self) -> Result<Vec<T>> {
        match self {
            Self::Host(values) => Ok(values),
            Self::Device(buffer) => buffer.to_vec(),
        }
    }
}

impl<T: Element> Buffer for Staged<T> {
    type Element = T;

    fn as_input(&self) -> Input<'_> {
        match self {
            Self::Host(values) => values.as_input(),
            Self::Device(buffer) => buffer.as_input(),
        }
    }

    fn as_output(&mut self) -> Output<'_> {
        match self {
            Self::Host(values) => values.as_output(),
            Self::Device(buffer) => buffer.as_output(),
        }
    }
}
