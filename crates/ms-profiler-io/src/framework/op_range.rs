//! `mindspore.op_range`: little-endian records of a type, a length and a value.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use crate::{Error, ErrorKind, Result, input};

const MAX_RECORD: u32 = 16 << 20;
/// A 16-bit type and a 32-bit length.
const HEAD_BYTES: usize = 6;

/// A span of the framework's own work. [`TimeParameters`](crate::TimeParameters) converts its ticks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpRange {
    /// The thread.
    pub thread: u64,
    /// Ties the span to the device work that it launched.
    pub flow: u64,
    /// The step.
    pub step: u64,
    /// The counter at the start.
    pub start_ticks: u64,
    /// The counter at the end.
    pub end_ticks: u64,
    /// The process.
    pub process: i32,
    /// An index into the writing version's list of modules.
    pub module_index: u16,
    /// An index into its list of events.
    pub event_index: u16,
    /// An index into its list of stages.
    pub stage_index: u16,
    /// The level of detail at which the span is recorded.
    pub level: i8,
    /// Whether the module and event are given as text, not as indices.
    pub is_graph_data: bool,
    /// Whether the span is a whole stage.
    pub is_stage: bool,
    /// Whether the span is a Python frame.
    pub is_stack: bool,
    /// The operator's or frame's name. An absent text is empty.
    pub name: String,
    /// The name with its scope.
    pub full_name: String,
    /// The module's name.
    pub module: String,
    /// The event's name.
    pub event: String,
    /// Free-form details.
    pub custom_info: String,
}

impl OpRange {
    /// The file's name in `FRAMEWORK`.
    pub const FILE_NAME: &str = "mindspore.op_range";

    /// Streams the file. After an error, `visit` has had every record before the bad one.
    pub fn read(path: impl AsRef<Path>, mut visit: impl FnMut(Self)) -> Result<()> {
        let path = path.as_ref();
        let mut source = BufReader::new(input::open_binary(path)?);
        let (mut offset, mut value) = (0_u64, Vec::new());
        loop {
            let failed = |cause| {
                Error::reading(path, &cause).near(format_args!("the record at byte {offset}"))
            };
            let fault = |kind, what| {
                Error::new(kind, format!("the record at byte {offset} {what}")).at(path)
            };
            if source.fill_buf().map_err(failed)?.is_empty() {
                return Ok(());
            }
            let mut head = [0; HEAD_BYTES];
            source.read_exact(&mut head).map_err(failed)?;
            let [_, _, length @ ..] = head;
            let length = u32::from_le_bytes(length);
            if length > MAX_RECORD {
                return Err(fault(ErrorKind::TooLarge, "claims more than 16 MiB"));
            }
            value.clear();
            source.by_ref().take(length.into()).read_to_end(&mut value).map_err(failed)?;
            if value.len() < length as usize {
                return Err(fault(ErrorKind::CutOff, "is cut off"));
            }
            let range = Self::decode(&value);
            visit(range.ok_or_else(|| fault(ErrorKind::Invalid, "is shorter than its fields"))?);
            offset += (HEAD_BYTES + value.len()) as u64;
        }
    }

    fn decode(mut bytes: &[u8]) -> Option<Self> {
        let rest = &mut bytes;
        let mut range = Self {
            thread: u64::from_le_bytes(take(rest)?),
            flow: u64::from_le_bytes(take(rest)?),
            step: u64::from_le_bytes(take(rest)?),
            start_ticks: u64::from_le_bytes(take(rest)?),
            end_ticks: u64::from_le_bytes(take(rest)?),
            process: i32::from_le_bytes(take(rest)?),
            module_index: u16::from_le_bytes(take(rest)?),
            event_index: u16::from_le_bytes(take(rest)?),
            stage_index: u16::from_le_bytes(take(rest)?),
            level: i8::from_le_bytes(take(rest)?),
            is_graph_data: take(rest)? != [0],
            is_stage: take(rest)? != [0],
            is_stack: take(rest)? != [0],
            ..Self::default()
        };
        while !rest.is_empty() {
            let (kind, length) = (u16::from_le_bytes(take(rest)?), u32::from_le_bytes(take(rest)?));
            let text = rest.split_off(..length as usize)?;
            let field = match kind {
                13 => &mut range.name,
                14 => &mut range.full_name,
                15 => &mut range.module,
                16 => &mut range.event,
                17 => &mut range.custom_info,
                _ => continue,
            };
            *field = String::from_utf8_lossy(text).into_owned();
        }
        Some(range)
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}
