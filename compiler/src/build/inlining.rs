//! Which calls are inlined.

use merapi_bytecode::Code;
use merapi_classloader::{Annotation, MethodRef};

use super::Builder;
use super::calls::Returns;
use crate::Heat;
use crate::ir::Value;

/// Sizes in instructions: of a method that is no larger than a call, and of the largest that each tier inlines.
const TRIVIAL: usize = 6;
const SMALL: usize = 16;
const HOT: usize = 60;
const HOT_IN_LOOP: usize = 130;
/// How many nodes a graph may have before each tier stops inlining all but trivial methods.
const QUICK_BUDGET: usize = 600;
const OPTIMIZING_BUDGET: usize = 1500;
const FORCED_BUDGET: usize = 12_000;
/// How often a site runs in a call of the method, at least, if it is hot; and if it is as hot as one in a loop.
const HOT_FREQUENCY: f32 = 0.1;
const LOOP_FREQUENCY: f32 = 1.5;
const MAX_DEPTH: usize = 12;
const MAX_FORCED_DEPTH: usize = 40;

impl Builder<'_> {
    /// The code of `callee`, if it should be inlined here.
    pub(super) fn inlinable(&mut self, callee: MethodRef, is_unprofiled: bool) -> Option<&'static Code> {
        if callee.is_native() || callee.replacement().is_some() {
            return None;
        }
        let is_forced = callee.has(Annotation::ForceInline) || callee.has(Annotation::CompiledForm);
        let code = if is_forced || is_unprofiled { callee.code().ok() } else { callee.translated() }?;
        let size = code.instrs().len();
        let is_wanted = is_forced || (is_unprofiled && size <= SMALL && !self.unit.graph[self.block].is_cold);
        let objection = self.objection_to_inlining(callee, size, is_wanted);
        if self.options.print_inlining {
            let indent = 2 * self.scopes.len();
            merapi_runtime::log_line!(
                "{:indent$}@{} {callee}: {}",
                "",
                self.scope().at,
                objection.unwrap_or("inlined")
            );
        }
        objection.is_none().then_some(code)
    }

    pub(super) fn is_small(&self, callee: MethodRef) -> bool {
        callee.translated().is_some_and(|code| code.instrs().len() <= SMALL)
    }

    fn objection_to_inlining(&self, callee: MethodRef, size: usize, is_forced: bool) -> Option<&'static str> {
        let (nodes, depth) = (self.unit.graph.nodes.len(), self.scopes.len());
        let recursion = self.scopes.iter().filter(|scope| scope.method == callee).count();
        if !self.options.inline || callee.has(Annotation::DontInline) || callee.has(Annotation::ChangesCurrentThread) {
            return Some("not allowed");
        }
        if depth >= MAX_FORCED_DEPTH || nodes >= FORCED_BUDGET {
            return Some("the caller is full");
        }
        if (is_forced && (recursion == 0 || callee.is_hidden())) || (size <= TRIVIAL && recursion == 0) {
            return None;
        }
        let (heat, frequency) = (self.profile.heat(callee), self.unit.graph[self.block].frequency);
        let (limit, budget) = match self.is_optimizing() {
            true if heat == Heat::Hot && frequency >= LOOP_FREQUENCY => (HOT_IN_LOOP, 2 * OPTIMIZING_BUDGET),
            true if heat == Heat::Hot && frequency >= HOT_FREQUENCY => (HOT, OPTIMIZING_BUDGET),
            true => (SMALL, OPTIMIZING_BUDGET),
            false => (SMALL, QUICK_BUDGET),
        };
        let own_depth = self.scopes.iter().filter(|scope| !scope.method.is_hidden()).count();
        if self.unit.graph[self.block].is_cold
            || (heat == Heat::Cold && (!self.is_optimizing() || frequency < HOT_FREQUENCY))
        {
            Some("rarely called")
        } else if size > limit {
            Some("too large")
        } else if nodes > budget || own_depth >= MAX_DEPTH {
            Some("the caller is full")
        } else {
            (recursion > usize::from(self.is_optimizing())).then_some("recursive")
        }
    }

    pub(super) fn inline(
        &mut self,
        callee: MethodRef,
        code: &'static Code,
        args: &[Value],
        is_unprofiled: bool,
    ) -> Returns {
        let caller = (self.state_below(self.first_argument()), self.throw_state());
        self.open_scope(callee, code, Some(caller));
        self.scope_mut().is_unprofiled = is_unprofiled && callee.class.loader.is_boot();
        let mut slot = 0;
        for &arg in args {
            self.set(slot, arg);
            slot += self.unit.graph.kind(arg).slots();
        }
        let frequency = self.unit.graph[self.block].frequency;
        self.read_scope(0);
        let returns = self.scopes.pop().map(|scope| scope.returns).unwrap_or_default();
        self.share_frequency(&returns, frequency);
        returns
    }

    /// Makes the paths on which a call returns run as often, together, as the call: estimates drift on the way.
    pub(super) fn share_frequency(&mut self, returns: &Returns, frequency: f32) {
        let graph = &mut self.unit.graph;
        let total: f32 = returns.iter().map(|path| graph[path.0].frequency).sum();
        if total > 0.0 {
            returns.iter().for_each(|path| graph[path.0].frequency *= frequency / total);
        }
    }
}
