//! Runs the plain-data part of pickle protocols 2 to 5. Opcodes that import, build or call objects are refused.

use super::Parsed;
use super::key::Key;
use super::tree::{MAX_VALUES, TextId, TooLarge, Tree, Value};
use crate::read::fault::Fault;

/// torch puts all entries on the stack at once, so this is also the largest ring.
const MAX_STACK: usize = 1 << 22;
const MAX_NESTING: usize = 1 << 10;
/// Writers number the memo from 0 or 1 without holes, so a far higher index is damage.
const MAX_MEMO_HOLES: usize = 256;

pub(super) const PROTO: u8 = 0x80;
const FRAME: u8 = 0x95;
const STOP: u8 = b'.';
const MARK: u8 = b'(';
const POP: u8 = b'0';
const POP_MARK: u8 = b'1';
const DUP: u8 = b'2';
const NONE: u8 = b'N';
const NEWTRUE: u8 = 0x88;
const NEWFALSE: u8 = 0x89;
const BININT: u8 = b'J';
const BININT1: u8 = b'K';
const BININT2: u8 = b'M';
const LONG1: u8 = 0x8a;
const LONG4: u8 = 0x8b;
const BINFLOAT: u8 = b'G';
const SHORT_BINUNICODE: u8 = 0x8c;
const BINUNICODE: u8 = b'X';
const BINUNICODE8: u8 = 0x8d;
const SHORT_BINSTRING: u8 = b'U';
const BINSTRING: u8 = b'T';
const SHORT_BINBYTES: u8 = b'C';
const BINBYTES: u8 = b'B';
const BINBYTES8: u8 = 0x8e;
const BYTEARRAY8: u8 = 0x96;
const EMPTY_LIST: u8 = b']';
const LIST: u8 = b'l';
const APPEND: u8 = b'a';
const APPENDS: u8 = b'e';
const EMPTY_TUPLE: u8 = b')';
const TUPLE: u8 = b't';
const TUPLE1: u8 = 0x85;
const TUPLE3: u8 = 0x87;
const EMPTY_SET: u8 = 0x8f;
const ADDITEMS: u8 = 0x90;
const FROZENSET: u8 = 0x91;
const EMPTY_DICT: u8 = b'}';
const DICT: u8 = b'd';
const SETITEM: u8 = b's';
const SETITEMS: u8 = b'u';
const BINPUT: u8 = b'q';
const LONG_BINPUT: u8 = b'r';
const MEMOIZE: u8 = 0x94;
const BINGET: u8 = b'h';
const LONG_BINGET: u8 = b'j';

const OBJECT_OPCODES: [(u8, &str); 13] = [
    (b'c', "GLOBAL"),
    (0x93, "STACK_GLOBAL"),
    (b'R', "REDUCE"),
    (b'b', "BUILD"),
    (b'i', "INST"),
    (b'o', "OBJ"),
    (0x81, "NEWOBJ"),
    (0x92, "NEWOBJ_EX"),
    (b'P', "PERSID"),
    (b'Q', "BINPERSID"),
    (0x82, "EXT1"),
    (0x83, "EXT2"),
    (0x84, "EXT4"),
];

enum Halt {
    Cut,
    Opcode(u8),
    Damaged(&'static str),
}

impl From<TooLarge> for Halt {
    fn from(_: TooLarge) -> Self {
        Self::Damaged(TooLarge::CAUSE)
    }
}

impl Halt {
    fn into_fault(self, offset: usize, length: usize) -> Fault {
        let cause = match self {
            Self::Cut => {
                return Fault::truncated(format!("the pickle breaks off after {length} bytes"));
            }
            Self::Damaged(cause) => format!("the pickle is damaged: {cause}"),
            Self::Opcode(opcode) => match OBJECT_OPCODES.iter().find(|(known, _)| *known == opcode)
            {
                Some((_, name)) => format!(
                    "refused the pickle opcode {name}, which can run code; a dump is plain data"
                ),
                None => format!("the pickle is damaged: {opcode:#04x} is no plain-data opcode"),
            },
        };
        Fault::unreadable(format!("byte {offset}: {cause}"))
    }
}

const MISSING_VALUE: Halt = Halt::Damaged("an opcode lacks its values");

/// The bytes that are still to be read.
struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Halt> {
        let (first, rest) = self.0.split_first_chunk().ok_or(Halt::Cut)?;
        self.0 = rest;
        Ok(*first)
    }

