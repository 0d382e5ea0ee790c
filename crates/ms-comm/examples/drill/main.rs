//! One of the four ranks of a fault drill on gloo, for `cargo xtask failover` and `engines`.
//!
//! It checks operations without end, takes orders on rank 0's standard input, and prints one JSON
//! object a line. It stops when that input closes.

mod workload;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use ms_comm::backend::{Backend, Capabilities, Channel, Gloo, Setup};
use ms_comm::{Communicator, Config, Error, ErrorKind, Failover, Group, Launch, Nic, Result};
use serde_json::json;

/// gloo, except that it can be told to refuse the group that is prepared last on rank 2.
#[derive(Default)]
struct Refusing {
    gloo: Gloo,
    refuses: AtomicBool,
}

impl Backend for Refusing {
    fn capabilities(&self) -> Capabilities {
        self.gloo.capabilities()
    }

    fn connect(&self, setup: &Setup<'_>) -> Result<Arc<dyn Channel>> {
        if setup.name() == "high" && self.refuses.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorKind::Nic, "an injected refusal"));
        }
        self.gloo.connect(setup)
    }
}

fn main() {
    if let Err(error) = run() {
        println!(
            "{}",
            json!({"event": "error", "message": error.to_string(), "ranks": error.ranks()})
        );
        std::process::exit(1);
    }
}

fn run() -> Result<()> {
    let backend = Arc::new(Refusing::default());
    let mut config = Config::from_env()?.backend(backend.clone());
    if std::env::args().any(|word| word == "armed") {
        config = config.failover(Failover::new().on_switch(|event| {
            println!(
                "{}",
                json!({"event": "failover", "to": event.to, "suspects": event.suspects})
            );
        }));
    }
    let comm = Communicator::init(&Launch::detect()?, config)?;
    let groups = workload::create_groups(&comm)?;
    let (sender, orders) = mpsc::channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(io::Result::ok).try_for_each(|line| sender.send(line))
    });

    let (mut wrong, mut longest) = (0, Duration::ZERO);
    for step in 0.. {
        let start = Instant::now();
        wrong += workload::step(&groups, step)?;
        let order = share_order(comm.world(), &orders)?;
        longest = longest.max(start.elapsed());
        match order.split_whitespace().collect::<Vec<_>>()[..] {
            ["report"] => {
                let nics: Vec<_> = groups.iter().map(Group::nic).collect();
                let both_up =
                    [Nic::Primary, Nic::Backup].iter().all(|n| comm.is_up(*n) == Some(true));
                let longest_ms = std::mem::take(&mut longest).as_secs_f64() * 1e3;
                let report = json!({"event": "report", "step": step, "wrong": wrong,
                    "longest_ms": longest_ms, "nics": nics, "both_up": both_up});
                println!("{report}");
            }
            [verb @ ("switch" | "refuse"), nic] => {
                backend
                    .refuses
                    .store(verb == "refuse" && comm.rank().get() == 2, Ordering::Relaxed);
                let outcome = comm.switch_nic(0..4, &[nic == "backup"; 4]);
                backend.refuses.store(false, Ordering::Relaxed);
                let outcome =
                    outcome.map_or_else(|error| error.to_string(), |done| format!("{done:?}"));
                println!("{}", json!({"event": "switch", "outcome": outcome}));
            }
            ["compute", seconds] if comm.rank().get() == 1 => {
                let (start, seconds) = (Instant::now(), seconds.parse().unwrap_or(0));
                while start.elapsed().as_secs() < seconds {}
            }
            ["stop"] => break,
            _ => {}
        }
    }
    comm.release()
}

fn share_order(world: &Group, orders: &mpsc::Receiver<String>) -> Result<String> {
    let order = orders.try_recv().unwrap_or_else(|error| match error {
        mpsc::TryRecvError::Empty => String::new(),
        mpsc::TryRecvError::Disconnected => "stop".to_owned(),
    });
    let mut bytes = format!("{order:32.32}").into_bytes();
    world.broadcast(&mut bytes, 0)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
