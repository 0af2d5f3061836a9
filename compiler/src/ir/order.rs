//! The shape of a control-flow graph: block order, dominators and loops.

use super::{BlockId, Graph};

const UNREACHED: u32 = u32::MAX;

/// A block that is the target of a retreating edge, with the blocks that lead back to it.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Where the retreating edges go.
    pub header: BlockId,
    /// Its blocks in order, the header among them.
    pub blocks: Vec<BlockId>,
    /// Whether it can be entered only through its header.
    pub is_reducible: bool,
    /// Whether it holds no other loop.
    pub is_innermost: bool,
}

/// The reachable blocks, and how they relate.
pub struct Structure {
    /// The blocks in reverse postorder.
    pub order: Vec<BlockId>,
    /// The loops, inner ones before those around them.
    pub loops: Vec<Loop>,
    ranks: Vec<u32>,
    dominators: Vec<BlockId>,
}

impl Structure {
    /// Analyses a graph.
    pub fn new(graph: &Graph) -> Structure {
        Structure::of(graph.blocks.len(), Graph::ENTRY, |b| &graph[b].successors, |b| &graph[b].predecessors)
    }

    /// Analyses any graph of `count` blocks.
    pub(crate) fn of<'a>(
        count: usize,
        entry: BlockId,
        successors: impl Fn(BlockId) -> &'a [BlockId],
        predecessors: impl Fn(BlockId) -> &'a [BlockId],
    ) -> Structure {
        let mut ranks = vec![UNREACHED; count];
        let mut order = Vec::with_capacity(count);
        let mut path = vec![(entry, successors(entry).iter())];
        ranks[entry.index()] = 0;
        while let Some((block, rest)) = path.last_mut() {
            if let Some(&next) = rest.rfind(|next| ranks[next.index()] == UNREACHED) {
                ranks[next.index()] = 0;
                path.push((next, successors(next).iter()));
            } else {
                order.push(*block);
                path.pop();
            }
        }
        order.reverse();
        (0..).zip(&order).for_each(|(rank, block)| ranks[block.index()] = rank);
        let mut structure = Structure { order, loops: Vec::new(), ranks, dominators: Vec::new() };
        structure.find_dominators(&predecessors);
        structure.find_loops(&predecessors);
        structure
    }

    fn find_dominators<'a>(&mut self, predecessors: impl Fn(BlockId) -> &'a [BlockId]) {
        let unknown = BlockId(UNREACHED);
        let mut dominators = vec![unknown; self.ranks.len()];
        dominators[self.order[0].index()] = self.order[0];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.order[1..] {
                let known = predecessors(block).iter().copied().filter(|other| dominators[other.index()] != unknown);
                let common = known.reduce(|mut a, mut b| {
                    while a != b {
                        let later = if self.rank(a) > self.rank(b) { &mut a } else { &mut b };
                        *later = dominators[later.index()];
                    }
                    a
                });
                let common = common.expect("a block comes after one of its predecessors");
                changed |= std::mem::replace(&mut dominators[block.index()], common) != common;
            }
        }
        self.dominators = dominators;
    }

    fn find_loops<'a>(&mut self, predecessors: impl Fn(BlockId) -> &'a [BlockId]) {
        let mut seen_by = vec![None; self.ranks.len()];
        for &header in self.order.iter().rev() {
            let mut work: Vec<BlockId> =
                predecessors(header).iter().copied().filter(|&from| self.retreats(from, header)).collect();
            if work.is_empty() {
                continue;
            }
            let is_reducible = work.iter().all(|&from| self.dominates(header, from));
            let mut blocks = vec![header];
            seen_by[header.index()] = Some(header);
            while let Some(block) = work.pop() {
                if self.is_reached(block) && seen_by[block.index()].replace(header) != Some(header) {
                    blocks.push(block);
                    work.extend_from_slice(predecessors(block));
                }
            }
            blocks.sort_unstable_by_key(|&block| self.rank(block));
            let is_innermost = !self.loops.iter().any(|inner| seen_by[inner.header.index()] == Some(header));
            self.loops.push(Loop { header, blocks, is_reducible, is_innermost });
        }
    }

    /// A block's position in [`Structure::order`].
    pub fn rank(&self, block: BlockId) -> u32 {
        self.ranks[block.index()]
    }

    /// Whether control can get to a block.
    pub fn is_reached(&self, block: BlockId) -> bool {
        self.rank(block) != UNREACHED
    }

    /// Whether an edge goes back in the order.
    pub fn retreats(&self, from: BlockId, to: BlockId) -> bool {
        self.is_reached(from) && self.rank(from) >= self.rank(to)
    }

    /// Whether every path to `block` passes `dominator`. A block dominates itself.
    pub fn dominates(&self, dominator: BlockId, mut block: BlockId) -> bool {
        while self.rank(block) > self.rank(dominator) {
            block = self.dominators[block.index()];
        }
        block == dominator
    }

    /// The blocks that dominate `block`, nearest first, from itself to the entry.
    pub fn dominators(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |&block| Some(self.dominators[block.index()]).filter(|&up| up != block))
    }

    /// The blocks that `dominator` dominates, in order.
    pub fn dominated_by(&self, dominator: BlockId) -> Vec<BlockId> {
        let mut is_inside = vec![false; self.ranks.len()];
        let later = self.order[self.rank(dominator) as usize..].iter().copied();
        let inside = later.filter(|&block| {
            is_inside[block.index()] = block == dominator || is_inside[self.dominators[block.index()].index()];
            is_inside[block.index()]
        });
        inside.collect()
    }

    /// The loop that starts at a block.
    pub fn loop_at(&self, header: BlockId) -> Option<&Loop> {
        self.loops.iter().find(|found| found.header == header)
    }
}
