//! Runs another program, without a shell and within a time limit.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process_group};

const MAX_OUTPUT: u64 = 4 << 20;

pub(crate) enum Outcome {
    Ended { succeeded: bool, stdout: String, stderr: String },
    TimedOut,
    NotStarted(io::Error),
}

pub(crate) fn run(command: &mut Command, limit: Duration) -> Outcome {
    tracing::debug!(program = ?command.get_program(), "running");
    let started = Instant::now();
    let command =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => return Outcome::NotStarted(error),
    };
    let group = Pid::from_child(&child);
    let (stdout, stderr) = (
        in_background(child.stdout.take().map(drain)),
        in_background(child.stderr.take().map(drain)),
    );
    // A process stuck inside a driver cannot be killed, so nothing here waits for it without a limit.
    let status = in_background(Some(move || child.wait())).recv_timeout(limit);
    let Ok(Ok(status)) = status else {
        let _ = kill_process_group(group, Signal::KILL);
        return Outcome::TimedOut;
    };
    let text = |pipe: mpsc::Receiver<String>| {
        pipe.recv_timeout(limit.saturating_sub(started.elapsed())).unwrap_or_default()
    };
    Outcome::Ended { succeeded: status.success(), stdout: text(stdout), stderr: text(stderr) }
}

fn in_background<T: Send + 'static>(
    work: Option<impl FnOnce() -> T + Send + 'static>,
) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || work.map(|work| sender.send(work()).is_ok()));
    receiver
}

fn drain(mut pipe: impl Read) -> impl FnOnce() -> String {
    move || {
        let mut bytes = Vec::new();
        let _ = (&mut pipe)
            .take(MAX_OUTPUT)
            .read_to_end(&mut bytes)
            .and_then(|_| io::copy(&mut pipe, &mut io::sink()));
        String::from_utf8_lossy(&bytes).into_owned()
    }
}
