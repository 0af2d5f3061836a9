//! How each kind of object is laid out, and the kit's only raw accesses to the heap.
#![allow(unsafe_code)]

use std::ops::Range;

use merapi_memory::layout::{ARRAY_DATA_OFFSET, HEADER_BYTES, REF_BYTES, align_object, array_bytes};
use merapi_memory::{
    AllocationError, Heap, Host, MirrorFields, Mutator, Object, Ref, ReferenceFields, ShapeId, ShapeSpec, ShapeTable,
    Slot, Strength,
};

use crate::Kind;

const PAIR: ShapeSpec<'_> = ShapeSpec::Instance { bytes: 24, refs: &[8, 12] };
const WIDE_REFS: [u32; 6] = [8, 12, 100, 252, 256, 396];
const MIRROR_BYTES: usize = 32;
const MIRROR_FIELD: usize = 16;
const REFERENCE_FIELD: usize = 36;
const REFERENCE_FIELDS: ReferenceFields =
    ReferenceFields { strength: Strength::Weak, referent: 24, next: 28, discovered: 32, timestamp: 16 };

impl Kind {
    pub(crate) fn bytes(self) -> usize {
        match self {
            Self::Empty => HEADER_BYTES,
            Self::Pair => 24,
            Self::Wide => 400,
            Self::Bytes(length) => array_bytes(length, 0),
            Self::Refs(length) => array_bytes(length, 2),
            Self::Class(statics) => align_object(MIRROR_BYTES + statics as usize * REF_BYTES) + 8,
            Self::Reference(_) => 40,
        }
    }

    /// How many slots a script may store to.
    pub(crate) fn slots(self) -> usize {
        match self {
            Self::Empty | Self::Bytes(_) => 0,
            Self::Pair => 2,
            Self::Wide => WIDE_REFS.len(),
            Self::Refs(length) => length as usize,
            Self::Class(statics) => 1 + statics as usize,
            Self::Reference(_) => 1,
        }
    }

    fn slot_offset(self, index: usize) -> usize {
        assert!(index < self.slots());
        match self {
            Self::Wide => WIDE_REFS[index] as usize,
            Self::Refs(_) => ARRAY_DATA_OFFSET + index * REF_BYTES,
            Self::Class(_) if index == 0 => MIRROR_FIELD,
            Self::Class(_) => MIRROR_BYTES + (index - 1) * REF_BYTES,
            Self::Reference(_) => REFERENCE_FIELD,
            _ => HEADER_BYTES + index * REF_BYTES,
        }
    }

    /// The offsets of the words that hold numbers.
    fn payload(self) -> Range<usize> {
        match self {
            Self::Empty | Self::Refs(_) => 8..8,
            Self::Pair => 16..24,
            Self::Wide => 104..248,
            Self::Bytes(_) => ARRAY_DATA_OFFSET..self.bytes(),
            Self::Class(_) => self.bytes() - 8..self.bytes(),
            Self::Reference(_) => 8..16,
        }
    }
}

/// The shapes of all kinds, in one heap.
#[derive(Clone, Copy)]
pub(crate) struct Shapes {
    fixed: [ShapeId; 6],
    references: [ShapeId; 4],
}

impl Shapes {
    pub(crate) fn new(table: &ShapeTable) -> Self {
        let add = |spec| table.add(spec).expect("a new table has room");
        let mirror = MirrorFields { size: 8, static_refs: 12 };
        let fixed = [
            ShapeSpec::Instance { bytes: 8, refs: &[] },
            PAIR,
            ShapeSpec::Instance { bytes: 400, refs: &WIDE_REFS },
            ShapeSpec::PrimitiveArray { element_shift: 0 },
            ShapeSpec::RefArray,
            ShapeSpec::Mirror { bytes: MIRROR_BYTES as u32, refs: &[MIRROR_FIELD as u32], fields: mirror },
        ];
        let references =
            [Strength::Soft, Strength::Weak, Strength::Final, Strength::Phantom].map(|strength| ShapeSpec::Reference {
                bytes: 40,
                refs: &[24, 28, 32, 36],
                fields: ReferenceFields { strength, ..REFERENCE_FIELDS },
            });
        Self { fixed: fixed.map(add), references: references.map(add) }
    }

    /// A new shape for the instances of a class that can be unloaded. They are laid out as pairs.
    pub(crate) fn define(table: &ShapeTable) -> ShapeId {
        table.add(PAIR).expect("a script defines few classes")
    }