    fn unsigned<const N: usize>(&mut self) -> Result<usize, Halt> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(&self.array::<N>()?);
        Ok(usize::try_from(u64::from_le_bytes(bytes)).unwrap_or(usize::MAX))
    }

    /// Bytes after their count of `N` bytes.
    fn counted<const N: usize>(&mut self) -> Result<&'a [u8], Halt> {
        let count = self.unsigned::<N>()?;
        self.0.split_off(..count).ok_or(Halt::Cut)
    }
}

#[derive(Default)]
pub(super) struct Machine {
    stack: Vec<Value>,
    /// Heights of the stack at which open containers begin.
    marks: Vec<usize>,
    memo: Vec<Option<Value>>,
    memo_writes: usize,
}

impl Machine {
    pub(super) fn run(&mut self, bytes: &[u8], tree: &mut Tree) -> Parsed {
        self.stack.clear();
        self.marks.clear();
        self.memo.clear();
        self.memo_writes = 0;
        match self.run_to_stop(bytes, tree) {
            Ok(root) => Parsed { root, fault: None },
            Err((halt, offset)) => {
                let root = self.salvage(tree).unwrap_or(Value::None);
                Parsed { root, fault: Some(halt.into_fault(offset, bytes.len())) }
            }
        }
    }

    fn run_to_stop(&mut self, bytes: &[u8], tree: &mut Tree) -> Result<Value, (Halt, usize)> {
        let mut input = Input(bytes);
        loop {
            let left = input.0.len();
            let halt = match self.step(&mut input, tree) {
                Ok(()) => continue,
                Err(Halt::Opcode(STOP)) => match self.stack[..] {
                    [root] if self.marks.is_empty() && input.0.trim_ascii().is_empty() => {
                        return Ok(root);
                    }
                    _ => Halt::Damaged("it stops before its end"),
                },
                Err(halt) => halt,
            };
            return Err((halt, bytes.len() - left));
        }
    }

    // Inlined so that the loop above keeps its state in registers.
    #[inline(always)]
    fn step(&mut self, input: &mut Input<'_>, tree: &mut Tree) -> Result<(), Halt> {
        let [opcode] = input.array()?;
        let value = match opcode {
            BINGET => self.recall(input.unsigned::<1>()?)?,
            LONG_BINGET => self.recall(input.unsigned::<4>()?)?,
            BINPUT => return self.remember(input.unsigned::<1>()?),
            LONG_BINPUT => return self.remember(input.unsigned::<4>()?),
            MEMOIZE => return self.remember(self.memo.len()),

            NONE => Value::None,
            NEWTRUE => Value::Bool(true),
            NEWFALSE => Value::Bool(false),
            BININT1 => Value::Int(u8::from_le_bytes(input.array()?).into()),
            BININT2 => Value::Int(u16::from_le_bytes(input.array()?).into()),
            BININT => Value::Int(i32::from_le_bytes(input.array()?).into()),
            LONG1 => long(input.counted::<1>()?),
            LONG4 => long(input.counted::<4>()?),
            BINFLOAT => Value::from_float(f64::from_be_bytes(input.array()?)),
            SHORT_BINUNICODE | SHORT_BINSTRING | SHORT_BINBYTES => {
                tree.add_text(input.counted::<1>()?)?
            }
            BINUNICODE | BINSTRING | BINBYTES => tree.add_text(input.counted::<4>()?)?,
            BINUNICODE8 | BINBYTES8 | BYTEARRAY8 => tree.add_text(input.counted::<8>()?)?,

            EMPTY_LIST | EMPTY_TUPLE | EMPTY_SET => Value::List(tree.add_container(&[])?),
            EMPTY_DICT => Value::Dict(tree.add_container(&[])?),
            TUPLE1..=TUPLE3 => {
                Value::List(self.collect(self.below_top(usize::from(opcode - TUPLE1) + 1)?, tree)?)
            }
            TUPLE | LIST | FROZENSET | DICT => {
                let start = self.pop_mark()?;
                let container = self.collect(start, tree)?;
                if opcode == DICT { Value::Dict(container) } else { Value::List(container) }
            }
            APPEND => return self.fill(self.below_top(1)?, false, tree),
            SETITEM => return self.fill(self.below_top(2)?, true, tree),
            APPENDS | ADDITEMS | SETITEMS => {
                let start = self.pop_mark()?;
                return self.fill(start, opcode == SETITEMS, tree);
            }

            MARK if self.marks.len() == MAX_NESTING => {
                return Err(Halt::Damaged("it is nested too deeply"));
            }
            MARK => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            POP | POP_MARK => {
                let height = if opcode == POP { self.below_top(1)? } else { self.pop_mark()? };
                self.stack.truncate(height);
                return Ok(());
            }
            DUP => *self.stack.last().ok_or(MISSING_VALUE)?,
            PROTO => {
                return match input.array()? {
                    [2..=5] => Ok(()),
                    _ => Err(Halt::Damaged("its protocol is not 2 to 5")),
                };
            }
            FRAME => return input.array::<8>().map(drop),
            _ => return Err(Halt::Opcode(opcode)),
        };
        if self.stack.len() == MAX_STACK {
            return Err(TooLarge.into());
        }
        self.stack.push(value);
        Ok(())
    }

