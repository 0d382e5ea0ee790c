//! Exceptions, aborts and fatal signals, with their stacks.

use super::stack::Frame;

/// An error that may have ended a process.
#[derive(Clone, Debug, PartialEq)]
pub struct Exception {
    /// What reported it.
    pub origin: Origin,
    /// The exceptions that led to each other, the earliest first. Never empty.
    pub chain: Vec<Raised>,
    /// Nothing caught it. Otherwise the program may have logged it and gone on.
    pub is_uncaught: bool,
}

/// What reported an [`Exception`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The interpreter, or a logger.
    Python,
    /// The C++ runtime or a watchdog thread. The process then aborts.
    Cpp,
    /// A handler of the signal with this number.
    Signal(u8),
}

/// One link of an [`Exception`].
#[derive(Clone, Debug, PartialEq)]
pub struct Raised {
    /// Where its message begins.
    pub line: u32,
    /// The class and the message, with the lines that continue it.
    pub text: String,
    /// Outermost first.
    pub frames: Vec<Frame>,
}

/// What an error says of other processes. An error with none is the speaker's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Symptom {
    /// A check found that ranks issue different collectives.
    Disagreed,
    /// It waited for a peer in vain.
    TimedOut,
    /// A peer went away.
    LostPeer,
    /// It was told to stop.
    Stopped,
    /// A launcher or driver says that one of its processes failed.
    Relayed,
    /// A communication library failed, and gave no reason.
    Unexplained,
}

impl Raised {
    /// The first line of the message.
    pub fn headline(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    /// The class without its module, as in `KeyError`.
    pub fn class(&self) -> &str {
        let name = self.headline().split([':', '(']).next().unwrap_or_default();
        name.rsplit('.').next().unwrap_or_default()
    }
}
