//! Reads raw bytecode: operands, lengths, and where blocks start.

use merapi_classfile::opcode as op;

use super::{ExceptionRange, Fallible};
use crate::Error;

/// The bytes of a method.
#[derive(Clone, Copy)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

const MALFORMED: &str = "illegal or truncated instruction";

impl<'a> Bytes<'a> {
    /// Operands may be read unchecked once [`Bytes::length`] has accepted their instruction.
    pub fn u16(self, at: usize) -> u16 {
        u16::from_be_bytes([self.0[at], self.0[at + 1]])
    }

    /// The offset of the branch at `bci`.
    pub fn offset(self, bci: usize) -> i32 {
        let high = i32::from(self.u16(bci + 1) as i16);
        if matches!(self.0[bci], op::GOTO_W | op::JSR_W) { high << 16 | i32::from(self.u16(bci + 3)) } else { high }
    }

    pub fn switch(self, bci: usize) -> Fallible<op::Switch<'a>> {
        op::Switch::at(self.0, bci).ok_or(MALFORMED)
    }

    #[inline]
    pub fn length(self, bci: usize) -> Fallible<usize> {
        op::length(self.0, bci).ok_or(MALFORMED)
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
                op::IFEQ..=op::JSR | op::IFNULL..=op::JSR_W => mark(bci, bytes.offset(bci), TARGET)?,
                op::TABLESWITCH | op::LOOKUPSWITCH => {
                    let switch = bytes.switch(bci)?;
                    switch
                        .cases()
                        .map(|case| case.1)
                        .chain([switch.default])
                        .try_for_each(|offset| mark(bci, offset, TARGET))?;
                }
                _ => {}
            }
            // A subroutine that never returns may be called by the last instruction.
            if matches!(bytes.0[bci], op::JSR | op::JSR_W) && bci + length < bytes.0.len() {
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
