//! Compares the heap with the model after a pause.

mod ages;
mod references;

use merapi_memory::{Ref, Strength};

pub(crate) use self::ages::AgeRules;
pub(crate) use self::references::Expect;
use crate::Kind;
use crate::kinds::Actual;
use crate::model::{Model, NodeId};
use crate::program::{Program, Tenant};

macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(format!($($message)*));
        }
    };
}
pub(crate) use ensure;

/// One comparison.
pub(crate) struct Oracle<'a> {
    program: &'a Program,
    tenant: &'a Tenant,
    model: &'a mut Model,
    /// The references on the pending list.
    pending: Vec<(NodeId, Actual)>,
    /// What the references and weak roots that have just been cleared held, and how strongly.
    released: Vec<(Strength, NodeId)>,
    /// Every node that the program can still get at, and where it is.
    found: Vec<(NodeId, Actual)>,
}

impl<'a> Oracle<'a> {
    /// Brings the model up to date with what the collector cleared, and checks that all the rest is as it was.
    pub(crate) fn compare(program: &'a Program, tenant: &'a Tenant, model: &'a mut Model) -> Result<Self, String> {
        let mut oracle = Self { program, tenant, model, pending: Vec::new(), released: Vec::new(), found: Vec::new() };
        oracle.read_cleared()?;
        oracle.walk()?;
        Ok(oracle)
    }

    pub(crate) fn into_pending(self) -> Vec<(NodeId, Actual)> {
        self.pending
    }

    /// The bytes that the program can still get at.
    pub(crate) fn live_bytes(&self) -> usize {
        self.found.iter().map(|&(id, _)| self.model.nodes[id].kind.bytes()).sum()
    }

    /// Walks the heap and the model in step.
    fn walk(&mut self) -> Result<(), String> {
        let (model, tenant) = (&*self.model, self.tenant);
        let mut places: Vec<Option<Ref>> = vec![None; model.nodes.len()];
        let roots = model.roots.iter().zip(&tenant.roots).chain(model.weak_roots.iter().zip(&tenant.weak_roots));
        let mut edges: Vec<_> = roots.map(|(&node, slot)| (node, slot.get())).collect();
        edges.extend(self.pending.iter().map(|&(id, actual)| (Some(id), Some(actual.reference))));
        while let Some(edge) = edges.pop() {
            let (Some(id), Some(reference)) = edge else {
                ensure!(edge == (None, None), "a slot holds {:?} where the model has node {:?}", edge.1, edge.0);
                continue;
            };
            if let Some(known) = places[id].replace(reference) {
                ensure!(known == reference, "node {id} is both at {known:?} and at {reference:?}");
                continue;
            }
            let node = &model.nodes[id];
            let actual = Actual::new(&self.program.heap, reference, node.kind)?;
            self.check_contents(id, actual)?;
            self.found.push((id, actual));
            let slots = node.slots.iter().enumerate().map(|(index, &target)| (target, actual.slot(index).get()));
            edges.extend(slots.filter(|&edge| edge != (None, None)));
            if node.holder.is_some() {
                edges.push((node.holder, self.program.heap.shapes().holders()[node.shape.0 as usize].get()));
            }
            if let Kind::Reference(_) = node.kind {
                edges.push((node.referent, actual.links()[0].get()));
            }
        }
        self.found.sort_unstable_by_key(|(_, actual)| actual.reference);
        ensure!(self.found.is_sorted_by(|a, b| a.1.reference != b.1.reference), "two nodes are one object");
        Ok(())
    }

    fn check_contents(&self, id: NodeId, actual: Actual) -> Result<(), String> {
        let (node, header) = (&self.model.nodes[id], actual.object.header());
        let name = || format!("node {id} ({:?} at {:?})", node.kind, actual.reference);
        ensure!(header.shape() == node.shape, "{} has changed its shape to {:?}", name(), header.shape());
        ensure!(
            self.program.heap.shapes().size_of(actual.object) == node.kind.bytes(),
            "{} has changed its size",
            name()
        );
        ensure!(header.hash() == node.hash, "{} has changed its identity hash", name());
        ensure!(header.lock() == node.lock, "{} has changed its lock bits", name());
        ensure!(actual.has_payload(node.seed), "{} has changed its payload", name());
        Ok(())
    }

    /// Checks the pools' accounts against the objects in them, and returns how many objects there are.
    pub(crate) fn check_accounts(&self) -> Result<usize, String> {
        let (heap, collector) = (&self.program.heap, self.program.heap.collector());
        let pools = collector.pools();
        let (mut objects, mut bytes) = (0, vec![0; pools.len()]);
        collector.for_each_object(self.program, &mut |object| {
            objects += 1;
            bytes[collector.pool_of(object.address())] += heap.shapes().size_of(object);
        });
        for (pool, bytes) in pools.iter().zip(bytes) {
            let usage = pool.usage;
            let adds_up = bytes <= usage.used
                && usage.used <= usage.committed
                && usage.max.is_none_or(|max| usage.committed <= max);
            ensure!(adds_up, "{} holds {bytes} bytes of objects, but its accounts say {usage:?}", pool.name);
        }
        Ok(objects)
    }
}
