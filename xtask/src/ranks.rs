//! Building ms-comm's example programs, and running them as the ranks of a job.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::process;
use crate::workspace::Workspace;

/// Fails unless each program runs, and names the Debian packages of those that do not.
pub(crate) fn require(programs: &[(&str, &str, &str)]) -> Result<()> {
    let is_missing = |(program, argument, _): &&(&str, &str, &str)| {
        !Command::new(program).arg(argument).output().is_ok_and(|output| output.status.success())
    };
    let missing: Vec<_> = programs.iter().filter(is_missing).map(|needed| needed.2).collect();
    ensure!(missing.is_empty(), "this needs the Debian packages: {}", missing.join(" "));
    Ok(())
}

/// Builds one of ms-comm's examples on gloo, optimised.
pub(crate) fn release_example(workspace: &Workspace, name: &str) -> Result<PathBuf> {
    let build =
        ["build", "--release", "--package", "ms-comm", "--features", "gloo", "--example", name];
    process::run(&mut workspace.cargo(&build))?;
    Ok(workspace.target.join("release/examples").join(name))
}

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// The processes of one job. Dropping it kills those that are left.
pub(crate) struct Ranks {
    children: Vec<Child>,
    lines: Receiver<(usize, String)>,
    unread: Vec<(usize, Value)>,
}

impl Ranks {
    /// `store` is the address on which rank 0 listens.
    pub(crate) fn start(
        size: usize,
        store: &str,
        command: impl Fn(usize) -> Command,
    ) -> Result<Self> {
        let (sender, lines) = mpsc::channel();
        let mut ranks = Self { children: Vec::new(), lines, unread: Vec::new() };
        for rank in 0..size {
            let mut command = command(rank);
            command.env("RANK", rank.to_string()).env("WORLD_SIZE", size.to_string());
            command.env("MS_COMM_ADDR", store).stdin(Stdio::piped()).stdout(Stdio::piped());
            let line = process::describe(&command);
            let mut child = command.spawn().with_context(|| format!("cannot start `{line}`"))?;
            let (stdout, sender) = (child.stdout.take().context("no pipe")?, sender.clone());
            ranks.children.push(child);
            let mut lines = BufReader::new(stdout).lines().map_while(Result::ok);
            thread::spawn(move || lines.try_for_each(|line| sender.send((rank, line))));
        }
        Ok(ranks)
    }

    pub(crate) fn on_loopback(size: usize, command: impl Fn(usize) -> Command) -> Result<Self> {
        Self::start(size, &format!("127.0.0.1:{}", free_port()?), command)
    }

    /// Writes a line to rank 0.
    pub(crate) fn order(&mut self, order: &str) -> Result<()> {
        Ok(writeln!(self.children[0].stdin.as_mut().context("no pipe")?, "{order}")?)
    }

    pub(crate) fn kill(&mut self, rank: usize) -> Result<()> {
        Ok(self.children[rank].kill()?)
    }

    /// The next JSON line with that `event` from each of `ranks`.
    pub(crate) fn expect(
        &mut self,
        event: &str,
        ranks: &[usize],
        limit: Duration,
    ) -> Result<Vec<Value>> {
        let (deadline, mut found) = (Instant::now() + limit, Vec::new());
        for &rank in ranks {
            found.push(loop {
                let is_it = |(from, line): &(usize, Value)| *from == rank && line["event"] == event;
                if let Some(place) = self.unread.iter().position(is_it) {
                    break self.unread.remove(place).1;
                }
                let left = deadline.saturating_duration_since(Instant::now());
                let Ok((from, line)) = self.lines.recv_timeout(left) else {
                    bail!("rank {rank} hangs or has died: no `{event}` within {limit:?}");
                };
                let line: Value = serde_json::from_str(&line).with_context(|| line.clone())?;
                ensure!(
                    event == "error" || line["event"] != "error",
                    "rank {from}: {}",
                    line["message"]
                );
                self.unread.push((from, line));
            });
        }
        Ok(found)
    }

    /// Whether a line with that `event` has arrived that nobody expected.
    pub(crate) fn has_unread(&self, event: &str) -> bool {
        self.unread.iter().any(|(_, line)| line["event"] == event)
    }

    /// Waits for every rank to end with `status`, and returns what they printed.
    pub(crate) fn finish(mut self, status: i32, limit: Duration) -> Result<String> {
        let deadline = Instant::now() + limit;
        for (rank, child) in self.children.iter_mut().enumerate() {
            while child.try_wait()?.is_none() {
                ensure!(Instant::now() < deadline, "rank {rank} has not ended within {limit:?}");
                thread::sleep(Duration::from_millis(20));
            }
            let ended = child.wait()?;
            ensure!(ended.code() == Some(status), "rank {rank} ended with {ended}, not {status}");
        }
        Ok(self.lines.iter().map(|(_, line)| line + "\n").collect())
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        for child in &mut self.children {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}
