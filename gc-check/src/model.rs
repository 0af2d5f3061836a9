//! The model: the object graph as plain data, which no collector touches.

use merapi_memory::{LockState, ShapeId, Strength};

use crate::Kind;
use crate::script::ROOTS;

pub(crate) type NodeId = usize;

/// The roots that scripts name, and two that operations use while they allocate.
pub(crate) const ALL_ROOTS: usize = ROOTS as usize + 2;

pub(crate) struct Node {
    pub(crate) kind: Kind,
    pub(crate) shape: ShapeId,
    /// Where the payload's numbers start.
    pub(crate) seed: u64,
    pub(crate) slots: Vec<Option<NodeId>>,
    /// The mirror that an instance of a class that can be unloaded keeps alive.
    pub(crate) holder: Option<NodeId>,
    /// The shape of the class that a mirror stands for.
    pub(crate) defines: Option<ShapeId>,
    pub(crate) hash: u32,
    pub(crate) lock: LockState,
    /// The age that it had when it was last seen, if it was young.
    pub(crate) age: Option<u8>,
    pub(crate) referent: Option<NodeId>,
    pub(crate) recently_used: bool,
    pub(crate) enqueued: bool,
}

impl Node {
    pub(crate) fn new(id: NodeId, kind: Kind, shape: ShapeId) -> Self {
        Self {
            kind,
            shape,
            seed: Self::seed_of(id),
            slots: vec![None; kind.slots()],
            holder: None,
            defines: None,
            hash: 0,
            lock: LockState::Unlocked,
            age: None,
            referent: None,
            recently_used: false,
            enqueued: false,
        }
    }

    const SEED_SHIFT: u32 = 20;

    fn seed_of(id: NodeId) -> u64 {
        (id as u64 + 1) << Self::SEED_SHIFT
    }

    pub(crate) fn id_of(seed: u64) -> NodeId {
        ((seed >> Self::SEED_SHIFT) as usize).wrapping_sub(1)
    }

    pub(crate) fn strength(&self) -> Option<Strength> {
        if let Kind::Reference(strength) = self.kind { Some(strength) } else { None }
    }
}

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) nodes: Vec<Node>,
    pub(crate) roots: [Option<NodeId>; ALL_ROOTS],
    pub(crate) weak_roots: [Option<NodeId>; ROOTS as usize],
}

impl Model {
    /// Which nodes can be reached from the roots and `more`, through referents of the given strengths too.
    pub(crate) fn reachable(&self, more: &[NodeId], through: &[Strength]) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        let mut stack: Vec<NodeId> = self.roots.iter().flatten().chain(more).copied().collect();
        while let Some(id) = stack.pop() {
            if !std::mem::replace(&mut reached[id], true) {
                let node = &self.nodes[id];
                stack.extend(node.slots.iter().flatten().chain(&node.holder));
                stack.extend(
                    node.referent.filter(|_| node.strength().is_some_and(|strength| through.contains(&strength))),
                );
            }
        }
        reached
    }
}
