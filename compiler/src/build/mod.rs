//! Builds SSA form from the register form, folding constants and inlining on the way.
//!
//! Code that has never run is left out: in its place is an exit to the interpreter. So the builder never resolves or
//! loads anything.

mod branches;
mod c_calls;
mod calls;
mod checks;
mod classes;
mod constants;
mod control;
mod flow;
mod inlining;
mod instrs;
mod intrinsics;
mod strings;
mod unsafe_access;

use std::sync::atomic::AtomicU32;

use constants::Constant;
pub(crate) use flow::Analysis;
use flow::Flow;
use merapi_bytecode::{Code, Index, Kind, Liveness, Operand, Slot};
use merapi_classloader::{Assumption, ClassRef, MethodRef, RootCell};
use merapi_runtime::{Handle, Thread, Weak};

use crate::ir::{BlockId, FrameState, Graph, Op, Reason, Stamp, StateId, Test, Value};
use crate::profile::{Profile, Source};
use crate::{MethodFacts, Options, Record, SiteFacts, Task, Tier};

/// A frame is copied at each branch, so a larger one would take too long.
const MAX_FRAME_SLOTS: u16 = 4096;

/// Why a method stays in the interpreter.
pub type Refusal = &'static str;

/// Building stopped because control cannot get any further on this path.
struct Ended;

type Step<T = ()> = Result<T, Ended>;

/// A graph, with what its code will depend on.
pub struct Unit {
    /// What was asked for.
    pub task: Task,
    /// The method in SSA form.
    pub graph: Graph,
    /// The root of each [`Op::Object`].
    pub objects: Vec<Root>,
    /// The facts about the class hierarchy that it relies on.
    pub assumptions: Vec<Assumption>,
    /// The targets of mutable call sites that it relies on.
    pub watches: Vec<merapi_runtime::Watch>,
    /// The classes that it names and that could be unloaded.
    pub unloadable: Vec<ClassRef>,
    /// Whether its code may go to the start-up cache, which never holds the program's data.
    pub may_be_stored: bool,
    /// Whether its calls of interface methods remember what they have selected.
    pub has_inline_caches: bool,
    /// What was known about the method.
    pub(crate) facts: MethodFacts,
}

/// Where code finds an object that it treats as a constant. Whatever it was reached through keeps it alive.
pub enum Root {
    /// A root that a class owns.
    Shared(RootCell),
    /// A root made for this code.
    Own(Weak),
}

impl Root {
    /// The address of the 32-bit reference.
    pub fn address(&self) -> usize {
        match self {
            Root::Shared(cell) => cell.address().0,
            Root::Own(weak) => weak.as_ptr().addr(),
        }
    }
}

/// The value in each slot. A dead slot holds anything.
type Frame = Vec<Value>;

/// A method that is being read: the one to compile, or one that is inlined in it.
struct Scope<'a> {
    method: MethodRef,
    code: &'static Code,
    liveness: &'static Liveness,
    flow: &'a Flow,
    frame: Frame,
    at: Index,
    /// What is known about the instruction at `at`.
    site: SiteFacts,
    /// The position of the run that is being read.
    run: Option<usize>,
    /// For each run, the unfinished blocks that go to it.
    arrivals: Vec<Vec<(BlockId, Frame)>>,
    /// For each run that has been read, the loops that start there: each one's block, and the slot of each phi.
    headers: Vec<Vec<(BlockId, Vec<Slot>)>>,
    returns: Vec<(BlockId, Option<Value>)>,
    /// Whether the interpreter takes a short cut around this library code, and so may never have run it.
    is_unprofiled: bool,
    /// The caller's state during the call, and its state for an exception.
    caller: Option<(StateId, StateId)>,
}

struct Builder<'a> {
    thread: &'a Thread,
    options: &'a Options,
    unit: Unit,
    scopes: Vec<Scope<'a>>,
    block: BlockId,
    constants: Vec<Constant<'a>>,
    profile: Profile<'a>,
    /// Whether the graph so far makes an object that escape analysis might move.
    has_allocated: bool,
    instructions_read: u32,
}

