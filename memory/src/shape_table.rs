//! The table of a heap's shapes, and the object walks that it makes possible.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use parking_lot::Mutex;

use crate::layout::{ARRAY_DATA_OFFSET, HEADER_BYTES, MAX_SHAPES, REF_BYTES, align_object, array_bytes};
use crate::{
    Address, ConfigError, MirrorFields, Object, Ref, ReferenceFields, Shape, ShapeId, ShapeKind, ShapeSpec, Slot, Span,
    Table, Zeroable,
};

/// What few shapes have, kept apart from what every shape has.
#[derive(Default)]
struct Detail {
    /// The strong references that lie beyond the reach of the map.
    far_refs: Box<[u32]>,
    reference: Option<ReferenceFields>,
    mirror: Option<MirrorFields>,
}

/// A table entry that is written before its id is handed out, and only read afterwards.
#[repr(transparent)]
struct Entry<T>(UnsafeCell<T>);

// SAFETY: an entry is written only while its id is free, under the table's lock.
unsafe impl<T: Sync> Sync for Entry<T> {}
// SAFETY: zero is an instance of no size and no references.
unsafe impl Zeroable for Entry<Shape> {}
// SAFETY: zero is `None`.
unsafe impl Zeroable for Entry<Option<Box<Detail>>> {}

#[derive(Default)]
struct SpareIds {
    /// Ids of unloaded classes, which dead objects may still name.
    released: Vec<ShapeId>,
    free: Vec<ShapeId>,
    /// By id: whether it is kept for a caller that asks for it.
    is_reserved: Vec<bool>,
}

/// A heap's shapes, by id. Reads take no lock, and pages are touched only as ids are used.
pub struct ShapeTable {
    shapes: Table<Entry<Shape>>,
    details: Table<Entry<Option<Box<Detail>>>>,
    holders: Table<Slot>,
    count: AtomicU32,
    /// One more than the greatest id that has had a holder.
    holder_count: AtomicU32,
    spare: Mutex<SpareIds>,
}

impl ShapeTable {
    /// A table that holds only the reserved shapes.
    pub fn new() -> Result<Self, ConfigError> {
        let table = Self {
            shapes: Table::new(MAX_SHAPES)?,
            details: Table::new(MAX_SHAPES)?,
            holders: Table::new(MAX_SHAPES)?,
            count: AtomicU32::new(0),
            holder_count: AtomicU32::new(0),
            spare: Mutex::default(),
        };
        let filler = ShapeSpec::PrimitiveArray { element_shift: 3 };
        for reserved in [ShapeSpec::Instance { bytes: HEADER_BYTES as u32, refs: &[] }, filler, filler] {
            table.add(reserved);
        }
        Ok(table)
    }

    /// Adds a shape, unless every id is taken.
    pub fn add(&self, spec: ShapeSpec<'_>) -> Option<ShapeId> {
        self.add_as(spec, [])
    }

    /// Keeps those of `ids` that have never been used for [`ShapeTable::add_as`].
    pub fn reserve(&self, ids: impl IntoIterator<Item = ShapeId>) {
        let SpareIds { free, is_reserved, .. } = &mut *self.spare.lock();
        let unused = self.count.load(Ordering::Relaxed) as usize..MAX_SHAPES;
        for id in ids.into_iter().map(|id| id.0 as usize).filter(|id| unused.contains(id)) {
            is_reserved.resize(is_reserved.len().max(id + 1), false);
            is_reserved[id] = true;
        }
        free.extend(
            (unused.start..is_reserved.len()).rev().filter(|&id| !is_reserved[id]).map(|id| ShapeId(id as u32)),
        );
        self.count.fetch_max(is_reserved.len() as u32, Ordering::Release);
    }

    /// As [`ShapeTable::add`], under the first of `wanted` that is still reserved, if any is.
    pub fn add_as(&self, spec: ShapeSpec<'_>, wanted: impl IntoIterator<Item = ShapeId>) -> Option<ShapeId> {
        let (shape, detail) = Self::compile(spec);
        let mut spare = self.spare.lock();
        let reserved =
            wanted.into_iter().find(|id| spare.is_reserved.get_mut(id.0 as usize).is_some_and(std::mem::take));
        let id = reserved.or_else(|| spare.free.pop()).or_else(|| {
            let next = self.count.load(Ordering::Relaxed);
            ((next as usize) < MAX_SHAPES).then_some(ShapeId(next))
        })?;
        // SAFETY: the id is free, so nobody reads its entries, and the lock keeps other writers out.
        unsafe {
            *self.shapes[id.0 as usize].0.get() = shape;
            *self.details[id.0 as usize].0.get() = detail;
        }
        self.count.fetch_max(id.0 + 1, Ordering::Release);
        Some(id)
    }

