//! Reads raw bytecode: operands, lengths, and where blocks start.

use super::{ExceptionRange, Fallible};
use crate::Error;

/// The bytes of a method.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

/// The operands of `tableswitch` or `lookupswitch`.
pub(super) struct RawSwitch<'a> {
    pub default: i32,
    /// The first key of a `tableswitch`.
    pub low: Option<i32>,
    cases: &'a [u8],
    end: usize,
}

impl RawSwitch<'_> {
    fn words(&self) -> impl Iterator<Item = i32> {
        self.cases.as_chunks().0.iter().map(|&word| i32::from_be_bytes(word))
    }

    /// The keys of a `lookupswitch`.
    pub fn keys(&self) -> impl Iterator<Item = i32> {
        self.words().step_by(2)
    }

    pub fn offsets(&self) -> impl Iterator<Item = i32> {
        let keyed = usize::from(self.low.is_none());
        self.words().skip(keyed).step_by(1 + keyed)
    }
}

const TRUNCATED: &str = "truncated instruction";

/// The length of each fixed-size instruction; 0 for the rest.
const LENGTHS: [u8; 256] = {
    let mut lengths = [0; 256];
    let mut opcode = 0;
    while opcode <= 201 {
        lengths[opcode] = match opcode {
            16 | 18 | 21..=25 | 54..=58 | 169 | 188 => 2,
            17 | 19 | 20 | 132 | 153..=168 | 178..=184 | 187 | 189 | 192 | 193 | 198 | 199 => 3,
            197 => 4,
            185 | 186 | 200 | 201 => 5,
            170 | 171 | 196 => 0,
            _ => 1,
        };
        opcode += 1;
    }
    lengths
};

impl<'a> Bytes<'a> {
    /// Operands may be read unchecked once [`Bytes::length`] has accepted their instruction.
    pub fn u16(self, at: usize) -> u16 {
        u16::from_be_bytes([self.0[at], self.0[at + 1]])
    }

    fn i32(self, at: usize) -> Fallible<i32> {
        self.0.get(at..).and_then(<[u8]>::first_chunk).map(|&word| i32::from_be_bytes(word)).ok_or(TRUNCATED)
    }

    /// The offset of the branch at `bci`.
    pub fn offset(self, bci: usize) -> Fallible<i32> {
        if self.0[bci] >= 200 { self.i32(bci + 1) } else { Ok((self.u16(bci + 1) as i16).into()) }
    }

    pub fn switch(self, bci: usize) -> Fallible<RawSwitch<'a>> {
        let at = (bci + 4) & !3;
        let (default, second) = (self.i32(at)?, self.i32(at + 4)?);
        let (low, start, words) = match self.0[bci] {
            170 => (Some(second), at + 12, i64::from(self.i32(at + 8)?) - i64::from(second) + 1),
            _ => (None, at + 8, 2 * i64::from(second)),
        };
        let end = start + 4 * usize::try_from(words).map_err(|_| "switch with a negative size")?;
        Ok(RawSwitch { default, low, cases: self.0.get(start..end).ok_or(TRUNCATED)?, end })
    }

    #[inline]
    pub fn length(self, bci: usize) -> Fallible<usize> {
        let length = match (LENGTHS[usize::from(self.0[bci])], self.0[bci]) {
            (0, 170 | 171) => self.switch(bci)?.end - bci,
            (0, 196) => match self.0.get(bci + 1) {
                Some(132) => 6,
                Some(21..=25 | 54..=58 | 169) => 4,
                _ => return Err("bad wide instruction"),
            },
            (0, _) => return Err("unknown opcode"),
            (length, _) => length.into(),
        };
        if bci + length <= self.0.len() { Ok(length) } else { Err(TRUNCATED) }
    }
}

/// Marks a bytecode index at which no block starts.
pub(super) const NO_BLOCK: u16 = u16::MAX;

/// Numbers the blocks in bytecode order, and gives the number for each bytecode index and the count.
pub(super) fn number_blocks(bytes: Bytes<'_>, handlers: &[ExceptionRange]) -> Result<(Vec<u16>, usize), Error> {
    const INSTRUCTION: u16 = 1;
    const TARGET: u16 = 2;
    let mut marks = vec![0; bytes.0.len()];
    let mut mark = |bci: usize, offset: i32, flag| {
        let at = bci.checked_add_signed(offset as isize).and_then(|at| marks.get_mut(at));
        at.map(|mark| *mark |= flag).ok_or("control leaves the code")
    };
    let mut bci = 0;
    let mut walk = || {
        mark(0, 0, TARGET)?;
        handlers.iter().try_for_each(|handler| mark(handler.handler.into(), 0, TARGET))?;
        while bci < bytes.0.len() {
            let length = bytes.length(bci)?;
            mark(bci, 0, INSTRUCTION)?;
            match bytes.0[bci] {
                153..=168 | 198..=201 => mark(bci, bytes.offset(bci)?, TARGET)?,
                170 | 171 => {
                    let switch = bytes.switch(bci)?;
                    switch.offsets().chain([switch.default]).try_for_each(|offset| mark(bci, offset, TARGET))?;
                }
                _ => {}
            }
            // A subroutine that never returns may be called by the last instruction.
            if matches!(bytes.0[bci], 168 | 201) && bci + length < bytes.0.len() {
                mark(bci + length, 0, TARGET)?;
            }
            bci += length;
        }
        Ok(())
    };
    walk().map_err(|reason| Error { bci, reason })?;
    let mut count = 0;
    for (bci, mark) in marks.iter_mut().enumerate() {
        *mark = match *mark {
            TARGET => return Err(Error { bci, reason: "branch into the middle of an instruction" }),
            0 | INSTRUCTION => NO_BLOCK,
            _ => {
                count += 1;
                count - 1
            }
        };
    }
    Ok((marks, count.into()))
}