/// Builds the graph for a task. The handles keep its classes loaded.
pub(crate) fn build<'a>(
    thread: &'a Thread,
    task: Task,
    options: &'a Options,
    source: Source<'a>,
) -> Result<(Unit, Vec<Handle>), Refusal> {
    let may_be_stored = !matches!(source, Source::Live);
    let (method, profile) = (task.method, Profile::new(thread.vm(), options, source));
    let code = method.translated().ok_or("it has no bytecode")?;
    if code.frame_slots() > MAX_FRAME_SLOTS {
        return Err("it has too many variables");
    }
    if method.replacement().is_some() {
        return Err("it has been redefined");
    }
    if intrinsics::has_special_meaning(method) {
        return Err("the interpreter gives it a meaning of its own");
    }
    let loop_flow = task.loop_header.map(|header| Flow::new(code, header));
    let mut graph = Graph::default();
    let block = graph.new_block(1.0, false);
    let facts = profile.method(method);
    let mut builder = Builder {
        thread,
        options,
        unit: Unit {
            task,
            graph,
            objects: Vec::new(),
            assumptions: Vec::new(),
            watches: Vec::new(),
            unloadable: Vec::new(),
            may_be_stored,
            has_inline_caches: options.inline_caches && task.tier == Tier::Optimizing,
            facts,
        },
        scopes: Vec::new(),
        block,
        constants: Vec::new(),
        profile,
        has_allocated: false,
        instructions_read: 0,
    };
    builder.open_scope(method, code, None);
    if let Some(flow) = &loop_flow {
        builder.scope_mut().flow = flow;
    }
    builder.read_root_method();
    let unit = builder.unit;
    let mirrors = unit.unloadable.iter().map(|class| thread.mirror(class).handle()).collect();
    Ok((unit, mirrors))
}

impl<'a> Builder<'a> {
    fn open_scope(&mut self, method: MethodRef, code: &'static Code, caller: Option<(StateId, StateId)>) {
        self.mention(method.class);
        if self.thread.vm().has_redefined() {
            self.assume(Assumption::NotReplaced(method));
        }
        let Analysis { liveness, flow } = Record::of(method).analysis.get_or_init(|| Analysis::new(code));
        let frame = vec![self.null(); code.frame_slots().into()];
        let (arrivals, headers, returns) = Default::default();
        self.scopes.push(Scope {
            method,
            code,
            liveness,
            flow,
            frame,
            at: 0,
            site: SiteFacts::default(),
            run: None,
            arrivals,
            headers,
            returns,
            is_unprofiled: false,
            caller,
        });
    }

    fn read_root_method(&mut self) {
        let Task { method, loop_header, .. } = self.unit.task;
        let start = loop_header.unwrap_or(0);
        self.scope_mut().at = start;
        for (slot, kind) in self.scope().liveness.before(start) {
            let value = self.append(Op::Parameter(slot), &[], Some(kind));
            self.set(slot, value);
        }
        if loop_header.is_none() {
            self.stamp_parameters(method);
        }
        let state = self.state();
        self.append_with(Op::Guard(Test::MayProceed, true, Reason::Entry), &[], None, state);
        if self.counts() && loop_header.is_none() {
            self.count(&Record::of(method).calls, self.unit.facts.call_weight);
        }
        self.read_scope(start);
    }

    fn stamp_parameters(&mut self, method: MethodRef) {
        let receiver =
            (!method.is_static()).then(|| (1, Stamp { is_non_null: true, ..self.trusted_stamp(method.class) }));
        let declared =
            method.descriptor().parameters().map(|ty| (ty.basic().slots(), self.declared_stamp(method.class, ty)));
        let stamps: Vec<_> = receiver.into_iter().chain(declared).collect();
        let mut slot = 0;
        for (slots, stamp) in stamps {
            let value = self.get(slot);
            if self.unit.graph[value].op == Op::Parameter(slot) {
                self.unit.graph[value].stamp = stamp;
            }
            slot += slots;
        }
    }

    /// Whether the code gathers counts for a higher tier.
    fn counts(&self) -> bool {
        self.unit.task.tier < self.options.top_tier
    }

    fn count(&mut self, counter: &AtomicU32, weight: u32) {
        self.append(Op::Count(counter.as_ptr().addr(), weight), &[], None);
    }

    /// Makes instruction `at` the current one.
    fn move_to(&mut self, at: Index) {
        let mut site = self.profile.site(self.scope().method, at);
        if self.scope().is_unprofiled {
            // The interpreter has seen only the calls that the short cut declined.
            site.sides = Default::default();
        }
        (self.scope_mut().at, self.scope_mut().site) = (at, site);
    }

    fn is_optimizing(&self) -> bool {
        self.unit.task.tier == Tier::Optimizing
    }

