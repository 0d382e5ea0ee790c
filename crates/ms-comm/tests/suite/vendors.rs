//! NCCL and HCCL against `tests/doubles/vendor.c`, which shows how C reads our calls.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsString, c_int};
use std::sync::Arc;

use ms_comm::ErrorKind::{Engine, InvalidArgument, MissingLibrary, Unsupported};
use ms_comm::backend::{Backend, Hccl, Nccl};
use ms_comm::{
    Communicator, GroupOptions, LocalCluster, Nic, ReduceOp, Result, SwitchOutcome, Transfer, bf16,
};
use serde_json::json;

use crate::support::{blamed, config, create, fails};

fn double() -> OsString {
    std::env::var_os("MS_COMM_VENDOR_DOUBLE").expect("run this through `cargo xtask engines`")
}

fn function<F: Copy>(name: &str) -> F {
    // SAFETY: the callers give the signatures of `vendor.c`, which the back end keeps loaded.
    unsafe { *libloading::Library::new(double()).unwrap().get(name.as_bytes()).unwrap() }
}

/// The calls that this thread has made since it last asked.
fn notes() -> String {
    let mut text = [0; 8192];
    function::<extern "C" fn(&mut [u8; 8192])>("double_take_notes")(&mut text);
    CStr::from_bytes_until_nul(&text).unwrap().to_string_lossy().into_owned()
}

fn hccl() -> Arc<dyn Backend> {
    // SAFETY: the double implements both interfaces.
    Arc::new(unsafe { Hccl::load_from(&double(), &double(), 0) }.unwrap())
}

/// Rank 1's notes.
fn on_two(backend: Arc<dyn Backend>, work: impl Fn(&Communicator) -> Result<()> + Sync) -> String {
    let config = config().backend(backend);
    LocalCluster::new(2).run(&config, |comm| work(comm).map(|()| notes())).unwrap().remove(1)
}

fn every_operation(comm: &Communicator) -> Result<()> {
    let (world, peer) = (comm.world(), 1 - comm.rank().get());
    let (mut three, mut six) = (comm.upload(&[1.0_f32, 2.0, 3.0])?, comm.upload(&[0.0_f32; 6])?);
    assert_eq!(three.to_vec()?, [1.0, 2.0, 3.0]);
    fails(world.all_reduce(&mut [0_f32], ReduceOp::Sum), InvalidArgument, "device buffers");
    world.all_reduce(&mut comm.upload(&[bf16::ONE; 5])?, ReduceOp::Max)?;
    world.reduce(&mut three, ReduceOp::Min, 1)?;
    world.broadcast(&mut comm.upload(&[0_u8; 4])?, 1)?;
    world.all_gather(&three, &mut six)?;
    world.reduce_scatter(&six, &mut three, ReduceOp::Product)?;
    let receive = if peer == 0 { [4, 2] } else { [1, 5] };
    world.all_to_all_uneven(&three, &[1, 2], &mut six, &receive)?;
    world.batch(&mut [Transfer::send(&three, peer), Transfer::receive(&mut six, peer)])?;
    world.barrier()?;
    let failing = create(comm, "failing", &[0, 1])?;
    fails(
        failing.all_reduce(&mut comm.upload(&[0_i32; 13])?, ReduceOp::Sum),
        Engine,
        "staged failure (code 3)",
    );
    Ok(())
}

#[test]
fn a_missing_library_is_a_clear_error() {
    let absent = "libabsent-from-this-host.so".as_ref();
    // SAFETY: nothing is loaded.
    let (nccl, hccl) =
        unsafe { (Nccl::load_from(absent, absent, 0), Hccl::load_from(absent, absent, 0)) };
    fails(nccl.map(drop), MissingLibrary, "install NCCL");
    fails(hccl.map(drop), MissingLibrary, "install CANN");
}