    fn compile(spec: ShapeSpec<'_>) -> (Shape, Option<Box<Detail>>) {
        let mut detail = Detail::default();
        let array = ARRAY_DATA_OFFSET as u32;
        let (kind, bytes, refs, element_shift) = match spec {
            ShapeSpec::Instance { bytes, refs } => (ShapeKind::Instance, bytes, refs, 0),
            ShapeSpec::PrimitiveArray { element_shift } => (ShapeKind::PrimitiveArray, array, &[][..], element_shift),
            ShapeSpec::RefArray => (ShapeKind::RefArray, array, &[][..], REF_BYTES.ilog2() as u8),
            ShapeSpec::Reference { bytes, refs, fields } => {
                detail.reference = Some(fields);
                (ShapeKind::Reference, bytes, refs, 0)
            }
            ShapeSpec::Mirror { bytes, refs, fields } => {
                detail.mirror = Some(fields);
                (ShapeKind::Mirror, bytes, refs, 0)
            }
        };
        let bytes = align_object((bytes as usize).max(HEADER_BYTES)) as u32;
        let referent = detail.reference.map(|fields| fields.referent);
        let (mut ref_map, mut far_refs) = (0, Vec::new());
        for &offset in refs.iter().filter(|&&offset| Some(offset) != referent) {
            assert!((HEADER_BYTES as u32..bytes).contains(&offset), "a reference at {offset} in {bytes} bytes");
            ref_map |= 1u64.checked_shl(offset / REF_BYTES as u32).unwrap_or_else(|| {
                far_refs.push(offset);
                Shape::OVERFLOWS
            });
        }
        let has_detail = !far_refs.is_empty() || detail.reference.is_some() || detail.mirror.is_some();
        detail.far_refs = far_refs.into();
        (Shape { ref_map, bytes, kind, element_shift }, has_detail.then(|| Box::new(detail)))
    }

    /// Gives back the id of an unloaded class. It is reused once a collection has removed every dead object.
    pub fn release(&self, id: ShapeId) {
        self.holders[id.0 as usize].set(None);
        self.spare.lock().released.push(id);
    }

    /// Makes the ids released so far available again.
    ///
    /// # Safety
    /// The heap holds no dead object, and no other thread is walking it.
    pub unsafe fn recycle(&self) {
        // A mutator that was stopped while it held the lock must not stall the pause.
        if let Some(mut spare) = self.spare.try_lock() {
            let SpareIds { released, free, .. } = &mut *spare;
            free.append(released);
        }
    }

    /// Names the object that every object of this shape keeps alive: the mirror of a class that can be unloaded.
    ///
    /// The collector updates the holder as it moves, and clears it when it dies. Young collections keep all holders.
    pub fn set_holder(&self, id: ShapeId, holder: Ref) {
        self.holders[id.0 as usize].set(Some(holder));
        self.holder_count.fetch_max(id.0 + 1, Ordering::Release);
    }

    /// The holders, by shape id. Shapes beyond the end have none.
    #[inline(always)]
    pub fn holders(&self) -> &[Slot] {
        &self.holders[..self.holder_count.load(Ordering::Acquire) as usize]
    }

    /// Whether `id` has ever been handed out.
    pub fn contains(&self, id: ShapeId) -> bool {
        id.0 < self.count.load(Ordering::Acquire)
    }

    /// The shape with this id.
    #[inline(always)]
    pub fn get(&self, id: ShapeId) -> Shape {
        // SAFETY: the table has `MAX_SHAPES` entries, and one that is in use is not written.
        unsafe { *self.shapes.get_unchecked(id.0 as usize % MAX_SHAPES).0.get() }
    }

    #[inline]
    fn detail(&self, id: ShapeId) -> &Detail {
        // SAFETY: an entry that is in use is not written.
        unsafe { &*self.details[id.0 as usize].0.get() }.as_deref().expect("the shape has details")
    }

    /// The fields of a shape of kind [`ShapeKind::Reference`].
    #[inline]
    pub fn reference_fields(&self, id: ShapeId) -> ReferenceFields {
        self.detail(id).reference.expect("the shape is a reference's")
    }

    pub(crate) fn mirror_fields(&self, id: ShapeId) -> MirrorFields {
        self.detail(id).mirror.expect("the shape is a mirror's")
    }

    /// The referent slot of an object of kind [`ShapeKind::Reference`].
    #[inline]
    pub fn referent<'a>(&self, reference: Object) -> &'a Slot {
        // SAFETY: the object's own shape names the offset.
        unsafe { reference.slot(self.reference_fields(reference.shape()).referent as usize) }
    }

