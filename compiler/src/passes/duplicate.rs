//! Gives one edge its own copy of the blocks that it leads to. Peeling and jump threading are both this.

use ahash::HashMap;

use crate::ir::{Args, BlockId, Graph, Op, Renaming, Value};

/// Copies `region` for the edge from `from`, which ends in a jump. Only the region's first block is entered from
/// outside, and edges of the copy that go back there go to the original. Gives the copy of each block.
pub(super) fn duplicate(graph: &mut Graph, region: &[BlockId], from: BlockId, share: f32) -> Vec<BlockId> {
    let (head, mut renaming) = (region[0], Renaming::along_edge(graph, from, region[0]));
    let ways_out = separate_ways_out(graph, region);
    let region = &[region, &ways_out].concat();
    let copies: Vec<BlockId> = region
        .iter()
        .map(|&block| graph.new_block(graph[block].frequency * share, graph[block].is_cold || graph[from].is_cold))
        .collect();
    for (&block, &copy) in region.iter().zip(&copies) {
        let (phis, body) =
            (if block == head { Vec::new() } else { graph[block].phis.clone() }, graph[block].body.clone());
        graph[copy].phis = phis.into_iter().map(|phi| renaming.twin(graph, phi)).collect();
        graph[copy].body = body.into_iter().map(|node| renaming.twin(graph, node)).collect();
        graph[copy].rounds = graph[block].rounds;
    }
    let copy_of = |block| region.iter().position(|&known| known == block).map(|position| copies[position]);
    for (&block, &copy) in region.iter().zip(&copies) {
        for node in [graph[copy].phis.clone(), graph[copy].body.clone()].concat() {
            renaming.apply(graph, node);
        }
        if block != head {
            graph[copy].predecessors = graph[block].predecessors.iter().filter_map(|&from| copy_of(from)).collect();
        }
        for next in graph[block].successors.clone() {
            match copy_of(next).filter(|_| next != head) {
                Some(inside) => graph[copy].successors.push(inside),
                None => {
                    let position = graph.edge_position(block, next);
                    graph.connect(copy, next);
                    for phi in graph[next].phis.clone() {
                        let operand = renaming.get(graph[phi].args[position]);
                        graph[phi].args.push(operand);
                    }
                }
            }
        }
    }
    graph.redirect(from, head, copies[0]);
    let mut origins = vec![Origin::Outside; graph.blocks.len()];
    region.iter().for_each(|block| origins[block.index()] = Origin::Original);
    copies.iter().for_each(|block| origins[block.index()] = Origin::Copy);
    Repair { graph, origins, renaming, merged: HashMap::default(), unfinished: Vec::new() }.run();
    copies
}

/// Puts a block on each edge by which a branch leaves the region, so that the edge's copy can join it.
fn separate_ways_out(graph: &mut Graph, region: &[BlockId]) -> Vec<BlockId> {
    let mut added = Vec::new();
    for &block in region.iter().filter(|&&block| graph[block].successors.len() > 1).collect::<Vec<_>>() {
        for next in graph[block].successors.clone().into_iter().filter(|next| !region.contains(next)) {
            let between = graph.gather_edges(&[block], next);
            if graph[graph[next].body[0]].op == Op::Checkpoint {
                let checkpoint = graph[next].body.remove(0);
                graph[between].body.insert(0, checkpoint);
            }
            added.push(between);
        }
    }
    added
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Outside,
    Original,
    Copy,
}

/// Gives each later use of a value of the region the original, the copy, or a phi of both.
struct Repair<'a> {
    graph: &'a mut Graph,
    origins: Vec<Origin>,
    renaming: Renaming,
    merged: HashMap<(Value, BlockId), Value>,
    /// The new phis that have no operands yet, each with what it stands for.
    unfinished: Vec<(Value, Value, BlockId)>,
}

impl Repair<'_> {
    fn run(mut self) {
        let blocks = (0..self.origins.len() as u32).map(BlockId);
        let outside = blocks.filter(|block| self.origins[block.index()] == Origin::Outside);
        for (block, phis) in outside.map(|block| (block, self.graph[block].phis.len())).collect::<Vec<_>>() {
            self.repair_phis(block, phis);
            self.repair_body(block);
        }
        while let Some((phi, value, block)) = self.unfinished.pop() {
            let sources = self.graph[block].predecessors.clone();
            self.graph[phi].args = sources.into_iter().map(|from| self.value_in(value, from)).collect();
        }
    }

    fn repair_phis(&mut self, block: BlockId, count: usize) {
        for position in 0..self.graph[block].predecessors.len() {
            let from = self.graph[block].predecessors[position];
            for index in (0..count).filter(|_| self.origins[from.index()] == Origin::Outside).collect::<Vec<_>>() {
                let phi = self.graph[block].phis[index];
                let operand = self.graph[phi].args[position];
                if self.renaming.renames(operand) {
                    self.graph[phi].args[position] = self.value_in(operand, from);
                }
            }
        }
    }

    fn repair_body(&mut self, block: BlockId) {
        let mut used = Args::new();
        for &node in &self.graph[block].body {
            self.graph.for_each_input(node, |input| {
                if self.renaming.renames(input) && !used.contains(&input) {
                    used.push(input);
                }
            });
        }
        if !used.is_empty() {
            let mut local: Renaming = used.into_iter().map(|value| (value, self.value_in(value, block))).collect();
            self.graph[block].body.clone().into_iter().for_each(|node| local.update(self.graph, node));
        }
    }

    /// What stands for a value of the region at the end of `block`.
    fn value_in(&mut self, value: Value, mut block: BlockId) -> Value {
        loop {
            match (self.origins[block.index()], &self.graph[block].predecessors[..]) {
                (Origin::Original, _) => return value,
                (Origin::Copy, _) => return self.renaming.get(value),
                (Origin::Outside, &[only]) => block = only,
                (Origin::Outside, _) => break,
            }
        }
        *self.merged.entry((value, block)).or_insert_with(|| {
            let phi = self.graph.append(block, Op::Phi, &[], self.graph[value].kind);
            self.graph[phi].stamp = self.graph[value].stamp;
            self.unfinished.push((phi, value, block));
            phi
        })
    }
}
