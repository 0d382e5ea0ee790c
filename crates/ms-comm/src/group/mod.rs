//! A group: its members and its life. The operations are in `operations`.

mod execute;
mod operations;
mod queue;
mod roster;
mod table;

use std::fmt;
use std::sync::{Arc, Mutex};

pub use self::queue::Pending;
use self::queue::{Queue, Turn};
pub(crate) use self::roster::Roster;
pub use self::table::{GroupInfo, GroupTable};
use crate::backend::NicSwitch;
use crate::job::Job;
use crate::routes::{Route, nic_for};
use crate::store::Proposal;
use crate::{GroupOptions, GroupRank, Nic, Rank, Result, failover, switch};

/// A set of ranks that communicate. Clones are handles on the same group.
///
/// Operations run in the order of their calls, which must be the same on all members. Roots and
/// peers are group ranks. Once an operation has failed, the group refuses further ones: destroy it
/// and create it again. A call with bad arguments is refused without harming the group.
#[derive(Clone)]
pub struct Group(Arc<Shared>);

struct Shared {
    job: Arc<Job>,
    roster: Arc<Roster>,
    queue: Arc<Queue>,
    books: Mutex<execute::Books>,
}

impl Group {
    pub(crate) fn create(
        job: &Arc<Job>,
        name: &str,
        ranks: Vec<Rank>,
        options: GroupOptions,
        was_used: bool,
    ) -> Result<Self> {
        let group = Roster::agree(job, name, ranks, options, was_used)
            .and_then(|roster| Self::connect(job, roster))
            .map_err(|error| error.during(format!("creating the group {name:?}")))?;
        let ignored = group.roster().options.hccl.settings();
        if !ignored.is_empty() && !job.capabilities.reads_hccl_config {
            let backend = job.capabilities.name;
            tracing::warn!(group = name, backend, ?ignored, "this back end ignores hccl_config");
        }
        Ok(group)
    }

    pub(crate) fn connect(job: &Arc<Job>, roster: Roster) -> Result<Self> {
        let group = Self::register(job, roster, None);
        let roster = &group.0.roster;
        let connected = match job.config.failover {
            Some(_) => failover::connect_new_group(job, roster),
            None => group.connect_once(job.setup_wait()),
        };
        connected.inspect_err(|_| group.forget()).map(|()| group)
    }

    /// A group on a NIC of the caller's choice, which fail-over does not look after.
    pub(crate) fn connect_on(
        job: &Arc<Job>,
        roster: Roster,
        nic: Nic,
        wait: crate::store::Wait<'_>,
    ) -> Result<Self> {
        let group = Self::register(job, roster, Some(nic));
        group.connect_once(wait).inspect_err(|_| group.forget()).map(|()| group)
    }

    fn register(job: &Arc<Job>, roster: Roster, nic: Option<Nic>) -> Self {
        let roster = Arc::new(roster);
        job.recorder.add_group(&roster);
        job.routes.change(|table| {
            let nic = nic.unwrap_or_else(|| nic_for(&roster.ranks, &table.on_backup));
            table.routes.insert(roster.id, Route::new(Arc::clone(&roster), nic));
        });
        let (job, queue, books) = (Arc::clone(job), Arc::default(), Mutex::default());
        Self(Arc::new(Shared { job, roster, queue, books }))
    }

    fn connect_once(&self, wait: crate::store::Wait<'_>) -> Result<()> {
        let (Shared { job, roster, .. }, nic) = (&*self.0, self.nic());
        let is_native = job.capabilities.nic_switch == NicSwitch::Native;
        let link =
            job.connect(roster, if is_native { Nic::Primary } else { nic }, roster.id, wait)?;
        if is_native {
            switch::follow_natively(job, roster, &*link.channel)?;
        }
        if let Some(route) = job.routes.table().routes.get_mut(&roster.id) {
            route.links[nic.index()] = Some(link);
        }
        Ok(())
    }

