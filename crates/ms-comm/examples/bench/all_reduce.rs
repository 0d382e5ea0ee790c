//! A 16 MiB all-reduce on bare gloo, on ms-comm, and on ms-comm with fail-over armed. They
//! take turns in the same processes, so that noise falls on them alike.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::time::Instant;

use ms_comm::{Communicator, Config, Failover, Launch, Nic, ReduceOp};
use serde_json::json;

use crate::Result;

const ELEMENTS: usize = 4 << 20;
const WARM_UP: usize = 6;
const SIDES: usize = 5;

pub(crate) fn run(library: &str, folder: &str, runs: usize) -> Result<()> {
    let launch = Launch::detect()?;
    let (rank, size, folder) = (launch.rank(), launch.world_size(), CString::new(folder)?);
    // SAFETY: the library is `bare.cc`, which has these signatures, and is never unloaded.
    let bare = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library)?));
        let connect =
            library.get::<unsafe extern "C" fn(c_int, c_int, *const c_char)>(b"bare_connect")?;
        connect(rank.get() as c_int, size as c_int, folder.as_ptr());
        *library.get::<unsafe extern "C" fn(*mut f32, usize)>(b"bare_all_reduce")?
    };
    let plain = Communicator::init(&launch, Config::new())?;
    let mut port = [std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().into(); 1];
    plain.world().broadcast::<[u32; 1]>(&mut port, 0)?;
    let second = Launch::manual(rank, size, ([127, 0, 0, 1], port[0] as u16).into(), "armed")?;
    let armed = Communicator::init(
        &second,
        Config::new().nic(Nic::Backup, "127.0.0.2").failover(Failover::new()),
    )?;

    let (mut data, mut times) = (vec![0.0_f32; ELEMENTS], [const { Vec::new() }; SIDES]);
    let mut input = data.clone();
    // A stride that changes with the turn gives every side every predecessor.
    let order = |turn: usize| (0..SIDES).map(move |place| (turn + place * (1 + turn % 4)) % SIDES);
    for side in (0..runs + WARM_UP).flat_map(order) {
        input.fill(1.0);
        data.fill(1.0);
        plain.world().barrier()?;
        let start = Instant::now();
        match side {
            // SAFETY: the count is the vector's.
            0 => unsafe { bare(data.as_mut_ptr(), data.len()) },
            1 => plain.world().all_reduce(&mut data, ReduceOp::Sum)?,
            2 => armed.world().all_reduce(&mut data, ReduceOp::Sum)?,
            3 => plain.world().all_reduce_into(&input, &mut data, ReduceOp::Sum)?,
            _ => armed.world().all_reduce_into(&input, &mut data, ReduceOp::Sum)?,
        }
        // The slowest rank's time, which is when the job can go on.
        let mut seconds = [start.elapsed().as_secs_f64()];
        plain.world().all_reduce(&mut seconds, ReduceOp::Max)?;
        times[side].push(seconds[0]);
        assert!(data.iter().step_by(997).all(|sum| *sum == size as f32), "a wrong sum");
    }
    if rank.get() == 0 {
        let [bare, plain, armed, plain_into, armed_into] =
            times.map(|times| times[WARM_UP..].to_vec());
        let status = std::fs::read_to_string("/proc/self/status")?;
        let peak = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        let peak_mb = peak.ok_or("no VmHWM")?.parse::<f64>()? * 1024.0 / 1e6;
        println!(
            "{}",
            json!({"bare": bare, "plain": plain, "armed": armed, 
"plain_into": plain_into, "armed_into": armed_into, "peak_mb": [peak_mb]})
        );
    }
    armed.release()?;
    Ok(plain.release()?)
}