    /// The `next` and `discovered` slots of an object of kind [`ShapeKind::Reference`].
    pub fn reference_links<'a>(&self, reference: Object) -> (&'a Slot, &'a Slot) {
        let fields = self.reference_fields(reference.shape());
        // SAFETY: the object's own shape names the offsets.
        unsafe { (reference.slot(fields.next as usize), reference.slot(fields.discovered as usize)) }
    }

    /// When a soft reference was last used.
    pub fn soft_timestamp(&self, reference: Object) -> i64 {
        let field = reference.address() + self.reference_fields(reference.shape()).timestamp as usize;
        // SAFETY: the object's own shape names the offset.
        unsafe { AtomicU64::from_ptr(field.as_ptr()) }.load(Ordering::Relaxed) as i64
    }

    /// The size of an object.
    #[inline(always)]
    pub fn size_of(&self, object: Object) -> usize {
        self.size_with(object, self.get(object.shape()))
    }

    /// The size of an object whose shape is at hand.
    #[inline(always)]
    pub fn size_with(&self, object: Object, shape: Shape) -> usize {
        match shape.kind {
            ShapeKind::Instance | ShapeKind::Reference => shape.fixed_bytes(),
            ShapeKind::PrimitiveArray | ShapeKind::RefArray => {
                // SAFETY: the shape says that the object is an array.
                array_bytes(unsafe { object.length() }, shape.element_shift())
            }
            ShapeKind::Mirror => self.mirror_word(object, |fields| fields.size),
        }
    }

    #[cold]
    fn mirror_word(&self, mirror: Object, field: fn(MirrorFields) -> u32) -> usize {
        let offset = field(self.mirror_fields(mirror.shape()));
        // SAFETY: the mirror's own shape names the offset.
        unsafe { mirror.word(offset as usize) }.load(Ordering::Relaxed) as usize
    }

    /// The references that lie in one run: an array's elements or a mirror's statics.
    #[inline(always)]
    pub fn slot_run<'a>(&self, object: Object, shape: Shape) -> &'a [Slot] {
        match shape.kind {
            // SAFETY: the shape says that the object is a reference array.
            ShapeKind::RefArray => unsafe { object.elements() },
            ShapeKind::Mirror => {
                let count = self.mirror_word(object, |fields| fields.static_refs);
                // SAFETY: a mirror's static references follow its instance part.
                unsafe { std::slice::from_raw_parts((object.address() + shape.fixed_bytes()).as_ptr(), count) }
            }
            _ => &[],
        }
    }

    /// Visits an object's strong reference fields: everything but its referent and its [`Self::slot_run`].
    #[inline(always)]
    pub fn for_each_field<'a>(&self, object: Object, shape: Shape, mut visit: impl FnMut(&'a Slot)) {
        if shape.ref_map & Shape::OVERFLOWS != 0 {
            self.for_each_far_field(object, &mut visit);
        }
        for offset in shape.near_fields() {
            // SAFETY: the map names the object's reference slots.
            visit(unsafe { object.slot(offset) });
        }
    }

    #[inline(always)]
    fn for_each_far_field<'a>(&self, object: Object, visit: &mut impl FnMut(&'a Slot)) {
        for &offset in &self.detail(object.shape()).far_refs {
            // SAFETY: the object's own shape names the offset.
            visit(unsafe { object.slot(offset as usize) });
        }
    }

    /// Visits every reference slot of an object, its referent included.
    #[inline(always)]
    pub fn for_each_slot<'a>(&self, object: Object, shape: Shape, mut visit: impl FnMut(&'a Slot)) {
        self.for_each_field(object, shape, &mut visit);
        match shape.kind {
            ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
            ShapeKind::Reference => visit(self.referent(object)),
            ShapeKind::RefArray | ShapeKind::Mirror => self.slot_run(object, shape).iter().for_each(visit),
        }
    }

    /// Visits the reference slots of an object that lie within `span`, its referent included.
    #[inline(always)]
    pub fn for_each_slot_in<'a>(&self, object: Object, shape: Shape, span: Span, mut visit: impl FnMut(&'a Slot)) {
        let mut visit_if_inside = |slot: &'a Slot| {
            if span.contains(slot.address()) {
                visit(slot);
            }
        };
        self.for_each_field(object, shape, &mut visit_if_inside);
        match shape.kind {
            ShapeKind::Instance | ShapeKind::PrimitiveArray => {}
            ShapeKind::Reference => visit_if_inside(self.referent(object)),
            ShapeKind::RefArray | ShapeKind::Mirror => {
                let run = self.slot_run(object, shape);
                let index = |at: Address| (at.0.saturating_sub(run.as_ptr().addr()) / REF_BYTES).min(run.len());
                run[index(span.start)..index(span.end)].iter().for_each(visit);
            }
        }
    }
}

impl Drop for ShapeTable {
    fn drop(&mut self) {
        for entry in &self.details[..*self.count.get_mut() as usize] {
            // SAFETY: `&mut self` is exclusive.
            drop(unsafe { &mut *entry.0.get() }.take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_run_out_at_the_limit_and_come_back_once_recycled() {
        let table = ShapeTable::new().unwrap();
        let last = std::iter::from_fn(|| table.add(ShapeSpec::RefArray)).last().unwrap();
        assert_eq!(last.0 as usize, MAX_SHAPES - 1);
        table.release(last);
        assert_eq!(table.add(ShapeSpec::RefArray), None);
        // SAFETY: there is no heap.
        unsafe { table.recycle() };
        assert_eq!(table.add(ShapeSpec::RefArray), Some(last));
    }
}
