//! Direct calls of C. The convention of compiled methods puts numbers in the same registers as C's does.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use merapi_bytecode::Kind;
use merapi_compiler::ir::Value;
use merapi_runtime::Thread;

use super::Lowering;
use super::calls::Words;
use super::sites::Values;
use crate::x86_64::c_call_entry;

impl Lowering<'_> {
    /// The code that the call `node` goes to, and the words that it passes. Its references join those `needed`.
    pub(super) fn c_call(&mut self, node: Value, needed: &mut Values) -> (clif::Value, Words) {
        let (args, kind) = (&self.graph[node].args, self.graph[node].kind);
        let function = self.operand(args[0]);
        self.store_in_thread(function, Thread::SCRATCH_OFFSET);
        let word = |&arg: &Value| match self.graph.kind(arg) {
            Kind::Ref if self.graph.bits(arg).is_none() => self.local_reference(arg, needed),
            _ => self.operand(arg),
        };
        let words = args[1..].iter().map(word).collect();
        (self.symbol(c_call_entry(matches!(kind, Some(Kind::Float | Kind::Double)))), words)
    }

    /// The address of an object's home, which is a root during the call; 0 for null.
    fn local_reference(&mut self, object: Value, needed: &mut Values) -> clif::Value {
        let (register, home) = (self.operand(object), self.home_address(object));
        if let Err(position) = needed.binary_search(&object) {
            needed.insert(position, object);
            self.store_kind(Kind::Ref, register, home, 0);
        }
        let null = self.ins().iconst(types::I64, 0);
        self.ins().select(register, home, null)
    }
}
