//! The operations, and the checks of their arguments.

use crate::backend::{Call, Collective, Input, unsupported};
use crate::{Buffer, Error, Group, GroupRank, ReduceOp, Result, Transfer};

impl Group {
    /// Replaces every member's `buffer` with the reduction of them all.
    pub fn all_reduce<B: Buffer + ?Sized>(&self, buffer: &mut B, op: ReduceOp) -> Result<()> {
        self.call(Call::in_place(Collective::AllReduce(op), buffer))
    }

    /// Like [`Group::all_reduce`], into another buffer. Under fail-over it is the faster of the two,
    /// because the input survives a cut without being copied first.
    pub fn all_reduce_into<I, O>(&self, input: &I, output: &mut O, op: ReduceOp) -> Result<()>
    where
        I: Buffer + ?Sized,
        O: Buffer<Element = I::Element> + ?Sized,
    {
        self.call_with(input.as_input(), Call::in_place(Collective::AllReduce(op), output))
    }

    /// Replaces the root's `buffer` with the reduction of all, and leaves the others' as they are.
    pub fn reduce<B>(&self, buffer: &mut B, op: ReduceOp, root: impl Into<GroupRank>) -> Result<()>
    where
        B: Buffer + ?Sized,
    {
        self.call(Call::in_place(Collective::Reduce(op, root.into()), buffer))
    }

    /// Copies the root's `buffer` into every other member's.
    pub fn broadcast<B>(&self, buffer: &mut B, root: impl Into<GroupRank>) -> Result<()>
    where
        B: Buffer + ?Sized,
    {
        self.call(Call::in_place(Collective::Broadcast(root.into()), buffer))
    }

    /// Fills `output` with every member's `input`, in group order.
    pub fn all_gather<I, O>(&self, input: &I, output: &mut O) -> Result<()>
    where
        I: Buffer + ?Sized,
        O: Buffer<Element = I::Element> + ?Sized,
    {
        self.call_with(input.as_input(), Call::in_place(Collective::AllGather, output))
    }

    /// Reduces the members' `input`, and gives each member its equal share in `output`.
    pub fn reduce_scatter<I, O>(&self, input: &I, output: &mut O, op: ReduceOp) -> Result<()>
    where
        I: Buffer + ?Sized,
        O: Buffer<Element = I::Element> + ?Sized,
    {
        self.call_with(input.as_input(), Call::in_place(Collective::ReduceScatter(op), output))
    }

    /// Sends each member its equal share of `input`, and joins the shares received in `output`.
    pub fn all_to_all<I, O>(&self, input: &I, output: &mut O) -> Result<()>
    where
        I: Buffer + ?Sized,
        O: Buffer<Element = I::Element> + ?Sized,
    {
        let (count, size) =
            (input.as_input().size() / size_of::<I::Element>(), self.members().len());
        if !count.is_multiple_of(size) {
            let text = format!("{count} elements cannot be shared equally among {size} members");
            return Err(Error::invalid(text).during(self.place_of("all_to_all")));
        }
        let shares = vec![count / size; size];
        self.all_to_all_uneven(input, &shares, output, &shares)
    }

    /// Like [`Group::all_to_all`], with `send[i]` elements to member i and `receive[i]` from it.
    pub fn all_to_all_uneven<I, O>(
        &self,
        input: &I,
        send: &[usize],
        output: &mut O,
        receive: &[usize],
    ) -> Result<()>
    where
        I: Buffer + ?Sized,
        O: Buffer<Element = I::Element> + ?Sized,
    {
        let collective = Collective::AllToAll { send, receive };
        self.call_with(input.as_input(), Call::in_place(collective, output))
    }

    /// Returns once every member has called it.
    pub fn barrier(&self) -> Result<()> {
        self.call(Call::barrier(self.roster().timeout))
    }

    /// Sends `buffer` to a member. It may wait until that member receives.
    pub fn send<B: Buffer + ?Sized>(&self, buffer: &B, to: impl Into<GroupRank>) -> Result<()> {
        self.batch(&mut [Transfer::send(buffer, to)])
    }

