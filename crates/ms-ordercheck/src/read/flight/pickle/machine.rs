//! The stack machine that runs a pickle's opcodes.

use super::Slots;
use super::halt::Halt;
use super::opcode::*;
use crate::read::flight::tree::Tree;
use crate::read::flight::value::Value;

pub(super) const MAX_NESTING: usize = 256;
/// Writers number the memo from 0 or 1 without holes, so a far higher index is damage.
const MAX_MEMO_HOLES: usize = 256;

pub(super) struct End {
    pub(super) halt: Halt,
    /// Of the opcode that halted.
    pub(super) offset: usize,
    /// How much of the stack is in use.
    pub(super) height: usize,
    /// How many marks are open.
    pub(super) depth: usize,
}

pub(super) fn run(
    bytes: &[u8],
    tree: &mut Tree,
    slots: &mut Slots,
    marks: &mut [usize; MAX_NESTING],
) -> End {
    let Slots { stack, memo } = slots;
    let mut machine = Machine {
        input: bytes,
        stack,
        height: 0,
        marks,
        depth: 0,
        memo,
        memo_len: 0,
        memo_holes: 0,
    };
    loop {
        machine.push_recalled();
        let left = machine.input.len();
        if let Err(halt) = machine.step(tree) {
            return End {
                halt,
                offset: bytes.len() - left,
                height: machine.height,
                depth: machine.depth,
            };
        }
    }
}

struct Machine<'a> {
    input: &'a [u8],
    stack: &'a mut [Value],
    height: usize,
    /// Heights of the stack at which the open containers begin.
    marks: &'a mut [usize; MAX_NESTING],
    depth: usize,
    memo: &'a mut [Value],
    memo_len: usize,
    memo_holes: usize,
}

// One call that is not inlined would move the whole machine from registers to memory.
impl<'a> Machine<'a> {
    /// Half of a dump's opcodes fetch a key or a frame; a plain loop spares them the dispatch in `step`.
    #[inline(always)]
    fn push_recalled(&mut self) {
        while let [BINGET, index, rest @ ..] = self.input
            && let Ok(value) = self.recall(usize::from(*index))
            && self.push(value).is_ok()
        {
            self.input = rest;
        }
    }

    #[inline(always)]
    fn step(&mut self, tree: &mut Tree) -> Result<(), Halt> {
        let [opcode] = self.array()?;
        let value = match opcode {
            BINGET => self.unsigned::<1>().and_then(|index| self.recall(index))?,
            LONG_BINGET => self.unsigned::<4>().and_then(|index| self.recall(index))?,
            BINPUT | LONG_BINPUT | MEMOIZE => {
                let index = match opcode {
                    LONG_BINPUT => self.unsigned::<4>()?,
                    BINPUT => self.unsigned::<1>()?,
                    _ => self.memo_len,
                };
                return self.remember(index);
            }

            NONE => Value::NONE,
            NEWTRUE => Value::TRUE,
            NEWFALSE => Value::FALSE,
            BININT1 => Value::int(u8::from_le_bytes(self.array()?).into()),
            BININT2 => Value::int(u16::from_le_bytes(self.array()?).into()),
            BININT => Value::int(i32::from_le_bytes(self.array()?).into()),
            LONG1 => long(self.counted::<1>()?),
            LONG4 => long(self.counted::<4>()?),
            BINFLOAT => Value::float(f64::from_be_bytes(self.array()?)),
            SHORT_BINUNICODE | SHORT_BINSTRING | SHORT_BINBYTES => {
                tree.add_text(self.counted::<1>()?)?
            }
            BINUNICODE | BINSTRING | BINBYTES => tree.add_text(self.counted::<4>()?)?,
            BINUNICODE8 | BINBYTES8 | BYTEARRAY8 => tree.add_text(self.counted::<8>()?)?,

            EMPTY_LIST | EMPTY_TUPLE | EMPTY_SET => Value::list(tree.add_container(&[])?),
            EMPTY_DICT => Value::dict(tree.add_container(&[])?),
            TUPLE1..=TUPLE3 | TUPLE | LIST | FROZENSET | DICT => {
                let start = match opcode {
                    TUPLE1..=TUPLE3 => self.below_top(usize::from(opcode - TUPLE1) + 1)?,
                    _ => self.pop_mark()?,
                };
                let container = tree.add_container(&self.stack[start..self.height])?;
                self.height = start;
                if opcode == DICT { Value::dict(container) } else { Value::list(container) }
            }
            APPEND => return self.fill(self.below_top(1)?, false, tree),
            SETITEM => return self.fill(self.below_top(2)?, true, tree),
            APPENDS | ADDITEMS | SETITEMS => {
                let start = self.pop_mark()?;
                return self.fill(start, opcode == SETITEMS, tree);
            }

            MARK => {
                *self.marks.get_mut(self.depth).ok_or(Halt::TooDeep)? = self.height;
                self.depth += 1;
                return Ok(());
            }
            POP | POP_MARK => {
                self.height = if opcode == POP { self.below_top(1)? } else { self.pop_mark()? };
                return Ok(());
            }
            DUP => self.top()?,
            PROTO => {
                return if matches!(self.array()?, [2..=5]) {
                    Ok(())
                } else {
                    Err(Halt::UnknownProtocol)
                };
            }
            FRAME => return self.array::<8>().map(drop),
            STOP => return Err(Halt::Stop),
            _ => return Err(Halt::UnknownOpcode),
        };
        self.push(value)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Halt> {
        let (first, rest) = self.input.split_first_chunk().ok_or(Halt::Cut)?;
        self.input = rest;
        Ok(*first)
    }

    #[inline(always)]
    fn unsigned<const N: usize>(&mut self) -> Result<usize, Halt> {
        let mut bytes = [0; 8];
        bytes[..N].copy_from_slice(&self.array::<N>()?);
        Ok(usize::try_from(u64::from_le_bytes(bytes)).unwrap_or(usize::MAX))
    }

    /// Bytes after their count of `N` bytes.
    #[inline(always)]
    fn counted<const N: usize>(&mut self) -> Result<&'a [u8], Halt> {
        let count = self.unsigned::<N>()?;
        let (first, rest) = self.input.split_at_checked(count).ok_or(Halt::Cut)?;
        self.input = rest;
        Ok(first)
    }

