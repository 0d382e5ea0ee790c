//! The whole job in one process.

use ms_comm::{Config, Failover, LocalCluster, Nic, Rank};

use crate::{Job, Outcome, Result, Step, train};

/// Runs the ranks as threads, with fail-over armed, and returns how each of them ended.
pub fn train_locally(
    ranks: u32,
    job: &Job,
    config: Config,
    on_step: impl Fn(Rank, Step) + Sync,
) -> Result<Vec<Result<Outcome>>> {
    let cluster = LocalCluster::new(ranks);
    let config = config.dump_folder(job.dumps()).failover(Failover::new());
    Ok(cluster.run_each(&config, |comm| {
        train(comm, job, |step| {
            if job.faults.cut == Some(comm.rank()) && step.number == job.half_way() {
                cluster.cut(comm.rank(), Nic::Primary);
            }
            on_step(comm.rank(), step);
        })
    })?)
}
