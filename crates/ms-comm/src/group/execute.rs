//! What happens around every operation: its turn, its span, its record and its failure.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Group, Shared};
use crate::backend::{Call, Channel, Collective};
use crate::recorder::Operation;
use crate::store::{Proposal, Wait};
use crate::sync::lock;
use crate::{Error, ErrorKind, GroupRank, Result, Transfer, failover};

/// What a group counts and keeps from one operation to the next.
#[derive(Default)]
pub(super) struct Books {
    collectives: u64,
    /// By peer, and whether they are sends.
    transfers: HashMap<(GroupRank, bool), u64>,
    /// Under fail-over, the input of a reduction in place.
    saved_input: Vec<u8>,
}

impl Group {
    pub(super) fn execute_collective(&self, call: &mut Call<'_>) -> Result<()> {
        let (Shared { job, roster, books, .. }, _turn) = (&*self.0, self.take_turn());
        let (name, mut books) = (call.name(), lock(books));
        let channel = self.usable_channel(name)?;
        books.collectives += 1;
        let (seq, (input, output)) = (books.collectives, call.counts());
        let bytes = input.max(output) * call.data_type.size();
        let _span = self.span(name, seq, bytes, None).entered();
        let [input, output] =
            [input, output].map(|count| (call.collective != Collective::Barrier).then_some(count));
        let operation = Operation { name, peer: None, data_type: call.data_type, input, output };
        let record = job.recorder.begin(roster.id, operation);
        self.compare_with_members(call)
            .and_then(|()| match channel {
                Some(channel) => channel.collective(call),
                None => failover::collective(job, roster, call, &mut books.saved_input),
            })
            .map_err(|error| self.fail(&format!("{name} #{seq}"), error))?;
        job.recorder.complete(roster.id, record);
        Ok(())
    }

    pub(super) fn execute_transfers(&self, transfers: &mut [Transfer<'_>]) -> Result<()> {
        let (Shared { job, roster, books, .. }, _turn) = (&*self.0, self.take_turn());
        let mut books = lock(books);
        let channel = self.usable_channel("a transfer")?;
        let begin = |transfer: &Transfer<'_>| {
            let Transfer { peer, data_type, .. } = *transfer;
            let (is_send, bytes) = (transfer.is_send(), transfer.buffer().size());
            let (name, count) = (if is_send { "send" } else { "recv" }, bytes / data_type.size());
            let seq = books.transfers.entry((peer, is_send)).and_modify(|n| *n += 1).or_insert(1);
            let span = self.span(name, *seq, bytes, Some(peer)).entered();
            let (input, output) = (is_send.then_some(count), (!is_send).then_some(count));
            let operation = Operation { name, peer: Some(peer), data_type, input, output };
            (span, job.recorder.begin(roster.id, operation))
        };
        let begun: Vec<_> = transfers.iter().map(begin).collect();
        let outcome = match channel {
            Some(channel) => channel.exchange(transfers, 0, roster.timeout),
            None => failover::transfers(job, roster, transfers),
        };
        // Spans are left in the reverse of the order in which they were entered.
        for (_span, record) in begun.into_iter().rev() {
            if outcome.is_ok() {
                job.recorder.complete(roster.id, record);
            }
        }
        outcome.map_err(|error| self.fail(&self.describe(transfers), error))
    }

    /// `None` under fail-over, which picks the channel for each attempt.
    fn usable_channel(&self, name: &str) -> Result<Option<Arc<dyn Channel>>> {
        let channel = self.job().routes.table().channel(self.roster().id);
        let channel = channel.map_err(|error| error.during(self.place_of(name)))?;
        Ok(channel.filter(|_| self.job().config.failover.is_none()))
    }

    fn span(&self, op: &str, seq: u64, bytes: usize, peer: Option<GroupRank>) -> tracing::Span {
        let (kind, group) = ("communication", self.name());
        let peer = peer.and_then(|peer| self.world_rank_of(peer)).map(|rank| rank.get());
        tracing::info_span!("communication", kind, op, group, seq, bytes, peer)
    }

    fn compare_with_members(&self, call: &Call<'_>) -> Result<()> {
        let Shared { job, roster, .. } = &*self.0;
        if !roster.is_checked {
            return Ok(());
        }
        let note = match call.collective {
            Collective::AllToAll { send, .. } => serde_json::to_string(send).ok(),
            _ => None,
        };
        let (topic, terms) = (&format!("check/{}", roster.id), &call.signature());
        let (members, wait) = (&roster.members, Wait::up_to(roster.timeout));
        let minutes = job.store.meet(Proposal { topic, members, terms, note }, wait)?;
        let Collective::AllToAll { receive, .. } = call.collective else { return Ok(()) };
        let me = job.launch.rank();
        let fits = minutes.notes.iter().try_for_each(|(from, note)| {
            let counts: Vec<usize> = serde_json::from_str(note).unwrap_or_default();
            let sent = counts.get(roster.own.index()).copied().unwrap_or_default();
            match self.group_rank_of(*from).map(|place| receive[place.index()]) {
                Some(expected) if expected != sent => {
                    let text = format!(
                        "rank {from} sends {sent} elements, but rank {me} expects {expected}"
                    );
                    Err(Error::new(ErrorKind::Disagreement, text).blaming([*from, me]))
                }
                _ => Ok(()),
            }
        });
        job.store.vote(Proposal::new(topic, members), fits, wait)
    }

    fn describe(&self, transfers: &[Transfer<'_>]) -> String {
        let [transfer] = transfers else { return format!("a batch of {}", transfers.len()) };
        let peer = self.members()[transfer.peer.index()];
        format!("{} rank {peer}", if transfer.is_send() { "send to" } else { "receive from" })
    }

    /// Dumps before the connections close, since a launcher may kill the job at the first error.
    fn fail(&self, operation: &str, error: Error) -> Error {
        let error = error.during(self.place_of(operation));
        let folder = self.job().dump_by_default();
        self.job().routes.fail(self.roster().id, &error);
        tracing::debug!(error = error.to_string(), "an operation failed");
        match folder {
            Some(folder) => {
                error.noting(format!("run ms-ordercheck on the ranks' dumps in {folder:?}"))
            }
            None => error,
        }
    }
}