    fn recall(&self, index: usize) -> Result<Value, Halt> {
        self.memo
            .get(index)
            .copied()
            .flatten()
            .ok_or(Halt::Damaged("it refers to a value that was never stored"))
    }

    #[inline]
    fn remember(&mut self, index: usize) -> Result<(), Halt> {
        let value = Some(*self.stack.last().ok_or(MISSING_VALUE)?);
        self.memo_writes += 1;
        if let Some(place) = self.memo.get_mut(index) {
            *place = value;
        } else if index < MAX_VALUES.min(self.memo_writes + MAX_MEMO_HOLES) {
            self.memo.resize(index, None);
            self.memo.push(value);
        } else {
            return Err(Halt::Damaged("a memo index is out of range"));
        }
        Ok(())
    }

    fn pop_mark(&mut self) -> Result<usize, Halt> {
        self.marks.pop().ok_or(MISSING_VALUE)
    }

    /// Where the top `count` values start. No opcode may reach under a mark, so marks stay within the stack.
    fn below_top(&self, count: usize) -> Result<usize, Halt> {
        let floor = self.marks.last().copied().unwrap_or(0);
        self.stack.len().checked_sub(count).filter(|&start| start >= floor).ok_or(MISSING_VALUE)
    }

    fn collect(&mut self, start: usize, tree: &mut Tree) -> Result<u32, Halt> {
        let container = tree.add_container(&self.stack[start..])?;
        self.stack.truncate(start);
        Ok(container)
    }

    /// Moves the values from `start` on into the container under them.
    #[inline]
    fn fill(&mut self, start: usize, as_pairs: bool, tree: &mut Tree) -> Result<(), Halt> {
        match self.stack.split_at(start) {
            ([.., Value::List(list)], items) if !as_pairs => tree.append(*list, items)?,
            ([.., Value::Dict(dict)], items) if as_pairs && items.len() % 2 == 0 => {
                tree.append(*dict, items)?
            }
            _ => return Err(Halt::Damaged("items do not fit their container")),
        }
        self.stack.truncate(start);
        Ok(())
    }

    /// After a halt, the top-level items and the entries still lie on the stack, each run above its mark.
    fn salvage(&self, tree: &mut Tree) -> Option<Value> {
        let &root @ Value::Dict(top) = self.stack.first()? else { return None };
        let above_mark = |level: usize| match self.marks.get(level) {
            Some(&start) => {
                &self.stack[start..self.marks.get(level + 1).copied().unwrap_or(self.stack.len())]
            }
            None => &[],
        };
        if let [.., key, Value::List(entries)] = *above_mark(0)
            && key == Value::Text(TextId(Key::Entries as u32))
        {
            // An entry gets all its fields in one step, so one that has any is whole.
            let is_whole =
                |entry: &&Value| tree.pairs(**entry).is_some_and(|fields| !fields.is_empty());
            let whole = above_mark(1).iter().take_while(is_whole).count();
            tree.append(entries, &above_mark(1)[..whole]).ok()?;
        }
        tree.append(top, above_mark(0).as_chunks::<2>().0.as_flattened()).ok()?;
        Some(root)
    }
}

/// A little-endian two's complement number of any length.
fn long(bytes: &[u8]) -> Value {
    if let Ok(bytes) = bytes.try_into() {
        return Value::Int(i64::from_le_bytes(bytes));
    }
    let is_negative = bytes.last().is_some_and(|&top| top >= 0x80);
    let mut wide = [if is_negative { 0xff } else { 0 }; 8];
    wide.get_mut(..bytes.len())
        .map(|low| low.copy_from_slice(bytes))
        .map_or(Value::Other, |()| Value::Int(i64::from_le_bytes(wide)))
}
