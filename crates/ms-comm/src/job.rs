//! What one rank's groups and background threads share.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use crate::backend::local::Fabric;
use crate::backend::{self, Backend, Capabilities, NicSwitch, Setup};
use crate::group::Roster;
use crate::recorder::Recorder;
use crate::routes::{Link, Routes};
use crate::store::{Board, Members, Proposal, Store, Wait};
use crate::{Config, Error, ErrorKind, Launch, Nic, Result, nic};

/// What stands in for the network when ranks are threads.
pub(crate) struct Simulation {
    pub(crate) board: Arc<Board>,
    pub(crate) fabric: Arc<Fabric>,
}

pub(crate) struct Job {
    pub(crate) launch: Launch,
    pub(crate) config: Config,
    pub(crate) capabilities: Capabilities,
    pub(crate) world: Members,
    pub(crate) addresses: [Option<IpAddr>; 2],
    pub(crate) fabric: Option<Arc<Fabric>>,
    pub(crate) recorder: Recorder,
    // Dropped in this order: channels before the engine that made them.
    pub(crate) routes: Routes,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) store: Store,
}

impl Job {
    /// Meets the other ranks. No engine is connected yet.
    pub(crate) fn join(launch: Launch, config: Config, local: Option<&Simulation>) -> Result<Self> {
        if launch.is_scheduler() {
            let text = "this is msrun's scheduler and no rank; test `Launch::is_scheduler` first";
            return Err(Error::new(ErrorKind::Launch, text));
        }
        let backend = config.backend.clone().map_or_else(|| backend::default_for(&launch), Ok)?;
        let (store, addresses) = match local {
            Some(local) => (Store::in_process(&launch, Arc::clone(&local.board)), Ok([None; 2])),
            None if launch.world_size() == 1 => {
                let store = Store::in_process(&launch, Arc::new(Board::new(1)));
                (store, nic::resolve(&config.nics, &launch, None))
            }
            None => {
                let address = launch.store_address(|host| backend.share_from_first_rank(host))?;
                let store = Store::over_network(&launch, address)?;
                (store, nic::resolve(&config.nics, &launch, Some(address)))
            }
        };
        let mut job = Self {
            capabilities: backend.capabilities(),
            world: Members::world(launch.world_size()),
            addresses: [None; 2],
            fabric: local.map(|local| Arc::clone(&local.fabric)),
            recorder: Recorder::new(config.recorded_operations),
            routes: Routes::default(),
            launch,
            config,
            backend,
            store,
        };
        job.addresses =
            job.agree_on_settings(addresses).map_err(|e| e.during("starting the job"))?;
        job.open_store_on_both_nics()?;
        Ok(job)
    }

    /// Whether the job has a second NIC. A rank that is alone has nothing to move.
    pub(crate) fn has_backup(&self) -> bool {
        let is_simulated = self.fabric.is_some() || self.launch.world_size() == 1;
        is_simulated || self.config.nics[Nic::Backup.index()].is_some()
    }

    pub(crate) fn setup_wait(&self) -> Wait<'static> {
        Wait::up_to(self.config.setup_timeout)
    }

    /// The limit for connecting members that have just met, so that a dead link is soon known.
    pub(crate) fn reconnect_limit(&self) -> Duration {
        self.config.setup_timeout.min(Duration::from_secs(30))
    }

    /// Connects a channel among members that have met under `id`. All get one, or none.
    pub(crate) fn connect(
        &self,
        roster: &Roster,
        nic: Nic,
        id: u64,
        wait: Wait<'_>,
    ) -> Result<Link> {
        let setup = Setup {
            id,
            name: &roster.name,
            members: &roster.ranks,
            rank: roster.own,
            options: &roster.options,
            nic,
            address: self.addresses[nic.index()],
            store: &self.store,
            wait,
            has_mail: AtomicBool::new(false),
        };
        let channel = self.backend.connect(&setup).inspect_err(|_| setup.give_up());
        // The others may use all of their limit, once for the addresses and once for connecting.
        let patience = Wait { limit: wait.limit.saturating_mul(3), ..wait };
        let topic = format!("connected/{id}");
        let channel = self.store.vote(Proposal::new(&topic, &roster.members), channel, patience);
        if setup.has_mail.into_inner() {
            self.store.forget(id);
        }
        Ok(Link { channel: channel?, id })
    }

    /// Writes the recorded operations where the configuration says, and returns the folder.
    pub(crate) fn dump_by_default(&self) -> Option<PathBuf> {
        let temporary = || {
            let name = format!("ms-comm-{:016x}", self.launch.job_digest());
            self.fabric.is_none().then(|| std::env::temp_dir().join(name))
        };
        let folder = self.config.dump_folder.clone().or_else(temporary)?;
        let written = self.recorder.dump(&folder, self.launch.rank(), self.capabilities.name);
        written
            .inspect_err(|error| tracing::warn!(error = error.to_string(), "no dump was written"))
            .ok()?;
        Some(folder)
    }

    fn agree_on_settings<T>(&self, addresses: Result<T>) -> Result<T> {
        let Capabilities { name, nic_switch, uses_device, .. } = self.capabilities;
        let (backup, checked) = (self.has_backup(), self.config.checked);
        let failover = self.config.failover.as_ref().map(|failover| failover.timing);
        let outcome = match failover {
            Some(_) if nic_switch != NicSwitch::Reconnect || uses_device => {
                Err(backend::unsupported(format!("the {name} back end cannot fail over")))
            }
            Some(_) if !backup => Err(no_backup()),
            _ => addresses,
        };
        let failover = failover.map_or("off".to_owned(), |timing| timing.to_string());
        let terms =
            &format!("backend={name} backup_nic={backup} checked={checked} failover={failover}");
        let proposal = Proposal { terms, ..Proposal::new("start", &self.world) };
        self.store.vote(proposal, outcome, self.setup_wait())
    }

    fn open_store_on_both_nics(&self) -> Result<()> {
        let [Some(primary), Some(backup)] = self.addresses else { return Ok(()) };
        let own = self.store.listen_on([primary, backup])?;
        let note = own.and_then(|addresses| serde_json::to_string(&addresses).ok());
        let proposal = Proposal { note, ..Proposal::new("store", &self.world) };
        let minutes = self.store.meet(proposal, self.setup_wait())?;
        if let Some(addresses) = minutes.notes.iter().find_map(|n| serde_json::from_str(&n.1).ok())
        {
            self.store.reach_at(addresses);
        }
        Ok(())
    }
}

pub(crate) fn no_backup() -> Error {
    let text = "no backup NIC is set; name one with `Config::nic` or MS_COMM_BACKUP";
    Error::new(ErrorKind::Nic, text)
}