    /// Fills `buffer` with the next message from a member, which must have the same size.
    pub fn receive<B>(&self, buffer: &mut B, from: impl Into<GroupRank>) -> Result<()>
    where
        B: Buffer + ?Sized,
    {
        self.batch(&mut [Transfer::receive(buffer, from)])
    }

    /// Runs sends and receives together, so that a ring or a swap does not deadlock.
    pub fn batch(&self, transfers: &mut [Transfer<'_>]) -> Result<()> {
        let check = |transfer: &Transfer<'_>| {
            self.check_member(transfer.peer)?;
            if transfer.peer == self.rank() {
                return Err(Error::invalid(format!("group rank {} is this rank", transfer.peer)));
            }
            self.check_memory(transfer.buffer())
        };
        transfers.iter().try_for_each(check).map_err(|e| e.during(self.place_of("a transfer")))?;
        if transfers.is_empty() { Ok(()) } else { self.execute_transfers(transfers) }
    }

    fn call_with<'a>(&self, input: Input<'a>, call: Call<'a>) -> Result<()> {
        self.call(Call { input: Some(input), ..call })
    }

    fn call(&self, mut call: Call<'_>) -> Result<()> {
        self.check_call(&call).map_err(|error| error.during(self.place_of(call.name())))?;
        call.timeout = self.roster().timeout;
        self.execute_collective(&mut call)
    }

    fn check_call(&self, call: &Call<'_>) -> Result<()> {
        use Collective::{
            AllGather, AllReduce, AllToAll, Barrier, Broadcast, Reduce, ReduceScatter,
        };
        let (capabilities, data_type) = (&self.job().capabilities, call.data_type);
        if let AllReduce(op) | Reduce(op, _) | ReduceScatter(op) = call.collective
            && !(capabilities.reduces)(data_type, op)
        {
            return Err(unsupported(format!(
                "{} has no {op:?} of {data_type:?}",
                capabilities.name
            )));
        }
        if call.collective != Barrier {
            let mut buffers = call.input.into_iter().chain([call.output.as_input()]);
            buffers.try_for_each(|buffer| self.check_memory(buffer))?;
        }
        let ((input, output), size) = (call.counts(), self.members().len());
        match call.collective {
            AllReduce(_) if input != output => Err(Error::invalid(format!(
                "the input has {input} elements, but the output {output}"
            ))),
            AllReduce(_) | Barrier => Ok(()),
            Reduce(_, root) | Broadcast(root) => self.check_member(root),
            AllGather => check_parts("output", output, &vec![input; size], size),
            ReduceScatter(_) => check_parts("input", input, &vec![output; size], size),
            AllToAll { send, receive } => {
                check_parts("input", input, send, size)?;
                check_parts("output", output, receive, size)?;
                match (send[self.rank().index()], receive[self.rank().index()]) {
                    (sent, received) if sent == received => Ok(()),
                    (sent, received) => Err(Error::invalid(format!(
                        "this rank sends itself {sent} elements, but expects {received}"
                    ))),
                }
            }
        }
    }

    fn check_memory(&self, buffer: Input<'_>) -> Result<()> {
        match self.job().capabilities.uses_device {
            true => buffer.device_address().map(drop),
            false => buffer.host().map(drop),
        }
    }

    fn check_member(&self, rank: GroupRank) -> Result<()> {
        let outside = || format!("group rank {rank} is outside a group of {}", self.size());
        self.world_rank_of(rank).map(drop).ok_or_else(|| Error::invalid(outside()))
    }

    pub(super) fn place_of(&self, operation: &str) -> String {
        format!("{operation} in the group {:?} on rank {}", self.name(), self.job().launch.rank())
    }
}

fn check_parts(buffer: &str, length: usize, parts: &[usize], members: usize) -> Result<()> {
    let total: u128 = parts.iter().map(|part| *part as u128).sum();
    Err(Error::invalid(if parts.len() != members {
        format!("the {buffer} has {} counts, but the group {members} members", parts.len())
    } else if total != length as u128 {
        format!("the {buffer} has {length} elements, but the {members} members' parts have {total}")
    } else {
        return Ok(());
    }))
}
