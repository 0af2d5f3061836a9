//! Control flow: finds the reachable blocks, inlines subroutines, and lays the result out in bytecode order.

use std::ops::Range;

use merapi_classfile::opcode as op;

use super::scan::NO_BLOCK;
use super::stack::Place;
use super::{ExceptionRange, Fallible, TOO_LARGE, Translator};
use crate::{Code, Handler, Index, Instr, Kind, Type};

/// Leaves room for the four instructions that a synchronized method adds.
const MAX_INSTRS: usize = Index::MAX as usize - 4;

/// A run of bytecode that is entered only at its start.
#[derive(Clone, Default)]
pub(super) struct Block {
    reached: bool,
    bci: u16,
    /// Its operand stack on entry, in `entry_kinds`.
    entry: Range<u32>,
    instrs: Range<Index>,
    /// Where it starts in the finished code.
    position: Index,
}

/// One inlined `jsr`. Subroutine `n` owns copy `n + 1` of the blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Subroutine {
    caller: usize,
    call_bci: usize,
    entry_bci: usize,
    return_bci: usize,
    /// The local that holds the return address, if the subroutine starts by storing it.
    local: Option<u16>,
}

impl Translator<'_> {
    pub(super) fn translate_blocks(&mut self) -> Fallible {
        self.reach(0, 0)?;
        while let Some(id) = self.pending.pop() {
            self.translate_block(id.into())?;
        }
        Ok(())
    }

    fn translate_block(&mut self, id: usize) -> Fallible {
        let Block { bci, entry, .. } = self.blocks[id].clone();
        (self.copy, self.bci, self.block_start) = (id / self.blocks_per_copy, bci.into(), self.instrs.len());
        self.truncate(0);
        for index in entry {
            self.push(self.entry_kinds[index as usize].into(), Place::Slot(self.top()))?;
        }
        self.at_home = self.stack.len();
        loop {
            self.bound_window()?;
            let Some(next) = self.step()? else { break };
            if *self.block_numbers.get(next).ok_or("control falls off the end of the code")? != NO_BLOCK {
                self.go_to(next)?;
                break;
            }
            self.bci = next;
        }
        if self.instrs.len() > MAX_INSTRS || self.entry_kinds.len() > 64 * MAX_INSTRS {
            return Err(TOO_LARGE);
        }
        self.blocks[id].instrs = self.block_start as Index..self.instrs.len() as Index;
        for range in self.source.handlers {
            if usize::from(range.start) <= self.bci && bci < range.end {
                self.truncate(0);
                self.push(Type::Ref, Place::Slot(self.first_temporary))?;
                self.reach(self.copy_handling(self.copy, range), range.handler.into())?;
            }
        }
        Ok(())
    }

    pub(super) fn starts_block(&self, bci: usize) -> bool {
        self.block_numbers[bci] != NO_BLOCK
    }

    /// Passes control to `target`, and gives its block unless that is only a return, which is done in place.
    pub(super) fn go_to(&mut self, target: usize) -> Fallible<Option<u16>> {
        if let opcode @ op::IRETURN..=op::RETURN = self.bytes.0[target] {
            return self.return_from_method(opcode).map(|()| None);
        }
        self.settle_all_but(0)?;
        self.reach(self.copy, target).map(Some)
    }

    fn block_id(&self, copy: usize, bci: usize) -> usize {
        copy * self.blocks_per_copy + usize::from(self.block_numbers[bci])
    }

    /// Notes that the block at `bci` is entered with the current stack, whose entries are in their homes.
    pub(super) fn reach(&mut self, copy: usize, bci: usize) -> Fallible<u16> {
        let id = self.block_id(copy, bci);
        let block = &mut self.blocks[id];
        let kinds = self.stack.iter().map(|entry| entry.ty.kind());
        if !block.reached {
            let start = self.entry_kinds.len() as u32;
            self.entry_kinds.extend(kinds);
            let entry = start..self.entry_kinds.len() as u32;
            *block = Block { reached: true, bci: bci as u16, entry, ..Block::default() };
            self.pending.push(id as u16);
        } else if !kinds.eq(self.entry_kinds[block.entry.start as usize..block.entry.end as usize].iter().copied()) {
            return Err("operand stacks differ where control flow meets");
        }
        Ok(id as u16)
    }

    /// The subroutine calls that are active in a copy, innermost first.
    fn active(&self, copy: usize) -> impl Iterator<Item = Subroutine> {
        let owner = |copy: usize| copy.checked_sub(1).map(|index| self.subroutines[index]);
        std::iter::successors(owner(copy), move |subroutine| owner(subroutine.caller))
    }

    /// A handler that covers a subroutine's call as well as its body belongs to the caller.
    fn copy_handling(&self, copy: usize, range: &ExceptionRange) -> usize {
        let covered = usize::from(range.start)..usize::from(range.end);
        let left = self.active(copy).filter(|subroutine| covered.contains(&subroutine.call_bci));
        left.last().map_or(copy, |subroutine| subroutine.caller)
    }

    /// Translates `jsr` as a jump to a fresh copy of the subroutine; null stands in for the return address.
    pub(super) fn call_subroutine(&mut self, entry_bci: usize, return_bci: usize) -> Fallible {
        // Subroutines never recurse, so one that seems active was left by a jump or an exception.
        let left = self.active(self.copy).find(|subroutine| subroutine.entry_bci == entry_bci);
        let local = match self.bytes.0[entry_bci..] {
            [op::ASTORE, local, ..] => Some(local.into()),
            [opcode @ op::ASTORE_0..=op::ASTORE_3, ..] => Some((opcode - op::ASTORE_0).into()),
            [op::WIDE, op::ASTORE, ..] => Some(self.bytes.u16(entry_bci + 2)),
            _ => None,
        };
        let caller = left.map_or(self.copy, |subroutine| subroutine.caller);
        let call = Subroutine { caller, call_bci: self.bci, entry_bci, return_bci, local };
        let index = self.subroutines.iter().position(|&known| known == call).unwrap_or(self.subroutines.len());
        if index == self.subroutines.len() {
            if self.blocks.len() + self.blocks_per_copy > MAX_INSTRS {
                return Err(TOO_LARGE);
            }
            self.subroutines.push(call);
            self.blocks.resize(self.blocks.len() + self.blocks_per_copy, Block::default());
        }
        self.push(Type::Ref, Place::Const(0))?;
        self.jump_to_copy(index + 1, entry_bci)
    }

    pub(super) fn return_from_subroutine(&mut self, local: u16) -> Fallible {
        let holder = self.active(self.copy).find(|subroutine| subroutine.local == Some(local));
        let left = holder.or_else(|| self.active(self.copy).next()).ok_or("ret outside a subroutine")?;
        if left.return_bci == self.bytes.0.len() {
            return Err("control falls off the end of the code");
        }
        self.jump_to_copy(left.caller, left.return_bci)
    }

    fn jump_to_copy(&mut self, copy: usize, bci: usize) -> Fallible {
        self.settle_all_but(0)?;
        let target = self.reach(copy, bci)?;
        self.emit(Instr::Jump { target });
        Ok(())
    }

    /// Concatenates the blocks and turns block numbers into instruction indices.
    pub(super) fn assemble(mut self, parameter_slots: u16) -> Code {
        let lock = self.lock_slot();
        let length = self.instrs.len() + if lock.is_some() { 4 } else { 0 };
        let (mut instrs, mut bcis) = (Vec::with_capacity(length), Vec::with_capacity(length));
        if let Some(dst) = lock {
            let receiver = Instr::Move { kind: Kind::Ref, dst, src: 0 };
            instrs.push(if self.source.is_static { Instr::LoadOwnMirror { dst } } else { receiver });
            instrs.push(Instr::MonitorEnter { object: dst });
            bcis.extend([0, 0]);
        }
        for block in &mut self.blocks {
            block.position = instrs.len() as Index;
            let range = usize::from(block.instrs.start)..usize::from(block.instrs.end);
            instrs.extend_from_slice(&self.instrs[range.clone()]);
            bcis.extend_from_slice(&self.bcis[range]);
        }
        let place = |target: &mut Index| *target = self.blocks[usize::from(*target)].position;
        for instr in &mut instrs {
            if let Instr::Branch { target, .. } | Instr::Jump { target } = instr {
                place(target);
            }
        }
        for table in &mut self.switches {
            table.targets.iter_mut().chain([&mut table.default]).for_each(place);
        }
        let mut handlers = self.place_handlers(&bcis);
        if let Some(object) = lock {
            let (end, slot) = (instrs.len() as Index, self.first_temporary);
            handlers.push(Handler { start: 2, end, class: 0, target: end, slot });
            instrs.extend([Instr::MonitorExit { object }, Instr::Throw { exception: slot }]);
            bcis.extend([0, 0]);
        }
        Code {
            instrs: instrs.into(),
            bcis: bcis.into(),
            handlers: handlers.into(),
            switches: self.switches.into(),
            argument_kinds: self.argument_kinds.into(),
            frame_slots: self.frame_slots,
            parameter_slots,
            dynamic_sites: self.dynamic_sites,
        }
    }

    /// Within one copy bytecode indices ascend, so an exception range is one range of instructions there.
    fn place_handlers(&self, bcis: &[u16]) -> Vec<Handler> {
        let start_of =
            |copy: usize| self.blocks.get(copy * self.blocks_per_copy).map_or(bcis.len(), |b| b.position.into());
        let mut handlers = Vec::new();
        for copy in 0..=self.subroutines.len() {
            let first = start_of(copy);
            let bcis = &bcis[first..start_of(copy + 1)];
            let index_of = |limit| (first + bcis.partition_point(|&bci| bci < limit)) as Index;
            for range in self.source.handlers {
                let (start, end) = (index_of(range.start), index_of(range.end));
                let block = &self.blocks[self.block_id(self.copy_handling(copy, range), range.handler.into())];
                if start < end && block.reached {
                    let (class, slot) = (range.class, self.first_temporary);
                    handlers.push(Handler { start, end, class, target: block.position, slot });
                }
            }
        }
        handlers
    }
}
