//! The rules for references, weak roots and garbage.

use merapi_memory::Strength::{self, Final, Phantom, Soft, Weak};

use super::{Oracle, ensure};
use crate::Kind;
use crate::kinds::Actual;
use crate::model::Node;

/// What the pauses since the last comparison had to achieve, and were allowed to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Expect {
    /// Nothing in particular, with memory to spare.
    Anything,
    /// Room for an allocation, for which they may have cleared any soft reference.
    Room,
    /// No garbage.
    NoGarbage,
    /// No garbage, with all references decided at one moment.
    Exactness,
    /// No garbage, and nothing kept by a soft reference.
    NoSoftReferents,
}

impl Oracle<'_> {
    /// Takes the collector's word for which references and weak roots it has cleared.
    pub(super) fn read_cleared(&mut self) -> Result<(), String> {
        let (heap, mut next) = (&self.program.heap, self.program.pending.get());
        while let Some(reference) = next {
            let actual = Actual::new(heap, reference, Kind::Reference(Weak))?;
            let strength = self.program.shapes.strength_of(heap.shapes(), actual.object.shape());
            let id = actual.seed().map(Node::id_of).filter(|&id| id < self.model.nodes.len());
            let (Some(strength), Some(id)) = (strength, id) else {
                return Err(format!("{reference:?} is pending, but is no reference"));
            };
            let node = &mut self.model.nodes[id];
            ensure!(!std::mem::replace(&mut node.enqueued, true), "node {id} was enqueued twice");
            let referent = if strength == Final { node.referent } else { node.referent.take() };
            self.released.push((strength, referent.ok_or_else(|| format!("node {id} was enqueued with no referent"))?));
            ensure!(
                strength != Final || actual.links()[1].get() == Some(reference),
                "node {id} is due, but still active"
            );
            self.pending.push((id, actual));
            next = actual.links()[2].get();
        }
        for (node, slot) in self.model.weak_roots.iter_mut().zip(&self.tenant.weak_roots) {
            self.released.extend(node.take_if(|_| slot.get().is_none()).map(|node| (Phantom, node)));
        }
        Ok(())
    }

    /// Checks that nothing was cleared too early and, as far as `expect` says, that nothing was left too long.
    pub(crate) fn check_references(&self, expect: Expect, objects: usize) -> Result<(), String> {
        let model = &*self.model;
        let pending: Vec<_> = self.pending.iter().map(|&(id, _)| id).collect();
        let in_use = model.reachable(&[], &[Soft]);
        let finalizable = model.reachable(&[], &[Soft, Final]);
        for &(strength, referent) in &self.released {
            let reachable = if strength == Phantom { finalizable[referent] } else { in_use[referent] };
            ensure!(!reachable, "a {strength:?} reference let go of node {referent}, which is more strongly reachable");
        }
        let short_of_memory = matches!(expect, Expect::Room | Expect::NoSoftReferents);
        let hasty =
            pending.iter().find(|&&id| model.nodes[id].strength() == Some(Soft) && model.nodes[id].recently_used);
        ensure!(short_of_memory || hasty.is_none(), "the soft reference {hasty:?} was cleared with memory to spare");
        if matches!(expect, Expect::Anything | Expect::Room) {
            return Ok(());
        }

        let through: &[Strength] = if expect == Expect::NoSoftReferents { &[Final] } else { &[Soft, Final] };
        let retained = model.reachable(&pending, through);
        let count = retained.iter().filter(|&&retained| retained).count();
        ensure!(objects == count, "{objects} objects are left, where the model has {count}");
        for (id, node) in model.nodes.iter().enumerate().filter(|&(id, _)| in_use[id] && expect == Expect::Exactness) {
            let overdue = matches!(node.strength(), Some(Weak | Final))
                && !node.enqueued
                && node.referent.is_some_and(|referent| !in_use[referent]);
            ensure!(!overdue, "the {:?} node {id} was not enqueued before finalization", node.kind);
        }
        Ok(())
    }
}