    #[inline(always)]
    fn push(&mut self, value: Value) -> Result<(), Halt> {
        *self.stack.get_mut(self.height).ok_or(Halt::OutOfSlots)? = value;
        self.height += 1;
        Ok(())
    }

    #[inline(always)]
    fn top(&self) -> Result<Value, Halt> {
        self.stack.get(self.height.wrapping_sub(1)).copied().ok_or(Halt::MissingValue)
    }

    #[inline(always)]
    fn recall(&self, index: usize) -> Result<Value, Halt> {
        match self.memo.get(index) {
            Some(&value) if index < self.memo_len && value != Value::UNSET => Ok(value),
            _ => Err(Halt::BadMemoIndex),
        }
    }

    #[inline(always)]
    fn remember(&mut self, index: usize) -> Result<(), Halt> {
        if index > self.memo_len {
            self.memo_holes = self.memo_holes.saturating_add(index - self.memo_len);
            if self.memo_holes > MAX_MEMO_HOLES {
                return Err(Halt::BadMemoIndex);
            }
            self.memo.get_mut(self.memo_len..index).ok_or(Halt::OutOfSlots)?.fill(Value::UNSET);
        }
        *self.memo.get_mut(index).ok_or(Halt::OutOfSlots)? = self.top()?;
        self.memo_len = self.memo_len.max(index + 1);
        Ok(())
    }

    #[inline(always)]
    fn pop_mark(&mut self) -> Result<usize, Halt> {
        self.depth = self.depth.checked_sub(1).ok_or(Halt::MissingValue)?;
        Ok(self.marks[self.depth])
    }

    /// Where the top `count` values start. No opcode may reach under a mark, so marks stay within the stack.
    #[inline(always)]
    fn below_top(&self, count: usize) -> Result<usize, Halt> {
        let floor = self.marks[..self.depth].last().copied().unwrap_or(0);
        if self.height >= floor + count { Ok(self.height - count) } else { Err(Halt::MissingValue) }
    }

    /// Moves the values from `start` on into the container under them.
    #[inline(always)]
    fn fill(&mut self, start: usize, as_pairs: bool, tree: &mut Tree) -> Result<(), Halt> {
        let ([.., target], items) = self.stack[..self.height].split_at(start) else {
            return Err(Halt::MissingValue);
        };
        let container = if as_pairs {
            target.dict_id().filter(|_| items.len().is_multiple_of(2))
        } else {
            target.list_id()
        };
        tree.append(container.ok_or(Halt::WrongContainer)?, items)?;
        self.height = start;
        Ok(())
    }
}

/// A little-endian two's complement number of any length.
#[inline]
fn long(bytes: &[u8]) -> Value {
    if let Ok(bytes) = bytes.try_into() {
        return Value::int(i64::from_le_bytes(bytes));
    }
    let is_negative = bytes.last().is_some_and(|&top| top >= 0x80);
    let mut wide = [if is_negative { 0xff } else { 0 }; 8];
    let Some(low) = wide.get_mut(..bytes.len()) else { return Value::OTHER };
    low.copy_from_slice(bytes);
    Value::int(i64::from_le_bytes(wide))
}
