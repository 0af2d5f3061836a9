//! Moves what is the same in every round before the loop.

use super::Region;
use crate::ir::{Op, Test, Value};
use crate::passes::effects::{Effects, is_tracked};

impl Region<'_> {
    pub(super) fn hoist_invariants(&mut self) {
        let effects = Effects::of_blocks(self.graph, &self.found.blocks);
        // A call takes every register, so a value would only come from the frame instead.
        let has_calls = self.has_calls();
        // What is tested inside the loop may be safe to use only after that test.
        let mut tested: Vec<Value> = Vec::new();
        for &block in &self.found.blocks {
            let is_warm = !self.graph[block].is_cold;
            let mut kept = Vec::new();
            for value in self.graph[block].body.clone() {
                let node = &self.graph[value];
                let is_free = node.args.iter().all(|&arg| self.is_invariant(arg) && !tested.contains(&arg));
                let hoisting = match node.op {
                    Op::Guard(test, _, reason) if is_free && test != Test::HasFaulted => {
                        self.hoisting_for(block, reason)
                    }
                    _ => None,
                };
                let pays = match node.op {
                    Op::Load(access) => {
                        (!has_calls || access.is_final) && is_tracked(access) && !effects.affects(access)
                    }
                    op => op == Op::Length || (op.is_pure() && !has_calls),
                };
                if hoisting.is_some() || (is_free && is_warm && pays) {
                    hoisting.into_iter().for_each(|hoisting| self.mark_hoisted(value, hoisting));
                    self.is_inside[value.index()] = false;
                    let preheader = &mut self.graph[self.preheader].body;
                    preheader.insert(preheader.len() - 1, value);
                    continue;
                }
                kept.push(value);
                if let Op::Guard(test, ..) | Op::Branch(test) = node.op {
                    let depends_on_round = node.args.iter().any(|&arg| !self.is_invariant(arg));
                    if !depends_on_round || !matches!(test, Test::Below | Test::Compare(_) | Test::CanHold) {
                        // The subject counts even if it is a constant: an index, a divisor or null.
                        tested.extend(node.args.first());
                        tested.extend(node.args.iter().skip(1).filter(|&&arg| self.graph.bits(arg).is_none()));
                    }
                }
            }
            self.graph[block].body = kept;
        }
    }
}
