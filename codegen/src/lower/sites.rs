//! Calls during which the VM may look at the frame: what is stored before them, and what is recorded about them.

use cranelift_codegen::ir::{self as clif, InstBuilder, TrapCode, types};
use merapi_bytecode::Kind;
use merapi_compiler::ir::{Op, StateId, Value};
use merapi_runtime::Thread;
use smallvec::SmallVec;

use super::Lowering;
use super::places::Held;
use crate::code::{FrameInfo, Location, Site, Virtual};
use crate::x86_64::{RESULT_WORD, Stub};

/// No trap ever runs: one follows a call that never returns, or its jump is redirected to such a call.
pub(super) const EXIT: TrapCode = TrapCode::unwrap_user(1);

/// Values in ascending order.
pub(super) type Values = SmallVec<[Value; 16]>;

impl Lowering<'_> {
    /// What has to be in its home during the call that `node` makes: its state and, if it goes on, the live references.
    pub(super) fn needed_at(&self, node: Value) -> Values {
        let mut values = Values::new();
        self.graph.for_each_state_value(node, |value| values.extend((!self.is_global(value)).then_some(value)));
        if self.graph[node].op.is_safepoint() {
            values.extend(self.live.iter().copied().filter(|&value| self.is_reference(value)));
        }
        values.sort_unstable();
        values.dedup();
        values
    }

    fn location(&mut self, value: Value, newest: StateId) -> Location {
        match self.graph[value].op {
            Op::Const(bits) => {
                self.tables.constants.push(bits);
                Location::Constant(self.tables.constants.len() as u32 - 1)
            }
            Op::Object(number) => Location::Object(number),
            _ if self.graph[newest].virtuals.iter().any(|object| object.0 == value) => Location::Virtual(value.0),
            _ => Location::Home(self.home(value)),
        }
    }

    fn record_frame(&mut self, id: StateId, newest: StateId) -> u32 {
        if let Some(recorded) = self.recorded_frames[id.index()] {
            return recorded;
        }
        let state = &self.graph[id];
        let caller = state.caller.map(|caller| self.record_frame(caller, newest));
        let start = self.tables.slots.len() as u32;
        for &(slot, value) in &state.slots {
            let location = self.location(value, newest);
            self.tables.slots.push((slot, self.graph.kind(value), location));
        }
        let slots = start..self.tables.slots.len() as u32;
        self.tables.frames.push(FrameInfo { method: state.method, at: state.at, caller, slots });
        *self.recorded_frames[id.index()].insert(self.tables.frames.len() as u32 - 1)
    }

    /// Records the site of `node`, whose `needed` values are in their homes, and makes `call` its call.
    pub(super) fn record_site(&mut self, node: Value, needed: &[Value], call: clif::Inst) {
        let graph = self.graph;
        let state = graph[node].state.expect("a site has a state");
        let frame = self.record_frame(state, state);
        let (first_root, first_virtual) = (self.tables.roots.len() as u32, self.tables.virtuals.len() as u32);
        for &value in needed.iter().filter(|&&value| graph.kind(value) == Kind::Ref) {
            let home = self.home(value);
            self.tables.roots.push(home);
        }
        for (object, fields) in &graph[state].virtuals {
            let length = graph[*object].args.first().and_then(|&length| graph.bits(length)).unwrap_or(0) as i32;
            let fields = fields.iter().map(|&(access, value)| (access, self.location(value, state))).collect();
            self.tables.virtuals.push(Virtual { name: object.0, op: graph[*object].op, length, fields });
        }
        let roots = first_root..self.tables.roots.len() as u32;
        let virtuals = first_virtual..self.tables.virtuals.len() as u32;
        self.cursor.func.set_srcloc(call, clif::SourceLoc::new(self.tables.sites.len() as u32));
        self.tables.sites.push(Site { offset: 0, landing_pad: 0, frame, roots, virtuals, op: graph[node].op });
    }

    /// Calls a stub for `node`, on a path of its own.
    pub(super) fn call_at_site(&mut self, node: Value, stub: Stub, args: &[clif::Value]) {
        let needed = self.needed_at(node);
        needed.iter().for_each(|&value| self.copy_home(value));
        let call = self.call_stub(stub, args);
        self.record_site(node, &needed, call);
    }

    /// Ends the current block by leaving compiled code.
    pub(super) fn exit(&mut self, node: Value, args: &[clif::Value]) {
        self.call_at_site(node, Stub::Exit, args);
        self.ins().trap(EXIT);
    }

    /// What the last preserving stub gave.
    pub(super) fn stub_result(&mut self) -> clif::Value {
        self.load_from_thread(types::I64, Thread::SCRATCH_OFFSET + 8 * RESULT_WORD)
    }

    /// Ends the fast path of the safepoint `node`, which gave `result`, and fills `slow` with a call of the runtime.
    pub(super) fn join_slow_path(
        &mut self,
        node: Value,
        slow: clif::Block,
        args: &[clif::Value],
        result: Option<clif::Value>,
    ) -> Option<clif::Value> {
        // Loading a reference again is cheaper than merging it, except on every round of a loop.
        let is_poll = self.graph[node].op == Op::Poll;
        self.keep_registers(|this, held| {
            let is_live = this.live.binary_search(&held.value).is_ok();
            if this.is_reference(held.value) {
                is_live && (is_poll || !held.is_at_home)
            } else {
                is_live || this.is_global(held.value)
            }
        });
        let moving: SmallVec<[Held; 8]> =
            self.places.0.iter().copied().filter(|held| self.is_reference(held.value)).collect();
        let join = self.new_block(false);
        let registers: SmallVec<[_; 8]> = moving.iter().map(|held| held.register).chain(result).collect();
        self.jump(join, &registers);

        self.switch_to(slow);
        self.call_at_site(node, Stub::SlowPath, args);
        let mut registers: SmallVec<[_; 8]> = moving.iter().map(|held| self.fetch(held.value)).collect();
        registers.extend(result.map(|_| self.stub_result()));
        self.jump(join, &registers);

        self.switch_to(join);
        for held in moving {
            let register = self.add_parameter(join, types::I64);
            self.places.put(Held { register, address: None, ..held });
        }
        result.map(|_| self.add_parameter(join, types::I64))
    }
}
