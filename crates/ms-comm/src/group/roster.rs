//! What the members of a group have agreed on.

use std::time::Duration;

use crate::job::Job;
use crate::rank::check_ranks;
use crate::store::{Members, Proposal};
use crate::{Error, GroupOptions, GroupRank, Rank, Result};

const MAX_NAME_BYTES: usize = 127;

pub(crate) struct Roster {
    /// The same on all members, and for no other group of the job.
    pub(crate) id: u64,
    pub(crate) name: String,
    /// For dumps, where a re-created group must not be taken for its predecessor.
    pub(crate) unique_name: String,
    pub(crate) ranks: Vec<Rank>,
    pub(crate) members: Members,
    pub(crate) own: GroupRank,
    pub(crate) local_rank: u32,
    pub(crate) local_size: u32,
    pub(crate) options: GroupOptions,
    pub(crate) timeout: Duration,
    pub(crate) is_checked: bool,
}

impl Roster {
    /// Checks the arguments, and then compares them with the other members'.
    pub(crate) fn agree(
        job: &Job,
        name: &str,
        ranks: Vec<Rank>,
        options: GroupOptions,
        was_used: bool,
    ) -> Result<Self> {
        if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control)
        {
            let text = format!("a name has 1 to {MAX_NAME_BYTES} bytes and no control characters");
            return Err(Error::invalid(text));
        }
        check_ranks(&ranks, job.launch.world_size())?;
        options.hccl.check()?;
        let (me, members) = (job.launch.rank(), Members::new(&ranks));
        let own = ranks.iter().position(|rank| *rank == me).ok_or_else(|| {
            Error::invalid(format!("rank {me} is not among {members}; only members create a group"))
        })?;
        let proposal = Proposal {
            topic: &format!("create/{name}"),
            members: &members,
            terms: &options.terms(),
            note: was_used.then(String::new),
        };
        let minutes = job.store.meet(proposal, job.setup_wait())?;
        let (id, is_first) = (minutes.serial, minutes.notes.is_empty());
        Ok(Self {
            id,
            name: name.to_owned(),
            unique_name: if is_first { name.to_owned() } else { format!("{name}#{id}") },
            ranks,
            members,
            own: GroupRank::new(own as u32),
            local_rank: minutes.local_rank,
            local_size: minutes.local_size,
            timeout: options.timeout.unwrap_or(job.config.timeout),
            is_checked: options.checked.unwrap_or(job.config.checked),
            options,
        })
    }
}