    pub(crate) fn of(&self, kind: Kind) -> ShapeId {
        match kind {
            Kind::Empty => self.fixed[0],
            Kind::Pair => self.fixed[1],
            Kind::Wide => self.fixed[2],
            Kind::Bytes(_) => self.fixed[3],
            Kind::Refs(_) => self.fixed[4],
            Kind::Class(_) => self.fixed[5],
            Kind::Reference(strength) => self.references[strength as usize],
        }
    }

    /// The strength of references of this shape, if it is a reference's.
    pub(crate) fn strength_of(&self, table: &ShapeTable, shape: ShapeId) -> Option<Strength> {
        self.references.contains(&shape).then(|| table.reference_fields(shape).strength)
    }
}

pub(crate) fn allocate(
    heap: &Heap,
    host: &dyn Host,
    mutator: &Mutator,
    kind: Kind,
    shape: ShapeId,
) -> Result<Ref, AllocationError> {
    match kind {
        Kind::Bytes(length) | Kind::Refs(length) => heap.new_array(host, mutator, shape, length),
        Kind::Class(statics) => heap.new_mirror(host, mutator, shape, kind.bytes() as u32, statics),
        _ => heap.new_instance(host, mutator, shape),
    }
}

/// An object in the heap under test, seen as the kind that the model expects.
#[derive(Clone, Copy)]
pub(crate) struct Actual {
    pub(crate) reference: Ref,
    pub(crate) object: Object,
    kind: Kind,
}

impl Actual {
    /// Fails unless such an object would lie inside the heap. Whatever a faulty collector has done, the accesses below
    /// then stay within mapped memory.
    pub(crate) fn new(heap: &Heap, reference: Ref, kind: Kind) -> Result<Self, String> {
        let (address, reserved) = (heap.base().decode(reference), heap.description().reserved);
        if address < reserved.start || address + kind.bytes() > reserved.end {
            return Err(format!("{reference:?} is outside the heap"));
        }
        // SAFETY: see above. The kit holds no `Actual` across a pause.
        Ok(Self { reference, object: unsafe { Object::at(address) }, kind })
    }

    fn slot_at<'a>(self, offset: usize) -> &'a Slot {
        // SAFETY: see `new`; callers pass the offsets of this kind's slots.
        unsafe { self.object.slot(offset) }
    }

    pub(crate) fn slot<'a>(self, index: usize) -> &'a Slot {
        self.slot_at(self.kind.slot_offset(index))
    }

    pub(crate) fn elements<'a>(self) -> &'a [Slot] {
        assert!(matches!(self.kind, Kind::Refs(_)));
        // SAFETY: see `new`.
        unsafe { std::slice::from_raw_parts((self.object.address() + ARRAY_DATA_OFFSET).as_ptr(), self.kind.slots()) }
    }

    /// A reference's referent, `next` and `discovered`.
    pub(crate) fn links<'a>(self) -> [&'a Slot; 3] {
        assert!(matches!(self.kind, Kind::Reference(_)));
        let ReferenceFields { referent, next, discovered, .. } = REFERENCE_FIELDS;
        [referent, next, discovered].map(|offset| self.slot_at(offset as usize))
    }

    fn words(self, offsets: Range<usize>) -> impl Iterator<Item = *mut u64> {
        offsets.step_by(8).map(move |offset| (self.object.address() + offset).as_ptr())
    }

    fn read(self, offsets: Range<usize>) -> impl Iterator<Item = u64> {
        // SAFETY: see `new`; callers pass offsets within this kind.
        self.words(offsets).map(|word| unsafe { word.read() })
    }

    fn write(self, offsets: Range<usize>, values: impl Iterator<Item = u64>) {
        // SAFETY: as in `read`.
        self.words(offsets).zip(values).for_each(|(word, value)| unsafe { word.write(value) });
    }

    /// Whether everything but the header, and an array's or a mirror's own size, is zero.
    pub(crate) fn is_zeroed(self) -> bool {
        let described = matches!(self.kind, Kind::Bytes(_) | Kind::Refs(_) | Kind::Class(_));
        self.read(if described { 16 } else { 8 }..self.kind.bytes()).all(|word| word == 0)
    }

    /// Fills the payload with numbers that count up from `seed`.
    pub(crate) fn set_payload(self, seed: u64) {
        self.write(self.kind.payload(), seed..);
    }

    pub(crate) fn has_payload(self, seed: u64) -> bool {
        self.read(self.kind.payload()).zip(seed..).all(|(found, expected)| found == expected)
    }

    pub(crate) fn seed(self) -> Option<u64> {
        self.read(self.kind.payload()).next()
    }

    pub(crate) fn set_timestamp(self, time: i64) {
        let offset = REFERENCE_FIELDS.timestamp as usize;
        self.write(offset..offset + 8, std::iter::once(time as u64));
    }
}
