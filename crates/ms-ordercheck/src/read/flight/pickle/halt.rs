//! Why the machine stopped, and the words for it.

use super::opcode::OBJECT_OPCODES;
use crate::read::fault::Fault;
use crate::read::flight::tree::TooLarge;

#[derive(Clone, Copy)]
pub(super) enum Halt {
    Stop,
    Cut,
    OutOfSlots,
    TooLarge,
    TooDeep,
    UnknownOpcode,
    UnknownProtocol,
    MissingValue,
    WrongContainer,
    BadMemoIndex,
}

impl From<TooLarge> for Halt {
    fn from(_: TooLarge) -> Self {
        Self::TooLarge
    }
}

impl Halt {
    pub(super) fn fault(self, bytes: &[u8], offset: usize) -> Fault {
        let cause = match self {
            Self::Cut => {
                return Fault::truncated(format!(
                    "the pickle breaks off after {} bytes",
                    bytes.len()
                ));
            }
            Self::UnknownOpcode => {
                match OBJECT_OPCODES.iter().find(|(opcode, _)| bytes.get(offset) == Some(opcode)) {
                    Some((_, name)) => &format!(
                        "its opcode {name} can run code and is refused; a dump is plain data"
                    ),
                    None => "this is no plain-data opcode",
                }
            }
            Self::Stop => "it stops before its end",
            Self::OutOfSlots | Self::TooLarge => TooLarge::CAUSE,
            Self::TooDeep => "it is nested too deeply",
            Self::UnknownProtocol => "its protocol is not 2 to 5",
            Self::MissingValue => "an opcode lacks its values",
            Self::WrongContainer => "items do not fit their container",
            Self::BadMemoIndex => "a memo index is out of range",
        };
        Fault::unreadable(format!("byte {offset} of the pickle: {cause}"))
    }
}
