//! Where fields go: widest first, references together, narrow ones filling the gaps.

use merapi_classfile::BasicType;
use smallvec::SmallVec;

const REFERENCE_BYTES: u32 = 4;

/// The bytes of an object that are taken so far. A subclass continues from its superclass's.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    end: u32,
    /// Each is aligned to its own size: (offset, size).
    gaps: SmallVec<[(u32, u32); 2]>,
}

impl Layout {
    pub(crate) fn starting_at(offset: u32) -> Layout {
        Layout { end: offset, gaps: SmallVec::new() }
    }

    /// The object's size.
    pub(crate) fn size(&self) -> u32 {
        self.end.next_multiple_of(8)
    }

    /// Places instance fields, and returns their offsets in the order given.
    pub(crate) fn place_instance_fields(&mut self, types: &[BasicType]) -> Vec<u32> {
        self.place(types, |ty| (u32::MAX - size_of_type(ty), ty != BasicType::Reference))
    }

    /// Places static fields, references first, so that a mirror describes them with one count.
    pub(crate) fn place_static_fields(&mut self, types: &[BasicType]) -> Vec<u32> {
        self.place(types, |ty| (ty != BasicType::Reference, u32::MAX - size_of_type(ty)))
    }

    fn place<K: Ord>(&mut self, types: &[BasicType], rank: impl Fn(BasicType) -> K) -> Vec<u32> {
        let mut order: SmallVec<[usize; 16]> = (0..types.len()).collect();
        order.sort_by_key(|&field| rank(types[field]));
        let mut offsets = vec![0; types.len()];
        for field in order {
            offsets[field] = self.take(size_of_type(types[field]));
        }
        offsets
    }

    fn take(&mut self, size: u32) -> u32 {
        let fitting = (0..self.gaps.len()).filter(|&gap| self.gaps[gap].1 >= size);
        if let Some(gap) = fitting.min_by_key(|&gap| self.gaps[gap].1) {
            let (offset, room) = self.gaps.remove(gap);
            self.leave_gaps(offset + size, offset + room);
            return offset;
        }
        let offset = self.end.next_multiple_of(size);
        self.leave_gaps(self.end, offset);
        self.end = offset + size;
        offset
    }

    fn leave_gaps(&mut self, mut start: u32, end: u32) {
        while start < end {
            let size = 1 << start.trailing_zeros();
            self.gaps.push((start, size));
            start += size;
        }
    }
}

fn size_of_type(ty: BasicType) -> u32 {
    ty.primitive_size().map_or(REFERENCE_BYTES, |size| size as u32)
}

#[cfg(test)]
mod tests {
    use super::BasicType::*;
    use super::*;

    #[test]
    fn a_subclass_fills_the_gaps_that_its_superclass_left() {
        let mut layout = Layout::starting_at(8);
        assert_eq!(layout.place_instance_fields(&[Byte]), [8]);
        assert_eq!(layout.place_instance_fields(&[Boolean, Long, Reference, Short]), [9, 16, 12, 10]);
        assert_eq!(layout.size(), 24);
    }

    #[test]
    fn static_references_come_first_and_together() {
        let mut layout = Layout::starting_at(96);
        let offsets = layout.place_static_fields(&[Long, Reference, Int, Reference, Reference]);
        assert_eq!(offsets, [112, 96, 108, 100, 104]);
    }
}
