//! Prints what the launcher told this process, and contacts nobody.

fn main() -> ms_comm::Result<()> {
    let launch = ms_comm::Launch::detect()?;
    let (launcher, rank, size) = (launch.launcher(), launch.rank(), launch.world_size());
    if launch.is_scheduler() {
        println!("{launcher:?}: the scheduler");
    } else {
        let (local_rank, store) = (launch.local_rank(), launch.store());
        println!("{launcher:?}: rank {rank} of {size}, local rank {local_rank:?}, store {store:?}");
    }
    Ok(())
}
