//! The measurements of `cargo xtask bench comm`. Each prints seconds as JSON.

mod all_reduce;

use std::net::TcpListener;
use std::sync::{Arc, Barrier};
use std::thread;
use std::time::{Duration, Instant};

use ms_comm::backend::{Backend, Call, Capabilities, Channel, Setup, Transfer};
use ms_comm::{Communicator, Config, Launch, LocalCluster, Mesh, ReduceOp};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// An engine that does nothing, so that all the time measured is ms-comm's own.
struct Idle;

impl Backend for Idle {
    fn capabilities(&self) -> Capabilities {
        Capabilities::new("idle")
    }

    fn connect(&self, _: &Setup<'_>) -> ms_comm::Result<Arc<dyn Channel>> {
        Ok(Arc::new(Self))
    }
}

impl Channel for Idle {
    fn collective(&self, _: &mut Call<'_>) -> ms_comm::Result<()> {
        Ok(())
    }

    fn exchange(&self, _: &mut [Transfer<'_>], _: u8, _: Duration) -> ms_comm::Result<()> {
        Ok(())
    }

    fn abort(&self) {}
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["all-reduce", library, folder, runs] => all_reduce::run(library, folder, runs.parse()?),
        ["call"] => call(),
        ["rendezvous", ranks] => rendezvous(ranks.parse()?),
        _ => {
            Err("usage: bench all-reduce BARE_LIBRARY FOLDER RUNS | call | rendezvous RANKS".into())
        }
    }
}

fn call() -> Result<()> {
    const CALLS: u32 = 200_000;
    let times = LocalCluster::new(1).run(&Config::new().backend(Arc::new(Idle)), |comm| {
        let batch = |_| {
            let start = Instant::now();
            (0..CALLS)
                .try_for_each(|_| comm.world().all_reduce(&mut [0.0_f32; 2], ReduceOp::Sum))?;
            Ok(start.elapsed().as_secs_f64() / f64::from(CALLS))
        };
        (0..9).map(batch).collect::<ms_comm::Result<Vec<_>>>()
    })?;
    println!("{}", json!({"call": times[0]}));
    Ok(())
}

/// Ranks are threads, each with its own TCP connection to the store.
fn rendezvous(size: u32) -> Result<()> {
    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let ready = Barrier::new(size as usize);
    let run_rank = |rank: u32| -> Result<[Instant; 3]> {
        let launch = Launch::manual(rank.into(), size, address, "bench")?;
        ready.wait();
        let start = Instant::now();
        let config = Config::new().backend(Arc::new(Idle)).setup_timeout(Duration::from_secs(30));
        let comm = Communicator::init(&launch, config)?;
        let joined = Instant::now();
        let mesh = Mesh::new(&comm, 8, 4)?;
        let created = Instant::now();
        assert_eq!((mesh.tensor.rank().get(), mesh.data.size()), (rank % 8, size / 32));
        comm.release()?;
        Ok([start, joined, created])
    };
    let marks = thread::scope(|scope| {
        let threads: Vec<_> = (0..size).map(|rank| scope.spawn(move || run_rank(rank))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().map_err(|_| "a rank panicked")?)
            .collect::<Result<Vec<_>>>()
    })?;
    let first = marks.iter().map(|marks| marks[0]).min().ok_or("no ranks")?;
    let last = marks.iter().map(|marks| marks[2]).max().ok_or("no ranks")?;
    let joined = marks.iter().map(|marks| marks[1]).max().ok_or("no ranks")?;
    let [join, all] = [joined, last].map(|end| (end - first).as_secs_f64());
    println!("{}", json!({"join": [join], "all": [all]}));
    Ok(())
}