#[test]
#[ignore = "needs the C double; run `cargo xtask engines`"]
fn nccl_gets_the_right_calls() {
    // SAFETY: the double implements both interfaces.
    let nccl = Arc::new(unsafe { Nccl::load_from(&double(), &double(), 0) }.unwrap());
    let expected = "\
all_reduce 5 type=9 op=2 in place on 1/2 blocking=0
reduce 3 type=7 op=3 root=1 on 1/2 blocking=0
broadcast 4 type=1 root=1 on 1/2 blocking=0
all_gather 3 type=7 apart on 1/2 blocking=0
reduce_scatter 3 type=7 op=1 apart on 1/2 blocking=0
[
send 4 type=1 peer=0 first=1
send 8 type=1 peer=1 first=2
recv 16 type=1 peer=0
recv 8 type=1 peer=1
]
[
send 12 type=1 peer=0 first=1
recv 24 type=1 peer=0
]
all_reduce 1 type=1 op=2 in place on 1/2 blocking=0
";
    assert_eq!(on_two(nccl, every_operation), expected);
}

#[test]
#[ignore = "needs the C double; run `cargo xtask engines`"]
fn hccl_gets_the_right_calls_and_configuration() {
    let expected = "\
all_reduce 5 type=11 op=2 in place on 1/2
reduce 3 type=4 op=3 root=1 on 1/2
broadcast 4 type=7 root=1 on 1/2
all_gather 3 type=4 apart on 1/2
reduce_scatter 3 type=4 op=1 apart on 1/2
all_to_all 1+2@1 type=4 4+2@4 type=4 on 1/2
send 3 type=4 peer=0
recv 6 type=4 peer=0
barrier on 1/2
";
    assert_eq!(on_two(hccl(), every_operation), expected);
    let configured = on_two(hccl(), |comm| {
        let keys = json!({"hccl_buffer_size": 400, "hccl_op_expansion_mode": "AIV", "qos_service_level": 4});
        // SAFETY: the double never uses a stream.
        let stream = unsafe { ms_comm::DeviceStream::from_raw(0x99) };
        let options =
            GroupOptions::new().hccl_config(serde_json::from_value(keys).unwrap()).stream(stream);
        let group = comm.create_group("g", [1, 0], options)?;
        assert!(group.communicator_name().contains("/2 buffer=400"));
        fails(
            group.all_reduce(&mut comm.upload(&[0_f64])?, ReduceOp::Sum),
            Unsupported,
            "no Sum of F64",
        );
        group.barrier()
    });
    let expected = "barrier on 0/2 buffer=400 deterministic=-1 expansion=3 class=-1 level=4 and a foreign stream\n";
    assert_eq!(configured, expected);
}

#[test]
#[ignore = "needs the C double; run `cargo xtask engines`"]
fn hccl_is_asked_with_group_ranks_and_new_groups_follow() {
    let asked = on_two(hccl(), |comm| {
        create(comm, "reversed", &[1, 0])?.barrier()?;
        fails(comm.switch_nic([0, 1], &[true, false]), InvalidArgument, "opposite ways");
        assert_eq!(comm.switch_nic([1], &[true])?, SwitchOutcome::Requested);
        assert_eq!(create(comm, "new", &[comm.rank().get()])?.nic(), comm.nic_of(comm.rank()));
        comm.world().barrier()
    });
    let expected = "\
barrier on 0/2
barrier on 1/2
switch 1 backup=1 on 1/2
switch 0 backup=1 on 0/2
barrier on 0/1
switch 0 backup=1 on 0/1
barrier on 1/2
";
    assert_eq!(asked, expected);
}

#[test]
#[ignore = "needs the C double; run `cargo xtask engines`"]
fn when_hccl_refuses_one_group_the_others_are_moved_back() {
    let asked = on_two(hccl(), |comm| {
        create(comm, "reversed", &[1, 0])?;
        if comm.rank().get() == 0 {
            function::<extern "C" fn(c_int)>("double_refuse_switch_after")(1);
        }
        assert_eq!(blamed(&fails(comm.switch_nic([1], &[true]), Engine, "code 4")), [0]);
        assert_eq!(comm.world().nic(), Nic::Primary);
        Ok(())
    });
    assert!(asked.ends_with("switch 1 backup=0 on 1/2\nswitch 0 backup=0 on 0/2\n"), "{asked}");
}
