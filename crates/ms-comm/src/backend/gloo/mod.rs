//! gloo over TCP.

mod shim;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::shim::{Context, Device, Reduction};
use super::{Backend, Call, Capabilities, Channel, Collective, NicSwitch, Setup, Transfer};
use crate::sync::lock;
use crate::{GroupRank, Result};

/// gloo over TCP: host memory, across hosts, and able to switch NICs and fail over.
#[derive(Default)]
pub struct Gloo {
    devices: Mutex<HashMap<IpAddr, Device>>,
}

impl Gloo {
    /// An engine that has opened nothing yet.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Backend for Gloo {
    fn capabilities(&self) -> Capabilities {
        Capabilities { nic_switch: NicSwitch::Reconnect, ..Capabilities::new("gloo") }
    }

    fn connect(&self, setup: &Setup<'_>) -> Result<Arc<dyn Channel>> {
        let address = setup.address().unwrap_or(Ipv4Addr::LOCALHOST.into());
        let context = match lock(&self.devices).entry(address) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Device::new(address)?),
        }
        .listen(setup.rank(), setup.members().len(), setup.timeout())?;
        setup.peers().try_for_each(|peer| setup.send(peer, &context.address_for(peer)?))?;
        // All addresses first, so that a member that gave up is heard of before any connect blocks.
        let addresses =
            setup.peers().map(|peer| setup.receive(peer)).collect::<Result<Vec<_>>>()?;
        for (peer, theirs) in setup.peers().zip(addresses) {
            let rank = setup.members()[peer.index()];
            context
                .connect(peer, &theirs, setup.timeout())
                .map_err(|error| error.during(format!("connecting {address} to rank {rank}")))?;
        }
        Ok(Arc::new(Mesh { context, rank: setup.rank() }))
    }
}

struct Mesh {
    context: Context,
    rank: GroupRank,
}

impl Channel for Mesh {
    fn collective(&self, call: &mut Call<'_>) -> Result<()> {
        let (collective, data_type, limit) = (call.collective, call.data_type, call.timeout);
        let (context, (input, output)) = (&self.context, call.host_buffers()?);
        match collective {
            Collective::AllToAll { send, receive } => {
                let [sent, received]: [Vec<_>; 2] = [send, receive]
                    .map(|counts| counts.iter().map(|n| (n * data_type.size()) as i64).collect());
                context.all_to_all((input, &sent), (output, &received), limit)
            }
            Collective::Barrier => context.barrier(limit),
            // gloo refuses empty buffers.
            _ if output.is_empty() => context.barrier(limit),
            Collective::AllReduce(op) if !input.is_empty() => {
                context.all_reduce_into(input, output, Reduction { data_type, op }, limit)
            }
            Collective::AllReduce(op) => {
                context.reduce(output, Reduction { data_type, op }, None, limit)
            }
            Collective::Reduce(op, root) if root == self.rank => {
                context.reduce(output, Reduction { data_type, op }, Some(root), limit)
            }
            Collective::Reduce(op, root) => {
                context.reduce(&mut output.to_vec(), Reduction { data_type, op }, Some(root), limit)
            }
            Collective::Broadcast(root) => context.broadcast(output, root, limit),
            Collective::AllGather => context.all_gather(input, output, limit),
            // gloo has none that takes a reducer. An all-to-all moves as many bytes as a ring would.
            Collective::ReduceScatter(op) => {
                let (parts, mut all) =
                    (vec![output.len() as i64; context.size()], vec![0; input.len()]);
                context.all_to_all((input, &parts), (&mut all, &parts), limit)?;
                let (first, others) = all.split_at(output.len());
                output.copy_from_slice(first);
                others.chunks(first.len()).for_each(|part| data_type.reduce(op, output, part));
                Ok(())
            }
        }
    }

    fn exchange(&self, transfers: &mut [Transfer<'_>], tag: u8, timeout: Duration) -> Result<()> {
        self.context.exchange(transfers, tag, timeout)
    }

    fn abort(&self) {
        self.context.abort();
    }
}