    /// Members meet first, because one of them may still be finishing the last operation.
    pub(crate) fn destroy(&self) -> Result<()> {
        let (Shared { job, roster, .. }, _turn) = (&*self.0, self.take_turn());
        let is_usable = job.routes.table().route(roster.id).is_ok();
        let topic = format!("destroy/{}", roster.id);
        let meet = || job.store.meet(Proposal::new(&topic, &roster.members), job.setup_wait());
        let met = is_usable.then(meet).transpose();
        self.forget();
        met.map(drop).map_err(|e| e.during(format!("destroying the group {:?}", roster.name)))
    }

    pub(crate) fn forget(&self) {
        let Shared { job, roster, .. } = &*self.0;
        let _route = job.routes.change(|table| {
            table.agreement.forget_group(roster.id);
            table.routes.remove(&roster.id)
        });
        job.recorder.retire_group(roster.id);
    }

    pub(crate) fn roster(&self) -> &Roster {
        &self.0.roster
    }

    pub(crate) fn job(&self) -> &Job {
        &self.0.job
    }

    pub(crate) fn take_turn(&self) -> Turn<'_> {
        self.0.queue.take_turn()
    }

    /// The name that the group was created with.
    pub fn name(&self) -> &str {
        &self.roster().name
    }

    /// The engine's name for the communicator where it has one, as HCCL does, or else the group's.
    pub fn communicator_name(&self) -> String {
        let channel = self.job().routes.table().channel(self.roster().id).ok().flatten();
        channel.and_then(|channel| channel.name()).unwrap_or_else(|| self.name().to_owned())
    }

    /// This rank's position in the group.
    pub fn rank(&self) -> GroupRank {
        self.roster().own
    }

    /// The number of members.
    pub fn size(&self) -> u32 {
        self.members().len() as u32
    }

    /// The number of earlier members on this host.
    pub fn local_rank(&self) -> u32 {
        self.roster().local_rank
    }

    /// The number of members on this host.
    pub fn local_size(&self) -> u32 {
        self.roster().local_size
    }

    /// The members, in group order.
    pub fn members(&self) -> &[Rank] {
        &self.roster().ranks
    }

    /// The rank at a position in the group.
    pub fn world_rank_of(&self, group_rank: impl Into<GroupRank>) -> Option<Rank> {
        self.members().get(group_rank.into().index()).copied()
    }

    /// A rank's position in the group, if it is a member.
    pub fn group_rank_of(&self, rank: impl Into<Rank>) -> Option<GroupRank> {
        let rank = rank.into();
        self.members().iter().position(|m| *m == rank).map(|place| GroupRank::new(place as u32))
    }

    /// The network that the group's traffic is on, or on HCCL was requested to be on.
    pub fn nic(&self) -> Nic {
        let table = self.job().routes.table();
        table.routes.get(&self.roster().id).map_or(Nic::Primary, |route| route.nic)
    }

    /// Runs `work`, which may be any of this group's operations, on the group's own thread, after
    /// those called or started before it and ahead of later ones. The buffers move into the closure
    /// and come back as its result.
    ///
    /// ```
    /// # ms_comm::LocalCluster::new(2).run(&ms_comm::Config::new(), |comm| {
    /// let mut gradient = vec![1.0_f32; 1024];
    /// let pending = comm.world().start(move |group| {
    ///     group.all_reduce(&mut gradient, ms_comm::ReduceOp::Sum)?;
    ///     Ok(gradient)
    /// });
    /// // Compute the next layer here.
    /// assert_eq!(pending.wait()?[0], 2.0);
    /// # Ok(()) })?;
    /// # Ok::<(), ms_comm::Error>(())
    /// ```
    pub fn start<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Pending<T> {
        let group = self.clone();
        self.0.queue.start(move || work(&group))
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Group({:?}, {})", self.name(), self.roster().members)
    }
}
