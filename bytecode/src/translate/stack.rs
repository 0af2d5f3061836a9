//! The operand stack at translation time.
//!
//! Each stack position has a home slot, but an entry stays where its value already is (a local, a constant, another
//! temporary) until that place is about to be overwritten or control flow needs it at home.

use smallvec::SmallVec;

use super::{Fallible, Translator};
use crate::{Instr, Kind, Operand, Slot, Type};

/// Room above the operand stack for breaking cycles of moves.
pub(super) const SCRATCH_SLOTS: u16 = 7;

/// How many entries may be away from home, which bounds every search of the stack.
const WINDOW: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Slot(Slot),
    Const(i64),
}

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub ty: Type,
    pub place: Place,
    pub home: Slot,
    /// Set while the entry waits for its home to be vacated.
    settling: bool,
}

impl Entry {
    fn overlaps(&self, start: Slot, end: Slot) -> bool {
        matches!(self.place, Place::Slot(slot) if slot < end && start < slot + self.ty.kind().slots())
    }
}

/// How an instruction takes one operand.
#[derive(Clone, Copy)]
pub(super) enum Want {
    Slot(Kind),
    SlotOrImm(Kind),
}

impl Translator<'_> {
    /// The home of the next entry to be pushed.
    pub(super) fn top(&self) -> Slot {
        self.stack.last().map_or(self.first_temporary, |entry| entry.home + entry.ty.kind().slots())
    }

    pub(super) fn push(&mut self, ty: Type, place: Place) -> Fallible {
        let home = self.top();
        if home + ty.kind().slots() > self.first_scratch {
            return Err("operand stack overflow");
        }
        self.stack.push(Entry { ty, place, home, settling: false });
        Ok(())
    }

    /// The position of the lowest of the top `count` entries.
    pub(super) fn below(&self, count: usize) -> Fallible<usize> {
        self.stack.len().checked_sub(count).ok_or("operand stack underflow")
    }

    pub(super) fn truncate(&mut self, length: usize) {
        self.stack.truncate(length);
        self.at_home = self.at_home.min(length);
    }

    pub(super) fn expect(&self, position: usize, kind: Kind) -> Fallible {
        if self.stack[position].ty.kind() == kind { Ok(()) } else { Err("wrong type on the operand stack") }
    }

    /// The constant that is `depth` entries below the top one, if that entry is one.
    pub(super) fn constant(&self, depth: usize) -> Option<i64> {
        match self.stack.iter().nth_back(depth)?.place {
            Place::Const(bits) => Some(bits),
            Place::Slot(_) => None,
        }
    }

    /// Moves an entry to its home.
    pub(super) fn settle(&mut self, position: usize) -> Fallible {
        self.settle_using(position, &mut self.first_scratch.clone())
    }

    fn settle_using(&mut self, position: usize, scratch: &mut Slot) -> Fallible {
        let Entry { ty, place, home, .. } = self.stack[position];
        if place == Place::Slot(home) {
            return Ok(());
        }
        let kind = ty.kind();
        self.stack[position].settling = true;
        for other in self.at_home..self.stack.len() {
            if other != position && self.stack[other].overlaps(home, home + kind.slots()) {
                if self.stack[other].settling {
                    self.set_aside(other, scratch)?;
                } else {
                    self.settle_using(other, scratch)?;
                }
            }
        }
        self.copy(kind, home, self.stack[position].place);
        self.stack[position] = Entry { ty, place: Place::Slot(home), home, settling: false };
        Ok(())
    }

    fn set_aside(&mut self, position: usize, scratch: &mut Slot) -> Fallible {
        let Entry { ty, place, .. } = self.stack[position];
        let slot = *scratch;
        if self.first_scratch + SCRATCH_SLOTS - slot < ty.kind().slots() {
            return Err("operand stack too tangled");
        }
        *scratch += ty.kind().slots();
        self.frame_slots = self.frame_slots.max(*scratch);
        self.copy(ty.kind(), slot, place);
        // Only entries that are on their way home may wait there: the next cycle uses the same slots.
        let waiting = self.stack[self.at_home..].iter_mut().filter(|entry| entry.settling && entry.place == place);
        waiting.for_each(|entry| entry.place = Place::Slot(slot));
        Ok(())
    }

    fn redirect(&mut self, from: Place, to: Slot) {
        for entry in self.stack[self.at_home..].iter_mut().filter(|entry| entry.place == from) {
            entry.place = Place::Slot(to);
        }
    }

    fn copy(&mut self, kind: Kind, dst: Slot, from: Place) {
        self.emit(match from {
            Place::Slot(src) => Instr::Move { kind, dst, src },
            Place::Const(bits) => Instr::Const { kind, dst, bits },
        });
    }

    /// Moves all entries but the top `keep` to their homes.
    pub(super) fn settle_all_but(&mut self, keep: usize) -> Fallible {
        let end = self.below(keep)?;
        (self.at_home..end).try_for_each(|position| self.settle(position))?;
        self.at_home = self.at_home.max(end);
        Ok(())
    }

    pub(super) fn bound_window(&mut self) -> Fallible {
        if self.stack.len() - self.at_home > WINDOW { self.settle_all_but(0) } else { Ok(()) }
    }

    /// Makes sure that none of the lowest `count` entries is in the slots `start..end`.
    pub(super) fn vacate(&mut self, start: Slot, end: Slot, count: usize) -> Fallible {
        for position in self.at_home..count {
            if self.stack[position].overlaps(start, end) {
                self.settle(position)?;
            }
        }
        Ok(())
    }

    /// Pops an instruction's operands, and leaves [`Self::top`] free for its result.
    #[inline]
    pub(super) fn pop<const N: usize>(&mut self, wants: [Want; N]) -> Fallible<[Operand; N]> {
        let first = self.below(N)?;
        for (position, want) in (first..).zip(wants) {
            let (Want::Slot(kind) | Want::SlotOrImm(kind)) = want;
            self.expect(position, kind)?;
            if let Place::Const(bits) = self.stack[position].place
                && (matches!(want, Want::Slot(_)) || i32::try_from(bits).is_err())
            {
                self.settle(position)?;
            }
        }
        let result = self.stack.get(first).map_or_else(|| self.top(), |entry| entry.home);
        self.vacate(result, result + 2, first)?;
        let operands = std::array::from_fn(|index| match self.stack[first + index].place {
            Place::Slot(slot) => Operand::Slot(slot),
            Place::Const(bits) => Operand::Imm(bits as i32),
        });
        self.truncate(first);
        Ok(operands)
    }

    /// Pops operands that must all be in slots.
    #[inline]
    pub(super) fn pop_slots<const N: usize>(&mut self, kinds: [Kind; N]) -> Fallible<[Slot; N]> {
        Ok(self.pop(kinds.map(Want::Slot))?.map(slot_of))
    }

    /// Pops the top `count` entries into consecutive slots above everything live, and gives the first.
    pub(super) fn pop_consecutive(&mut self, count: usize) -> Fallible<Slot> {
        let first = self.below(count)?;
        let start = self.stack.get(first).map_or_else(|| self.top(), |entry| entry.home);
        self.vacate(start, Slot::MAX, first)?;
        (first..self.stack.len()).try_for_each(|position| self.settle(position))?;
        self.truncate(first);
        Ok(start)
    }

    /// Emits an instruction whose result goes to the top of the stack, after its operands were popped.
    #[inline]
    pub(super) fn produce(&mut self, ty: Type, instr: impl FnOnce(Slot) -> Instr) -> Fallible {
        let dst = self.top();
        self.emit(instr(dst));
        self.push(ty, Place::Slot(dst))
    }

    pub(super) fn local(&self, kind: Kind, local: u16) -> Fallible<Slot> {
        let fits = u32::from(local) + u32::from(kind.slots()) <= self.source.max_locals.into();
        if fits { Ok(local) } else { Err("local variable out of range") }
    }

    /// Pops the top entry into a local.
    pub(super) fn store(&mut self, kind: Kind, local: u16) -> Fallible {
        let (local, top) = (self.local(kind, local)?, self.below(1)?);
        self.expect(top, kind)?;
        if self.stack[top].place != Place::Slot(local) {
            self.vacate(local, local + kind.slots(), top)?;
            let place = self.stack[top].place;
            if self.retarget(place, kind, local) {
                self.redirect(place, local);
            } else {
                self.copy(kind, local, place);
            }
        }
        self.truncate(top);
        Ok(())
    }

    /// Has the instruction that just computed the temporary `place` write `local` instead, if there is one.
    fn retarget(&mut self, place: Place, kind: Kind, local: Slot) -> bool {
        let Place::Slot(slot) = place else { return false };
        if slot < self.stack[self.at_home.min(self.stack.len() - 1)].home {
            return false;
        }
        let (producer, cast) = match &mut self.instrs[self.block_start..] {
            // Only a handler could see that the local was written before the cast failed.
            [.., producer, Instr::CheckCast { object, .. }] if *object == slot && self.source.handlers.is_empty() => {
                (producer, Some(object))
            }
            [.., producer] => (producer, None),
            [] => return false,
        };
        match producer.result_mut() {
            Some((dst, produced)) if (*dst, produced) == (slot, kind) => {
                cast.into_iter().chain([dst]).for_each(|slot| *slot = local);
                true
            }
            _ => false,
        }
    }

    /// The position at which the `slots` slots under position `end` start.
    pub(super) fn span(&self, mut end: usize, mut slots: u16) -> Fallible<usize> {
        while slots > 0 {
            end = end.checked_sub(1).ok_or("operand stack underflow")?;
            slots = slots.checked_sub(self.stack[end].ty.kind().slots()).ok_or("half of a long or double is used")?;
        }
        Ok(end)
    }

    /// Copies the top `slots` slots to below the `under` slots beneath them, as the `dup` family does.
    pub(super) fn duplicate(&mut self, slots: u16, under: u16) -> Fallible {
        if under > 0 {
            self.settle_if_displaced()?;
        }
        let copied = self.span(self.stack.len(), slots)?;
        let start = self.span(copied, under)?;
        let entries: SmallVec<[Entry; 6]> = self.stack[copied..].iter().chain(&self.stack[start..]).copied().collect();
        self.truncate(start);
        entries.into_iter().try_for_each(|entry| self.push(entry.ty, entry.place))
    }

    /// Exchanges the top two entries.
    pub(super) fn swap(&mut self) -> Fallible {
        let lower = self.below(2)?;
        self.settle_if_displaced()?;
        let [a, b] = [self.stack[lower], self.stack[lower + 1]];
        self.truncate(lower);
        self.push(b.ty, b.place)?;
        self.push(a.ty, a.place)
    }

    /// One permutation at a time keeps cycles of moves within the scratch slots.
    fn settle_if_displaced(&mut self) -> Fallible {
        let displaced = |entry: &Entry| matches!(entry.place, Place::Slot(slot) if slot > entry.home);
        if self.stack[self.at_home..].iter().any(displaced) { self.settle_all_but(0) } else { Ok(()) }
    }
}

/// The slot of an operand that was popped with [`Want::Slot`].
pub(super) fn slot_of(operand: Operand) -> Slot {
    match operand {
        Operand::Slot(slot) => slot,
        Operand::Imm(_) => unreachable!("the operand was settled in a slot"),
    }
}
