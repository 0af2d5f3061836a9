//! Gives a class the id that it had in the last run, so that machine code which names it can be used again.

use merapi_memory::{ShapeId, ShapeSpec};

use crate::{Class, ClassRef, Registry};

/// Fingerprints with their ids, sorted. Classes of the same bytes share a fingerprint.
pub type StableIds = Vec<(u64, u32)>;

/// Spreads the bits of a component's fingerprint. It is odd, so different components stay different.
const ARRAY_FACTOR: u64 = 0x9E37_79B9_7F4A_7C15;

pub(crate) fn array_fingerprint(component: &Class) -> u64 {
    component.fingerprint.wrapping_mul(ARRAY_FACTOR)
}

impl Registry {
    /// Keeps ids for the classes that had them before. No class has been defined yet.
    pub fn reserve_ids(&self, ids: StableIds) {
        self.shapes.reserve(ids.iter().map(|&(_, id)| ShapeId(id)));
        self.stable_ids.get_or_init(|| ids);
    }

    pub(crate) fn new_id(&self, spec: ShapeSpec<'_>, fingerprint: u64) -> Option<ShapeId> {
        let ids = self.stable_ids.get().map_or(&[][..], Vec::as_slice);
        let own = ids[ids.partition_point(|entry| entry.0 < fingerprint)..].iter();
        self.shapes.add_as(spec, own.take_while(|entry| entry.0 == fingerprint).map(|&(_, id)| ShapeId(id)))
    }

    /// The class with this id, if it is ready for use and the low half of its fingerprint is `check`.
    pub fn recognize(&self, id: ShapeId, check: u32) -> Option<ClassRef> {
        self.class(id).filter(|class| class.fingerprint as u32 == check && class.is_published())
    }

    /// What a later run should reserve, unless that is what this one did.
    pub fn ids_to_keep(&self) -> Option<StableIds> {
        let earlier = self.stable_ids.get().map_or(&[][..], Vec::as_slice);
        let mut ids: StableIds = self.classes().iter().map(|class| (class.fingerprint, class.id.0)).collect();
        if ids.iter().all(|entry| earlier.binary_search(entry).is_ok()) {
            return None;
        }
        // Other input may need the classes that this run did not, but generated ones must not pile up.
        let absent: StableIds = earlier.iter().copied().filter(|&(_, id)| self.class(ShapeId(id)).is_none()).collect();
        if absent.len() <= ids.len() {
            ids.extend(absent);
        }
        ids.sort_unstable();
        Some(ids)
    }
}
