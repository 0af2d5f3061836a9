//! Changing the shape of a graph, and copying its nodes.

use ahash::HashMap;
use merapi_bytecode::Kind;

use super::{Args, BlockId, Graph, Op, StateId, Value};

impl Graph {
    /// Ends an open block with a jump.
    pub(crate) fn jump(&mut self, from: BlockId, to: BlockId) {
        self.append(from, Op::Jump, &[], None);
        self.connect(from, to);
    }

    /// Makes a node just before the terminator of a block.
    pub(crate) fn add_last(&mut self, block: BlockId, op: Op, args: &[Value], kind: Option<Kind>) -> Value {
        let (value, position) = (self.new_node(op, args, kind), self[block].body.len() - 1);
        self[block].body.insert(position, value);
        value
    }

    /// As [`Graph::add_last`] for a pure operation, unless it folds.
    pub(crate) fn compute_last(&mut self, block: BlockId, op: Op, args: &[Value], kind: Kind) -> Value {
        self.fold(op, args, kind).unwrap_or_else(|| self.add_last(block, op, args, Some(kind)))
    }

    /// Makes an edge of `from` go to `new`, which has no phis yet, instead of `old`. Gives its phi operands.
    pub(crate) fn redirect(&mut self, from: BlockId, old: BlockId, new: BlockId) -> Args {
        let position = self.edge_position(from, old);
        self[from].successors.iter_mut().filter(|to| **to == old).for_each(|to| *to = new);
        self[new].predecessors.push(from);
        self[old].predecessors.remove(position);
        self.blocks[old.index()].phis.iter().map(|phi| self.nodes[phi.index()].args.remove(position)).collect()
    }

    /// Adds an edge as the first into `to`, with an operand for each phi.
    pub(crate) fn connect_first(&mut self, from: BlockId, to: BlockId, operands: &[Value]) {
        self[from].successors.push(to);
        self[to].predecessors.insert(0, from);
        for (phi, &operand) in self.blocks[to.index()].phis.iter().zip(operands) {
            self.nodes[phi.index()].args.insert(0, operand);
        }
    }

    /// Leads the edges from `sources` to `to` through a new block, which becomes the first predecessor.
    pub(crate) fn gather_edges(&mut self, sources: &[BlockId], to: BlockId) -> BlockId {
        let frequency = sources.iter().map(|&from| self[from].frequency).sum::<f32>().min(self[to].frequency);
        let block = self.new_block(frequency, self[to].is_cold);
        let edges: Vec<Args> = sources.iter().map(|&from| self.redirect(from, to, block)).collect();
        let operands: Args = (0..self[to].phis.len())
            .map(|index| {
                let args: Args = edges.iter().map(|operands| operands[index]).collect();
                self.append(block, Op::Phi, &args, self[self[to].phis[index]].kind)
            })
            .collect();
        self.append(block, Op::Jump, &[], None);
        self.connect_first(block, to, &operands);
        block
    }

    /// Makes `to` the source of all the edges that leave `from`.
    pub(crate) fn move_successors(&mut self, from: BlockId, to: BlockId) {
        self[to].successors = std::mem::take(&mut self[from].successors);
        for successor in self[to].successors.clone() {
            let position = self.edge_position(from, successor);
            self[successor].predecessors[position] = to;
        }
    }

    /// Moves the nodes from `position` on to a new block, and leaves `block` open.
    pub(crate) fn split_block(&mut self, block: BlockId, position: usize) -> BlockId {
        let rest = self.new_block_like(block);
        self[rest].body = self[block].body.split_off(position);
        self.move_successors(block, rest);
        rest
    }
}

/// Values that stand in for others.
#[derive(Default)]
pub(crate) struct Renaming {
    values: HashMap<Value, Value>,
    /// The callers' states that have been renamed, which many nodes share.
    callers: HashMap<StateId, StateId>,
}

impl FromIterator<(Value, Value)> for Renaming {
    fn from_iter<Pairs: IntoIterator<Item = (Value, Value)>>(pairs: Pairs) -> Renaming {
        Renaming { values: pairs.into_iter().collect(), callers: HashMap::default() }
    }
}

impl Renaming {
    /// Renames each phi of a block to its operand on the edge from `from`.
    pub fn along_edge(graph: &Graph, from: BlockId, to: BlockId) -> Renaming {
        let position = graph.edge_position(from, to);
        graph[to].phis.iter().map(|&phi| (phi, graph[phi].args[position])).collect()
    }

    /// No state that has been renamed so far may hold `old`.
    pub fn insert(&mut self, old: Value, new: Value) {
        self.values.insert(old, new);
    }

    pub fn renames(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    pub fn get(&self, value: Value) -> Value {
        self.values.get(&value).copied().unwrap_or(value)
    }

    /// A renamed copy of a state.
    pub fn state(&mut self, graph: &mut Graph, id: StateId) -> StateId {
        let mut state = graph[id].clone();
        state.caller = state.caller.map(|caller| self.caller(graph, caller));
        state.slots.iter_mut().for_each(|slot| slot.1 = self.get(slot.1));
        state.virtuals.iter_mut().flat_map(|object| &mut object.1).for_each(|field| field.1 = self.get(field.1));
        graph.new_state(state)
    }

    fn caller(&mut self, graph: &mut Graph, id: StateId) -> StateId {
        self.callers.get(&id).copied().unwrap_or_else(|| {
            let changes = graph.frames(Some(id)).flat_map(|frame| &frame.slots).any(|slot| self.renames(slot.1));
            let renamed = if changes { self.state(graph, id) } else { id };
            self.callers.insert(id, renamed);
            renamed
        })
    }

    /// Renames the operands of a node, and gives it a renamed state of its own.
    pub fn apply(&mut self, graph: &mut Graph, node: Value) {
        graph[node].args.iter_mut().for_each(|arg| *arg = self.get(*arg));
        graph[node].state = graph[node].state.map(|state| self.state(graph, state));
    }

    /// As [`Renaming::apply`], if the node uses any of the values.
    pub fn update(&mut self, graph: &mut Graph, node: Value) {
        let mut changes = false;
        graph.for_each_input(node, |input| changes |= self.renames(input));
        if changes {
            self.apply(graph, node);
        }
    }

    /// Makes a node like `node`, in no block and not yet renamed, to stand in for it.
    pub fn twin(&mut self, graph: &mut Graph, node: Value) -> Value {
        graph.nodes.push(graph[node].clone());
        let twin = Value(graph.nodes.len() as u32 - 1);
        self.insert(node, twin);
        twin
    }
}
