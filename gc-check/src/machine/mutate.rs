//! The operations that change objects without allocating.

use merapi_memory::layout::FRESH_OBJECT_MAX_BYTES;
use merapi_memory::{LockState, Strength};

use super::{Both, Machine};
use crate::oracle::ensure;
use crate::script::ROOTS;
use crate::{Kind, Place};

impl Machine<'_> {
    fn note_store(&mut self, object: Both, index: usize, value: Option<Both>) {
        self.model.nodes[object.0].slots[index] = value.map(|(id, _)| id);
        let observed = &mut *self.observer.0.lock();
        observed.coverage.stores_during_marking += u64::from(observed.marking);
    }

    pub(super) fn store(&mut self, object: Both, index: usize, value: Option<Both>) {
        self.mutator.store(object.1.object, object.1.slot(index), value.map(|(_, actual)| actual.reference));
        self.note_store(object, index, value);
    }

    /// Stores to a fresh object as compiled code does: with no barrier, if the collector allows it.
    pub(super) fn initialise(&mut self, object: Both, index: usize, value: Option<Both>) {
        let node = &mut self.model.nodes[object.0];
        if !self.program.heap.barrier().fresh_objects_skip() || node.kind.bytes() > FRESH_OBJECT_MAX_BYTES {
            return self.store(object, index, value);
        }
        node.slots[index] = value.map(|(id, _)| id);
        object.1.slot(index).set(value.map(|(_, actual)| actual.reference));
    }

    fn find_slot(&self, place: Place, slot: u16) -> Result<Option<(Both, usize)>, String> {
        Ok(self
            .find(place)?
            .and_then(|object| Some((object, usize::from(slot).checked_rem(self.model.nodes[object.0].slots.len())?))))
    }

    pub(super) fn store_at(&mut self, object: Place, slot: u16, value: Place, atomic: bool) -> Result<(), String> {
        let (Some((object, index)), value) = (self.find_slot(object, slot)?, self.find(value)?) else { return Ok(()) };
        if atomic {
            let [old, new] = [self.in_slot(object, index)?, value].map(|both| both.map(|(_, actual)| actual.reference));
            self.mutator.compare_exchange(object.1.object, object.1.slot(index), old, new);
            self.note_store(object, index, value);
        } else {
            self.store(object, index, value);
        }
        Ok(())
    }

    pub(super) fn take(&mut self, root: u8, object: Place, slot: u16) -> Result<(), String> {
        if let Some((object, index)) = self.find_slot(object, slot)?
            && let Some(value) = self.in_slot(object, index)?
        {
            self.store(object, index, None);
            self.set_root(Self::root(root), Some(value));
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, from: Place, to: Place, count: u16, at: u16) -> Result<(), String> {
        let (Some(from), Some((to, at))) = (self.find(from)?, self.find_slot(to, at)?) else { return Ok(()) };
        if let (Kind::Refs(available), Kind::Refs(room)) = (self.model.nodes[from.0].kind, self.model.nodes[to.0].kind)
        {
            let count = usize::from(count).min(available as usize).min(room as usize - at);
            self.mutator.copy_refs(to.1.object, &from.1.elements()[..count], &to.1.elements()[at..][..count]);
            let copied = self.model.nodes[from.0].slots[..count].to_vec();
            self.model.nodes[to.0].slots[at..][..count].copy_from_slice(&copied);
        }
        Ok(())
    }

    pub(super) fn get_referent(&mut self, root: u8, place: Place) -> Result<(), String> {
        if let Some((id, actual)) = self.find(place)?
            && matches!(self.model.nodes[id].strength(), Some(Strength::Soft | Strength::Weak))
        {
            let referent = self.pair(self.model.nodes[id].referent, self.mutator.load_weak(actual.links()[0]))?;
            self.set_root(Self::root(root), referent);
        }
        Ok(())
    }

    pub(super) fn hold_weakly(&mut self, root: u8, place: Place) -> Result<(), String> {
        let object = self.find(place)?;
        self.model.weak_roots[Self::root(root)] = object.map(|(id, _)| id);
        self.tenant.weak_roots[Self::root(root)].set(object.map(|(_, actual)| actual.reference));
        Ok(())
    }

    pub(super) fn read_weak(&mut self, root: u8, weak: u8) -> Result<(), String> {
        let weak = Self::root(weak);
        let object = self.pair(self.model.weak_roots[weak], self.mutator.load_weak(&self.tenant.weak_roots[weak]))?;
        self.set_root(Self::root(root), object);
        Ok(())
    }

    pub(super) fn hash(&mut self, place: Place) -> Result<(), String> {
        if let Some((id, actual)) = self.find(place)? {
            let (known, hash) =
                (self.model.nodes[id].hash, actual.object.identity_hash(|| (id as u32).wrapping_mul(0x9e37_79b9)));
            ensure!(known == 0 || known == hash, "node {id} has changed its identity hash");
            self.model.nodes[id].hash = hash;
        }
        Ok(())
    }

    pub(super) fn lock(&mut self, place: Place) -> Result<(), String> {
        if let Some((id, actual)) = self.find(place)? {
            let lock = &mut self.model.nodes[id].lock;
            let next = [LockState::Thin, LockState::Inflated, LockState::Unlocked][*lock as usize];
            ensure!(actual.object.exchange_lock(*lock, next).is_ok(), "node {id} has changed its lock bits");
            *lock = next;
        }
        Ok(())
    }

    /// Does the work of the reference handler and finalizer threads. Every other finalizer resurrects its object.
    pub(super) fn handle_pending(&mut self, pending: &[Both]) -> Result<(), String> {
        self.program.pending.set(None);
        self.observer.0.lock().coverage.enqueued_references += pending.len() as u64;
        for &(id, actual) in pending {
            let [referent, _, discovered] = actual.links();
            self.mutator.store(actual.object, discovered, None);
            if self.model.nodes[id].strength() == Some(Strength::Final) {
                let object = self.model.nodes[id].referent.take();
                let object = self.pair(object, self.mutator.load_weak(referent))?;
                self.mutator.clear_referent(referent);
                if id % 2 == 0 {
                    self.set_root(id / 2 % usize::from(ROOTS), object);
                }
            }
        }
        Ok(())
    }
}
