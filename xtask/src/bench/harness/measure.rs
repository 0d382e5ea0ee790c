//! The wall time and peak memory of one run of a command.

use std::io::{self, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::process;

const BYTES_PER_MAXRSS_UNIT: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };

pub(crate) struct Run {
    pub(crate) wall: Duration,
    /// Peak resident memory of the largest process, the command or a child that it waited for.
    /// Linux starts this figure at xtask's own peak, so benchmarks must keep large data out of xtask.
    pub(crate) peak_mb: f64,
    pub(crate) stdout: String,
    status: ExitStatus,
    stderr: String,
}

impl Run {
    /// Fails, showing the command's standard error, unless it exited with `code`.
    pub(crate) fn expect_exit(&self, code: i32) -> Result<()> {
        let Self { status, stderr, .. } = self;
        ensure!(status.code() == Some(code), "expected exit status {code}, got {status}\n{stderr}");
        Ok(())
    }
}

/// Runs a command to its end. Its exit status is for the caller to judge.
pub(crate) fn measure(command: &mut Command) -> Result<Run> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let start = Instant::now();
    let mut child = command
        .spawn()
        .with_context(|| format!("cannot start `{}`", process::describe(command)))?;
    let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("no pipes")?;
    // Both pipes are drained meanwhile, or a full one would block the command.
    let stdout = thread::spawn(|| read_text(stdout));
    let stderr = thread::spawn(|| read_text(stderr));
    let (status, usage) = wait_with_usage(child)?;
    Ok(Run {
        wall: start.elapsed(),
        peak_mb: usage.ru_maxrss as f64 * BYTES_PER_MAXRSS_UNIT / 1e6,
        stdout: stdout.join().expect("reading a pipe does not panic")?,
        status,
        stderr: stderr.join().expect("reading a pipe does not panic")?,
    })
}

fn read_text(mut pipe: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    pipe.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[expect(unsafe_code, reason = "the standard library does not report a child's memory")]
fn wait_with_usage(child: Child) -> io::Result<(ExitStatus, libc::rusage)> {
    let mut status = 0;
    // SAFETY: `rusage` holds only integers, so all zeros is a valid value.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: both pointers are to live locals, and owning `child` means nobody else reaps it.
    while unsafe { libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok((ExitStatus::from_raw(status), usage))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Run {
        measure(Command::new("sh").args(["-c", script])).unwrap()
    }

    #[test]
    fn time_output_and_status_are_the_commands() {
        let run = shell("sleep 0.1; echo answer; echo complaint >&2; exit 3");
        assert!(run.wall >= Duration::from_millis(100));
        assert_eq!(run.stdout, "answer\n");
        assert!(run.expect_exit(3).is_ok());
        assert!(run.expect_exit(0).unwrap_err().to_string().contains("complaint"));
    }

    #[test]
    fn peak_memory_belongs_to_one_run() {
        let large = shell("dd if=/dev/zero of=/dev/null bs=100000000 count=1");
        assert!((100.0..150.0).contains(&large.peak_mb), "{}", large.peak_mb);
        assert!(shell("true").peak_mb < 50.0);
    }
}
