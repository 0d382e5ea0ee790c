//! The planned switch.

use ms_comm::ErrorKind::{self, Disagreement, InvalidArgument};
use ms_comm::Nic::{Backup, Primary};
use ms_comm::{LocalCluster, SwitchOutcome};

use crate::support::{assert_works, blamed, config, create, fails, on_ranks};

#[test]
fn hole_bad_requests_are_errors_and_not_success() {
    on_ranks(3, |comm, me| {
        fails(comm.switch_nic([0, 1], &[true]), InvalidArgument, "2 ranks and 1 flags");
        fails(comm.switch_nic([0_u32; 0], &[]), InvalidArgument, "not none");
        fails(comm.switch_nic([1, 1], &[true; 2]), InvalidArgument, "twice");
        fails(comm.switch_nic([3], &[true]), InvalidArgument, "outside");
        let error = fails(comm.switch_nic([0], &[me != 1]), Disagreement, "rank 0 to the primary");
        assert_eq!((blamed(&error), comm.world().nic()), (vec![1], Primary));
        Ok(())
    });
}

#[test]
fn traffic_moves_with_the_rank_and_comes_back() {
    let cluster = LocalCluster::new(4);
    let outcome = cluster.run(&config(), |comm| {
        let me = comm.rank().get();
        let pair = if me < 2 { [0, 1] } else { [2, 3] };
        let expected = if me < 2 { Backup } else { Primary };
        let old = create(comm, "old", &pair)?;
        assert_eq!(comm.switch_nic([1], &[true])?, SwitchOutcome::Switched);
        // Whatever still used the old NIC would now hang.
        cluster.cut(1, Primary);
        let new = create(comm, "new", &pair)?;
        assert_eq!([comm.world().nic(), old.nic(), new.nic()], [Backup, expected, expected]);
        assert_eq!([comm.nic_of(0), comm.nic_of(1)], [Primary, Backup]);
        [&old, &new, comm.world()].into_iter().for_each(assert_works);

        cluster.restore(1, Primary);
        assert_eq!(comm.switch_nic([1], &[false])?, SwitchOutcome::Switched);
        cluster.cut(1, Backup);
        [&old, &new, comm.world()].into_iter().for_each(assert_works);
        Ok([comm.world().nic(), old.nic(), new.nic()])
    });
    assert_eq!(outcome.unwrap(), [[Primary; 3]; 4]);
}

#[test]
fn one_ranks_refusal_leaves_every_group_where_it_was() {
    let cluster = LocalCluster::new(4);
    cluster.cut(3, Backup);
    let outcome = cluster.run(&config(), |comm| {
        let pair = create(comm, "pair", if comm.rank().get() < 2 { &[0, 1] } else { &[2, 3] })?;
        let error = fails(comm.switch_nic(0..4, &[true; 4]), ErrorKind::Nic, "backup link is cut");
        assert_eq!(blamed(&error), [3]);
        [&pair, comm.world()].into_iter().for_each(assert_works);
        Ok([pair.nic(), comm.world().nic(), comm.nic_of(0)])
    });
    assert_eq!(outcome.unwrap(), [[Primary; 3]; 4]);
}
