//! Operations, as a channel receives them.

use std::time::Duration;

use super::{Input, Output};
use crate::{Buffer, DataType, Element, GroupRank, ReduceOp, Result};

/// A collective and its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Collective<'a> {
    /// In place, or from an input as long as the output.
    AllReduce(ReduceOp),
    /// In place on the root. The others' buffers stay as they are.
    Reduce(ReduceOp, GroupRank),
    /// In place, from the root.
    Broadcast(GroupRank),
    /// The output holds every member's input, in group order.
    AllGather,
    /// The input holds one part for each member, and the output this member's, reduced.
    ReduceScatter(ReduceOp),
    /// The input is cut into parts for the members, and the output joins the parts from them.
    AllToAll {
        /// The elements for each member.
        send: &'a [usize],
        /// The elements from each member.
        receive: &'a [usize],
    },
    /// Has no buffers.
    Barrier,
}

/// A collective whose buffers have been checked against each other and against the group.
pub struct Call<'a> {
    pub(crate) collective: Collective<'a>,
    pub(crate) data_type: DataType,
    pub(crate) input: Option<Input<'a>>,
    pub(crate) output: Output<'a>,
    pub(crate) timeout: Duration,
}

impl<'a> Call<'a> {
    /// What to do.
    pub fn collective(&self) -> Collective<'a> {
        self.collective
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The time that the call may take.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The number of elements in the input and in the output.
    pub fn counts(&self) -> (usize, usize) {
        let (output, size) = (self.output.as_input(), self.data_type.size());
        (self.input.unwrap_or(output).size() / size, output.size() / size)
    }

    /// The input, which is empty for a collective in place, and the output.
    pub fn host_buffers(&mut self) -> Result<(&[u8], &mut [u8])> {
        Ok((self.input.map_or(Ok(&[][..]), Input::host)?, self.output.host()?))
    }

    /// The addresses of the input and the output, which are equal for a collective in place.
    pub fn device_addresses(&self) -> Result<(usize, usize)> {
        let output = self.output.as_input();
        Ok((self.input.unwrap_or(output).device_address()?, output.device_address()?))
    }

    pub(crate) fn in_place<B>(collective: Collective<'a>, buffer: &'a mut B) -> Self
    where
        B: Buffer + ?Sized,
    {
        let (data_type, output) = (B::Element::DATA_TYPE, buffer.as_output());
        Self { collective, data_type, input: None, output, timeout: Duration::ZERO }
    }

    pub(crate) fn barrier(timeout: Duration) -> Self {
        Self { timeout, ..Self::in_place::<[u8]>(Collective::Barrier, &mut []) }
    }

    /// The name that Flight Recorder readers know.
    pub(crate) fn name(&self) -> &'static str {
        match self.collective {
            Collective::AllReduce(_) => "all_reduce",
            Collective::Reduce(..) => "reduce",
            Collective::Broadcast(_) => "broadcast",
            Collective::AllGather => "all_gather",
            Collective::ReduceScatter(_) => "reduce_scatter",
            Collective::AllToAll { .. } => "all_to_all",
            Collective::Barrier => "barrier",
        }
    }

    /// What must be the same on all members.
    pub(crate) fn signature(&self) -> String {
        let (name, data_type, (count, _)) = (self.name(), self.data_type, self.counts());
        let data = format!("{name} of {count} x {data_type:?}");
        match self.collective {
            Collective::AllReduce(op) | Collective::ReduceScatter(op) => format!("{data} ({op:?})"),
            Collective::Reduce(op, root) => format!("{data} ({op:?}) to group rank {root}"),
            Collective::Broadcast(root) => format!("{data} from group rank {root}"),
            Collective::AllGather => data,
            Collective::AllToAll { .. } => format!("{name} of {data_type:?}"),
            Collective::Barrier => name.to_owned(),
        }
    }
}

/// One send or receive of a [batch](crate::Group::batch).
pub struct Transfer<'a> {
    pub(crate) peer: GroupRank,
    pub(crate) data_type: DataType,
    pub(crate) direction: Direction<'a>,
}

pub(crate) enum Direction<'a> {
    Send(Input<'a>),
    Receive(Output<'a>),
}

impl<'a> Transfer<'a> {
    /// Sends `buffer` to a member.
    pub fn send<B: Buffer + ?Sized>(buffer: &'a B, to: impl Into<GroupRank>) -> Self {
        let direction = Direction::Send(buffer.as_input());
        Self { peer: to.into(), data_type: B::Element::DATA_TYPE, direction }
    }

    /// Fills `buffer` from a member.
    pub fn receive<B: Buffer + ?Sized>(buffer: &'a mut B, from: impl Into<GroupRank>) -> Self {
        let direction = Direction::Receive(buffer.as_output());
        Self { peer: from.into(), data_type: B::Element::DATA_TYPE, direction }
    }

    /// The member at the other end.
    pub fn peer(&self) -> GroupRank {
        self.peer
    }

    /// Whether this is a send.
    pub fn is_send(&self) -> bool {
        matches!(self.direction, Direction::Send(_))
    }

    /// The buffer, for reading.
    pub fn buffer(&self) -> Input<'_> {
        match &self.direction {
            Direction::Send(input) => *input,
            Direction::Receive(output) => output.as_input(),
        }
    }

    /// The buffer for writing, if this is a receive.
    pub fn destination(&mut self) -> Option<Output<'_>> {
        match &mut self.direction {
            Direction::Send(_) => None,
            Direction::Receive(Output::Host(bytes)) => Some(Output::Host(bytes)),
            Direction::Receive(Output::Device(memory)) => Some(Output::Device(&mut **memory)),
        }
    }
}

/// The offset of each part, given their lengths.
pub(super) fn offsets(counts: &[usize]) -> impl Iterator<Item = usize> {
    counts.iter().scan(0, |next, count| Some(std::mem::replace(next, *next + count)))
}
