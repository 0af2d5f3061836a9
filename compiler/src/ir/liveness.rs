//! Which values are live where. Constants never are.

use super::{BlockId, Graph, Structure, Value};

/// A set of values.
#[derive(Clone, PartialEq, Eq)]
pub struct ValueSet(Box<[u64]>);

impl ValueSet {
    /// An empty set with room for the values of a graph.
    pub fn new(graph: &Graph) -> ValueSet {
        ValueSet(vec![0; graph.nodes.len().div_ceil(64)].into())
    }

    /// Adds a value.
    pub fn insert(&mut self, value: Value) {
        self.0[value.index() / 64] |= 1 << (value.0 % 64);
    }

    fn remove(&mut self, value: Value) {
        self.0[value.index() / 64] &= !(1 << (value.0 % 64));
    }

    /// Whether it holds a value.
    pub fn contains(&self, value: Value) -> bool {
        self.0.get(value.index() / 64).is_some_and(|word| word & 1 << (value.0 % 64) != 0)
    }

    /// In ascending order.
    pub fn iter(&self) -> impl Iterator<Item = Value> {
        (0..).zip(&self.0).flat_map(|(index, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            rests.take_while(|&rest| rest != 0).map(move |rest| Value(index * 64 + rest.trailing_zeros()))
        })
    }

    fn add_unless_constant(&mut self, graph: &Graph, value: Value) {
        if !graph[value].op.is_constant() {
            self.insert(value);
        }
    }

    /// Turns the values that are live after a node into those that are live before it.
    fn step_back(&mut self, graph: &Graph, node: Value) {
        self.remove(node);
        graph.for_each_input(node, |input| self.add_unless_constant(graph, input));
    }
}

/// The live values of a graph.
pub struct Liveness {
    /// For each reachable block, what is live at its start, but for its phis.
    on_entry: Vec<Option<ValueSet>>,
}

impl Liveness {
    /// Analyses a graph.
    pub fn new(graph: &Graph, structure: &Structure) -> Liveness {
        let mut liveness = Liveness { on_entry: vec![None; graph.blocks.len()] };
        let mut is_stale = vec![true; graph.blocks.len()];
        while structure.order.iter().any(|block| is_stale[block.index()]) {
            for &block in structure.order.iter().rev() {
                if !std::mem::take(&mut is_stale[block.index()]) {
                    continue;
                }
                let mut live = liveness.on_exit(graph, block);
                graph[block].body.iter().rev().for_each(|&node| live.step_back(graph, node));
                graph[block].phis.iter().for_each(|&phi| live.remove(phi));
                if liveness.on_entry[block.index()].as_ref() != Some(&live) {
                    liveness.on_entry[block.index()] = Some(live);
                    graph[block].predecessors.iter().for_each(|from| is_stale[from.index()] = true);
                }
            }
        }
        liveness
    }

    /// What is live at the start of a reachable block, but for its phis.
    pub fn on_entry(&self, block: BlockId) -> &ValueSet {
        self.on_entry[block.index()].as_ref().expect("the block is reachable")
    }

    fn on_exit(&self, graph: &Graph, block: BlockId) -> ValueSet {
        let mut live = ValueSet::new(graph);
        for &successor in &graph[block].successors {
            if let Some(other) = &self.on_entry[successor.index()] {
                live.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
            }
            if !graph[successor].phis.is_empty() {
                let position = graph.edge_position(block, successor);
                graph[successor]
                    .phis
                    .iter()
                    .for_each(|&phi| live.add_unless_constant(graph, graph[phi].args[position]));
            }
        }
        live
    }

    /// For each safepoint of a block, last first: the values that are needed during or after it, in ascending order.
    pub fn across_safepoints(&self, graph: &Graph, block: BlockId) -> Vec<Vec<Value>> {
        let body = &graph[block].body;
        let Some(first) = body.iter().position(|&node| graph[node].op.is_safepoint()) else { return Vec::new() };
        let (mut live, mut sets) = (self.on_exit(graph, block), Vec::new());
        for &node in body[first..].iter().rev() {
            if graph[node].op.is_safepoint() {
                live.remove(node);
                graph.for_each_state_value(node, |value| live.add_unless_constant(graph, value));
                sets.push(live.iter().collect());
            }
            live.step_back(graph, node);
        }
        sets
    }
}
