//! Blocks and the edges between them.
//!
//! A jump to a merge is emitted only once all the forward edges are known, so that each can bring its values to where
//! the merge expects them.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, JumpTableData};
use merapi_compiler::ir::{BlockId, Graph, Loop, Op, Value, ValueSet};
use smallvec::SmallVec;

use super::places::{HEAP_BASE, Held, Places};
use super::{Lowering, register_type};

/// A jump table needs at least this many cases, and at least one in this many keys.
const TABLE_CASES: usize = 4;
const TABLE_SPARSENESS: i64 = 6;

/// What a block with several predecessors expects of each.
#[derive(Clone)]
struct Merge {
    block: clif::Block,
    /// The values that are its parameters, after its phis.
    carried: Vec<Value>,
    places: Places,
}

pub(super) struct Edges {
    /// For each block, the unfinished blocks that lead to it.
    arrivals: Vec<Vec<(BlockId, clif::Block, Places)>>,
    headers: Vec<Option<Merge>>,
}

impl Edges {
    pub fn new(graph: &Graph) -> Edges {
        Edges { arrivals: vec![Vec::new(); graph.blocks.len()], headers: vec![None; graph.blocks.len()] }
    }
}

impl Lowering<'_> {
    pub(super) fn lower_block(&mut self, block: BlockId) {
        let graph = self.graph;
        self.is_cold = graph[block].is_cold && block != Graph::ENTRY;
        self.enter(block);
        let mut live_sets = self.liveness.across_safepoints(graph, block);
        let (&last, body) = graph[block].body.split_last().expect("a block has a terminator");
        for (position, &node) in body.iter().enumerate() {
            if graph[node].op.is_safepoint() {
                self.live = live_sets.pop().unwrap_or_default();
            }
            let result = match graph[node].op {
                Op::Call(callee) if position + 1 == body.len() && graph[last].op == Op::Catch => {
                    let pad = self.new_block(true);
                    let result = self.call(node, callee, Some(pad));
                    self.arrive(block, graph[block].successors[1], pad);
                    result
                }
                Op::Call(callee) => self.call(node, callee, None),
                _ => self.lower_node(node),
            };
            result.into_iter().for_each(|register| self.define(node, register));
        }
        self.leave(block, last);
    }

    fn arrive(&mut self, from: BlockId, to: BlockId, unfinished: clif::Block) {
        self.edges.arrivals[to.index()].push((from, unfinished, self.places.clone()));
    }

    fn leave(&mut self, block: BlockId, terminator: Value) {
        let (node, successors) = (&self.graph[terminator], &self.graph[block].successors);
        if let Op::Branch(_) | Op::Switch(_) = node.op {
            let targets: SmallVec<[_; 2]> =
                successors.iter().map(|&to| self.new_block(self.graph[to].is_cold)).collect();
            match node.op {
                Op::Branch(test) => {
                    let [yes, no] = [0, 1].map(|side| self.graph[successors[side]].frequency);
                    self.branch_on(test, &node.args, [targets[0], targets[1]], yes > no);
                }
                Op::Switch(number) => {
                    let key = self.operand(node.args[0]);
                    self.switch(key, &self.graph.switches[number as usize], &targets);
                }
                _ => {}
            }
            return successors.iter().zip(targets).for_each(|(&to, target)| self.arrive(block, to, target));
        }
        match node.op {
            Op::Return => self.return_from_method(node.args.first().copied()),
            Op::Exit(_) => {
                let args: SmallVec<[_; 2]> = node.args.iter().map(|&arg| self.operand(arg)).collect();
                self.exit(terminator, &args);
            }
            _ => match self.edges.headers[successors[0].index()].clone() {
                Some(header) => self.conform(block, successors[0], &header),
                None => self.arrive(block, successors[0], self.current_block()),
            },
        }
    }

    fn enter(&mut self, block: BlockId) {
        let mut arrivals = std::mem::take(&mut self.edges.arrivals[block.index()]);
        if self.graph[block].predecessors.len() <= 1 {
            if let Some((_, unfinished, places)) = arrivals.pop() {
                self.switch_to(unfinished);
                self.places = places;
                self.keep_registers(|this, held| this.matters_at(block, held.value));
            }
            return;
        }
        let found = self.structure.loop_at(block);
        let mut merge = match (found, &mut arrivals[..]) {
            (Some(found), [(_, unfinished, places)]) if found.is_reducible && found.is_innermost => {
                self.switch_to(*unfinished);
                self.places = std::mem::take(places);
                let merge = self.plan_loop(found);
                *places = std::mem::take(&mut self.places);
                merge
            }
            (Some(_), _) => Merge { block: self.new_block(false), carried: Vec::new(), places: Places::default() },
            (None, _) => self.plan_merge(block, &arrivals),
        };
        for &phi in &self.graph[block].phis {
            let register = self.add_parameter(merge.block, register_type(self.graph.kind(phi)));
            merge.places.put(Held { value: phi, register, address: None, is_at_home: false });
        }
        for &value in &merge.carried {
            let register = self.add_parameter(merge.block, register_type(self.graph.kind(value)));
            merge.places.put(Held { value, register, address: None, is_at_home: found.is_some() });
        }
        for (from, unfinished, places) in arrivals {
            self.switch_to(unfinished);
            self.places = places;
            self.conform(from, block, &merge);
        }
        self.switch_to(merge.block);
        self.edges.headers[block.index()] = found.map(|_| merge.clone());
        self.places = merge.places;
    }

    fn matters_at(&self, block: BlockId, value: Value) -> bool {
        self.is_global(value) || self.liveness.on_entry(block).contains(value)
    }

    fn plan_merge(&mut self, block: BlockId, arrivals: &[(BlockId, clif::Block, Places)]) -> Merge {
        let mut merge = Merge { block: self.new_block(false), carried: Vec::new(), places: Places::default() };
        let mut values: Vec<Value> = arrivals.iter().flat_map(|arrival| &arrival.2.0).map(|held| held.value).collect();
        values.sort_unstable();
        values.dedup();
        for value in values.into_iter().filter(|&value| self.matters_at(block, value)) {
            let mut each = arrivals.iter().map(|arrival| arrival.2.get(value));
            let is_at_home = each.clone().flatten().all(|held| held.is_at_home);
            let first = each.next().flatten();
            match first.filter(|first| each.clone().all(|other| other.is_some_and(|it| it.register == first.register)))
            {
                Some(first) => {
                    let address = first.address.filter(|_| each.flatten().all(|other| other.address == first.address));
                    merge.places.put(Held { address, is_at_home, ..first });
                }
                None if is_at_home => {}
                None => merge.carried.push(value),
            }
        }
        merge
    }

    /// Loads, before an innermost loop that makes no calls, what it uses. Everything else waits in its home.
    fn plan_loop(&mut self, found: &Loop) -> Merge {
        let graph = self.graph;
        let mut merge = Merge { block: self.new_block(false), carried: Vec::new(), places: Places::default() };
        let (mut used, mut dereferenced) = (ValueSet::new(graph), ValueSet::new(graph));
        let (mut has_safepoints, mut needs_base) = (false, false);
        for block in found.blocks.iter().map(|&block| &graph[block]) {
            for node in block.body.iter().map(|&node| &graph[node]) {
                has_safepoints |= node.op.is_safepoint();
                if block.is_cold {
                    continue;
                }
                let is_access = matches!(node.op, Op::Load(_) | Op::Store(_));
                match node.op {
                    Op::Call(_) => return merge,
                    _ if is_access => dereferenced.insert(node.args[0]),
                    _ => {}
                }
                needs_base |= is_access && !self.matters_at(found.header, node.args[0]);
                node.args[usize::from(is_access)..].iter().for_each(|&arg| used.insert(arg));
                needs_base |= node.kind == Some(merapi_bytecode::Kind::Ref);
            }
        }
        let mut wanted = used.clone();
        dereferenced.iter().for_each(|value| wanted.insert(value));
        for value in wanted.iter().filter(|&value| graph.bits(value).is_none()) {
            if !self.matters_at(found.header, value) {
                continue;
            }
            if self.is_reference(value) && has_safepoints {
                merge.carried.extend((!self.is_global(value)).then_some(value));
                needs_base = true;
                continue;
            }
            self.operand(value);
            if dereferenced.contains(value) {
                self.address_of(value);
            }
            self.send_home(value);
            merge.places.0.extend(self.places.get(value));
        }
        if needs_base {
            self.operand(HEAP_BASE);
            merge.places.0.extend(self.places.get(HEAP_BASE));
        }
        merge
    }

    /// Ends the current block, the end of `from`, by bringing everything to where `merge` expects it.
    fn conform(&mut self, from: BlockId, to: BlockId, merge: &Merge) {
        let (graph, position) = (self.graph, self.graph.edge_position(from, to));
        let sources = graph[to].phis.iter().map(|&phi| graph[phi].args[position]).chain(merge.carried.iter().copied());
        let args: SmallVec<[_; 8]> = sources.map(|value| self.operand(value)).collect();
        for index in 0..self.places.0.len() {
            let value = self.places.0[index].value;
            if self.liveness.on_entry(to).contains(value) && merge.places.get(value).is_none_or(|held| held.is_at_home)
            {
                self.copy_home(value);
            }
        }
        self.jump(merge.block, &args);
    }

    /// `targets` starts with the default.
    fn switch(&mut self, key: clif::Value, cases: &[(i32, u32)], targets: &[clif::Block]) {
        let (Some(&(low, first)), Some(&(high, _))) = (cases.first(), cases.last()) else {
            return self.jump(targets[0], &[]);
        };
        let span = i64::from(high) - i64::from(low) + 1;
        if cases.len() < TABLE_CASES {
            let matches = self.ins().icmp_imm_s(IntCC::Equal, key, i64::from(low));
            self.leave_if(matches, targets[first as usize]);
            self.switch(key, &cases[1..], targets);
        } else if span <= TABLE_SPARSENESS * cases.len() as i64 {
            let mut blocks = vec![targets[0]; span as usize];
            cases.iter().for_each(|&(key, target)| blocks[key.abs_diff(low) as usize] = targets[target as usize]);
            let dfg = &mut self.cursor.func.dfg;
            let entries: Vec<_> = blocks.into_iter().map(|block| dfg.block_call(block, &[])).collect();
            let table = JumpTableData::new(dfg.block_call(targets[0], &[]), &entries);
            let table = self.cursor.func.create_jump_table(table);
            let index = self.ins().iadd_imm_s(key, i64::from(low.wrapping_neg()));
            self.ins().br_table(index, table);
        } else {
            let ((lower, upper), other) = (cases.split_at(cases.len() / 2), self.new_block(false));
            let is_upper = self.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, key, i64::from(upper[0].0));
            self.leave_if(is_upper, other);
            self.switch(key, lower, targets);
            self.switch_to(other);
            self.switch(key, upper, targets);
        }
    }
}
