//! Which slots are live before each instruction, exception edges included.

use crate::{Code, Index, Kind, Slot};

const WORD_BITS: usize = u32::BITS as usize;

/// For each instruction, a row of bit sets over the slots: one set for each kind that is tracked.
#[derive(Clone, Debug)]
struct Rows {
    bits: Box<[u32]>,
    set_words: usize,
    row_words: usize,
}

fn position(slot: Slot) -> (usize, u32) {
    (usize::from(slot) / WORD_BITS, 1 << (usize::from(slot) % WORD_BITS))
}

fn union(into: &mut [u32], from: &[u32]) {
    into.iter_mut().zip(from).for_each(|(word, other)| *word |= other);
}

fn members(set: &[u32]) -> impl Iterator<Item = Slot> {
    set.iter().enumerate().flat_map(|(index, &word)| {
        let mut rest = word;
        std::iter::from_fn(move || {
            let bit = (rest != 0).then(|| rest.trailing_zeros() as usize)?;
            rest &= rest - 1;
            Some((index * WORD_BITS + bit) as Slot)
        })
    })
}

impl Rows {
    fn solve(code: &Code, tracked: &[Kind]) -> Rows {
        let set_words = usize::from(code.frame_slots()).div_ceil(WORD_BITS);
        let row_words = set_words * tracked.len();
        let mut rows = Rows { bits: vec![0; row_words * code.instrs().len()].into(), set_words, row_words };
        let mut live = vec![0; row_words];
        let mut caught = if code.handlers().is_empty() { Vec::new() } else { live.clone() };
        loop {
            let (mut changed, mut looks_back) = (false, false);
            for (at, &instr) in code.instrs().iter().enumerate().rev() {
                let at = at as Index;
                if !instr.falls_through() {
                    live.fill(0);
                }
                code.for_each_target(instr, |target| {
                    looks_back |= target <= at;
                    union(&mut live, rows.row(target));
                });
                if let Some((dst, kind)) = instr.result() {
                    (dst..dst + kind.slots()).for_each(|slot| rows.remove(&mut live, slot));
                }
                code.for_each_use(instr, |slot, kind| {
                    if let Some(set) = tracked.iter().position(|&other| other == kind) {
                        let (word, bit) = position(slot);
                        live[set * set_words + word] |= bit;
                    }
                });
                for handler in code.handlers_at(at) {
                    looks_back |= handler.target <= at;
                    caught.copy_from_slice(rows.row(handler.target));
                    rows.remove(&mut caught, handler.slot);
                    union(&mut live, &caught);
                }
                for (word, &new) in rows.bits[usize::from(at) * row_words..].iter_mut().zip(&live) {
                    changed |= std::mem::replace(word, new) != new;
                }
            }
            if !(changed && looks_back) {
                return rows;
            }
        }
    }

    fn remove(&self, row: &mut [u32], slot: Slot) {
        let (word, bit) = position(slot);
        row[word..].iter_mut().step_by(self.set_words).for_each(|word| *word &= !bit);
    }

    fn row(&self, at: Index) -> &[u32] {
        &self.bits[usize::from(at) * self.row_words..][..self.row_words]
    }
}

/// The live slots of a method, with their kinds.
#[derive(Clone, Debug)]
pub struct Liveness(Rows);

impl Liveness {
    /// Analyses a method.
    pub fn new(code: &Code) -> Liveness {
        Liveness(Rows::solve(code, &Kind::ALL))
    }

    /// The values that are live before an instruction, each by its first slot, grouped by kind.
    pub fn before(&self, at: Index) -> impl Iterator<Item = (Slot, Kind)> {
        let sets = self.0.row(at).chunks(self.0.set_words).zip(Kind::ALL);
        sets.flat_map(|(set, kind)| members(set).map(move |slot| (slot, kind)))
    }
}

/// The live reference slots of a method.
#[derive(Clone, Debug)]
pub struct RootMap(Rows);

impl RootMap {
    /// Analyses a method.
    pub fn new(code: &Code) -> RootMap {
        RootMap(Rows::solve(code, &[Kind::Ref]))
    }

    /// The references that are live before an instruction, in ascending order. Those of a call include its arguments,
    /// which belong to the callee once it runs.
    pub fn before(&self, at: Index) -> impl Iterator<Item = Slot> {
        members(self.0.row(at))
    }
}