    fn scope(&self) -> &Scope<'a> {
        self.scopes.last().expect("a method is being read")
    }

    fn scope_mut(&mut self) -> &mut Scope<'a> {
        self.scopes.last_mut().expect("a method is being read")
    }

    fn get(&self, slot: Slot) -> Value {
        self.scope().frame[usize::from(slot)]
    }

    fn set(&mut self, slot: Slot, value: Value) {
        self.scope_mut().frame[usize::from(slot)] = value;
    }

    fn operand(&mut self, operand: Operand, kind: Kind) -> Value {
        match operand {
            Operand::Slot(slot) => self.get(slot),
            Operand::Imm(bits) => self.unit.graph.constant(kind, bits.into()),
        }
    }

    fn int(&mut self, value: i64) -> Value {
        self.unit.graph.constant(Kind::Int, value)
    }

    fn long(&mut self, value: i64) -> Value {
        self.unit.graph.constant(Kind::Long, value)
    }

    fn null(&mut self) -> Value {
        self.unit.graph.constant(Kind::Ref, 0)
    }

    fn stamp(&self, value: Value) -> Stamp {
        self.unit.graph[value].stamp
    }

    fn stamped(&mut self, value: Value, stamp: Stamp) -> Value {
        self.unit.graph[value].stamp = stamp;
        value
    }

    fn append(&mut self, op: Op, args: &[Value], kind: Option<Kind>) -> Value {
        self.unit.graph.append(self.block, op, args, kind)
    }

    fn append_with(&mut self, op: Op, args: &[Value], kind: Option<Kind>, state: StateId) -> Value {
        self.has_allocated |= matches!(op, Op::New(_) | Op::NewArray(_) | Op::Box(..)) && self.is_optimizing();
        let value = self.append(op, args, kind);
        self.unit.graph[value].state = Some(state);
        value
    }

    /// Appends a pure operation, unless it folds.
    fn compute(&mut self, op: Op, args: &[Value], kind: Kind) -> Value {
        self.unit.graph.fold(op, args, kind).unwrap_or_else(|| self.append(op, args, Some(kind)))
    }

    fn new_state(&mut self, slots: Vec<(Slot, Value)>, caller: Option<StateId>) -> StateId {
        let Scope { method, at, .. } = *self.scope();
        self.unit.graph.new_state(FrameState { method, at, caller, slots, virtuals: Vec::new() })
    }

    /// The state from which the interpreter can run the current instruction.
    fn state(&mut self) -> StateId {
        self.state_below(Slot::MAX)
    }

    /// The state from which the interpreter can go on at another instruction.
    fn state_at(&mut self, target: Index) -> StateId {
        let at = std::mem::replace(&mut self.scope_mut().at, target);
        let state = self.state();
        self.scope_mut().at = at;
        state
    }

    /// The state during the current instruction, which has used up the slots from `limit` on.
    fn state_below(&mut self, limit: Slot) -> StateId {
        let scope = self.scope();
        let live = scope.liveness.before(scope.at).filter(|&(slot, _)| slot < limit);
        self.new_state(live.map(|(slot, _)| (slot, self.get(slot))).collect(), scope.caller.map(|caller| caller.0))
    }

    /// The state from which the interpreter can handle an exception of the current instruction.
    fn throw_state(&mut self) -> StateId {
        let scope = self.scope();
        let mut slots = Vec::new();
        for handler in scope.code.handlers_at(scope.at) {
            let live = scope.liveness.before(handler.target).filter(|&(slot, _)| slot != handler.slot);
            slots.extend(live.map(|(slot, _)| (slot, self.get(slot))));
        }
        slots.sort_unstable();
        slots.dedup();
        // Once a handler has caught the exception, the callers go on as after any call.
        let may_catch = scope.code.handlers_at(scope.at).next().is_some();
        self.new_state(slots, scope.caller.map(|caller| if may_catch { caller.0 } else { caller.1 }))
    }

    /// Notes that the code names a class, and so must go when the class does.
    fn mention(&mut self, class: ClassRef) -> ClassRef {
        self.profile.trace(|trace| trace.class(class));
        if !class.arena.is_permanent() && !self.unit.unloadable.contains(&class) {
            self.unit.unloadable.push(class);
        }
        class
    }

    fn assume(&mut self, assumption: Assumption) {
        if !self.unit.assumptions.contains(&assumption) {
            self.mention(assumption.subject());
            self.unit.assumptions.push(assumption);
        }
    }
}
