//! What is counted in a warm method, for the compiler: where its branches go, and which classes its sites meet.
//!
//! Threads count without a lock, and may lose each other's counts. They are only hints.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use merapi_bytecode::{Code, Index, Instr, InvokeKind, Type};
use merapi_memory::ShapeId;

/// How many classes a site tells apart.
const ROWS: usize = 5;
/// A class loses its row once the classes that have none are this many times as frequent.
const EVICTION_RATIO: u32 = 16;

#[inline]
fn increment(counter: &AtomicU32) {
    counter.store(counter.load(Relaxed).saturating_add(1), Relaxed);
}

/// How often a branch has fallen through, and how often it has been taken.
#[derive(Default)]
pub struct BranchCounts {
    /// In the interpreter.
    pub interpreted: [AtomicU32; 2],
    /// In quickly compiled code, which counts only a side that the interpreter found rare.
    pub compiled: [AtomicU32; 2],
}

impl BranchCounts {
    /// Counts a run in the interpreter.
    #[inline]
    pub fn note(&self, is_taken: bool) {
        increment(&self.interpreted[usize::from(is_taken)]);
    }
}

/// The most frequent classes of a call's receiver, of a cast's subject, or of the array that is stored into.
#[derive(Default)]
pub struct ClassCounts {
    shapes: [AtomicU32; ROWS],
    counts: [AtomicU32; ROWS],
    others: AtomicU32,
}

impl ClassCounts {
    /// Counts an object.
    #[inline]
    pub fn note(&self, shape: ShapeId) {
        match self.shapes.iter().position(|known| known.load(Relaxed) == shape.0) {
            Some(row) => increment(&self.counts[row]),
            None => self.note_stranger(shape),
        }
    }

    fn note_stranger(&self, shape: ShapeId) {
        let (least, row) = self.counts.iter().map(|count| count.load(Relaxed)).zip(0..).min().unwrap_or_default();
        let others = self.others.load(Relaxed);
        if least > others / EVICTION_RATIO {
            return increment(&self.others);
        }
        self.others.store(others.saturating_add(least), Relaxed);
        self.shapes[row].store(shape.0, Relaxed);
        self.counts[row].store(1, Relaxed);
    }

    /// Each class that has a row, with its count.
    pub fn rows(&self) -> impl Iterator<Item = (ShapeId, u32)> {
        let rows = self.shapes.iter().zip(&self.counts);
        rows.map(|(shape, count)| (ShapeId(shape.load(Relaxed)), count.load(Relaxed))).filter(|row| row.1 != 0)
    }

    /// How many objects had another class.
    pub fn others(&self) -> u32 {
        self.others.load(Relaxed)
    }
}

/// The counters of one method.
pub struct Counts {
    /// For each instruction, its position in the list for its kind, or else one beyond both lists.
    positions: Box<[u16]>,
    branches: Box<[BranchCounts]>,
    classes: Box<[ClassCounts]>,
}

impl Counts {
    /// Makes counters for each instruction that has something to count.
    pub fn new(code: &Code) -> Counts {
        let (mut branches, mut classes) = (Vec::new(), Vec::new());
        fn add<T: Default>(list: &mut Vec<T>) -> u16 {
            list.push(T::default());
            list.len() as u16 - 1
        }
        let positions = code.instrs().iter().map(|instr| match instr {
            Instr::Branch { .. } => add(&mut branches),
            Instr::Invoke { kind: InvokeKind::Virtual | InvokeKind::Interface, .. }
            | Instr::CheckCast { .. }
            | Instr::InstanceOf { .. }
            | Instr::ArrayStore { ty: Type::Ref, .. } => add(&mut classes),
            _ => u16::MAX,
        });
        Counts { positions: positions.collect(), branches: branches.into(), classes: classes.into() }
    }

    /// The counters of an instruction that is a branch.
    #[inline]
    pub fn branch(&self, at: Index) -> Option<&BranchCounts> {
        self.branches.get(usize::from(*self.positions.get(usize::from(at))?))
    }

    /// The counters of an instruction that is no branch, if it has any.
    #[inline]
    pub fn classes(&self, at: Index) -> Option<&ClassCounts> {
        self.classes.get(usize::from(*self.positions.get(usize::from(at))?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_class_that_comes_late_and_often_gets_a_row() {
        let counts = ClassCounts::default();
        (1..=ROWS as u32).chain([99; 1000]).for_each(|id| counts.note(ShapeId(id)));
        assert!(counts.rows().any(|(shape, count)| shape.0 == 99 && count > 950));
        assert_eq!(counts.rows().map(|row| row.1).sum::<u32>() + counts.others(), 1000 + ROWS as u32);
    }
}
