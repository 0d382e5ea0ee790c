//! What a command draws when its standard error is a terminal, as progress bars require.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::FromRawFd;
use std::process::{Command, Stdio};
use std::ptr::null_mut;

use anyhow::Result;

/// Runs a command with its standard error on a new pseudo-terminal, and returns what it wrote there.
pub(crate) fn stderr_on_terminal(mut command: Command) -> Result<String> {
    let (mut screen, terminal) = open_terminal()?;
    let mut child = command.env("TERM", "xterm").stdout(Stdio::null()).stderr(terminal).spawn()?;
    // The command holds a copy of the terminal, and reading ends only when all copies are closed.
    drop(command);
    let mut drawn = Vec::new();
    let read = screen.read_to_end(&mut drawn);
    child.wait()?;
    match read {
        // Linux reports the closed terminal as EIO, not as the end of the file.
        Err(error) if error.raw_os_error() != Some(libc::EIO) => Err(error.into()),
        _ => Ok(String::from_utf8_lossy(&drawn).into_owned()),
    }
}

#[expect(unsafe_code, reason = "the standard library has no pseudo-terminals")]
fn open_terminal() -> io::Result<(File, File)> {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: the first two pointers are to live locals, and the others may be null.
    if unsafe { libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()) } < 0
    {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: both descriptors were just opened, and nothing else owns them.
    Ok(unsafe { (File::from_raw_fd(screen), File::from_raw_fd(terminal)) })
}
