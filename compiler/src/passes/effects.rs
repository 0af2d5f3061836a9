//! Which remembered loads an operation makes stale.

use smallvec::SmallVec;

use crate::ir::{Access, BlockId, Graph, Op, Order, Place, Routine, Test, Value};

/// The memory that some code may change, or may see another thread's changes to.
#[derive(Default)]
pub(super) struct Effects {
    everything: bool,
    primitive_and_object_arrays: bool,
    stores: SmallVec<[Access; 4]>,
}

impl Effects {
    pub fn of_node(graph: &Graph, node: Value) -> Effects {
        let mut effects = Effects::default();
        effects.add(graph, node);
        effects
    }

    pub fn of_blocks(graph: &Graph, blocks: &[BlockId]) -> Effects {
        let mut effects = Effects::default();
        blocks.iter().flat_map(|&block| &graph[block].body).for_each(|&value| effects.add(graph, value));
        effects
    }

    fn add(&mut self, graph: &Graph, node: Value) {
        match graph[node].op {
            Op::Store(access) if is_tracked(access) => self.stores.push(access),
            Op::Store(Access { order: Order::Plain, .. }) if is_null_or_array(graph, graph[node].args[0]) => {
                self.primitive_and_object_arrays = true;
            }
            Op::Load(access) => self.everything |= access.order != Order::Plain,
            Op::Leaf(Routine::CopyReferences | Routine::MoveBytes) => self.primitive_and_object_arrays = true,
            Op::Shortcut(_, is_pure) => self.everything |= !is_pure,
            // Seeing that a class is initialised acquires what its initialiser wrote.
            Op::Branch(Test::IsInitialized(_)) => self.everything = true,
            Op::Store(_) | Op::Update(..) | Op::Fence(_) | Op::Call(_) | Op::Lock => self.everything = true,
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.everything && !self.primitive_and_object_arrays && self.stores.is_empty()
    }

    pub fn affects(&self, access: Access) -> bool {
        (self.everything && !access.is_final)
            || (self.primitive_and_object_arrays && access.place == Place::Element)
            || self.stores.contains(&access)
    }
}

fn is_null_or_array(graph: &Graph, object: Value) -> bool {
    graph.bits(object).is_some() || graph[object].stamp.class.is_some_and(|class| class.is_array())
}

/// Whether an access can overlap only accesses that are just like it, and orders nothing.
pub(super) fn is_tracked(access: Access) -> bool {
    access.order == Order::Plain && matches!(access.place, Place::Field(_) | Place::Element)
}
