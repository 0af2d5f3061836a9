//! From SSA form to Cranelift's, and on to machine code. Nothing outside this module names Cranelift.
#![allow(unsafe_code)]

mod arithmetic;
mod c_calls;
mod calls;
mod conditions;
mod control;
mod machine;
mod memory;
mod objects;
mod places;
mod sites;
mod vectors;

use cranelift_codegen::Context;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use machine::MachineCode;
use merapi_archive::{Cache, Key, Section, decode, encode};
use merapi_bytecode::Kind;
use merapi_compiler::ir::{Graph, Liveness, Op, Structure, Value};
use merapi_compiler::{Refusal, Unit};
use merapi_memory::Barrier;
use merapi_runtime::{Thread, Vm};
use places::Places;

use crate::code::Tables;
use crate::space::CodeSpace;

pub(crate) const MACHINE_CODE: Section = "pieces of machine code";

/// For accesses that cannot fault, and need not be aligned.
const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();

/// What code depends on in the VM that it is made for.
pub(crate) struct Target<'a> {
    space: &'a CodeSpace,
    barrier: Barrier,
    cache: Option<&'a Cache>,
}

impl<'a> Target<'a> {
    pub fn new(vm: &'a Vm, space: &'a CodeSpace) -> Target<'a> {
        Target { space, barrier: vm.heap().barrier(), cache: vm.cache() }
    }
}

/// Code in the code space.
pub(crate) struct Emitted {
    pub address: usize,
    pub bytes: usize,
    pub tables: Tables,
    /// The code as the start-up cache should keep it, if that does not have it yet.
    pub piece: Option<(Key, Box<[u8]>)>,
}

/// Cranelift, with buffers that serve one compilation after another.
pub(crate) struct Lowerer {
    isa: OwnedTargetIsa,
    isa_key: Key,
    context: Context,
}

/// The state of one method's lowering.
struct Lowering<'a> {
    unit: &'a Unit,
    graph: &'a Graph,
    target: &'a Target<'a>,
    structure: &'a Structure,
    liveness: &'a Liveness,
    cursor: FuncCursor<'a>,
    is_cold: bool,
    places: Places,
    /// The values that are live after the safepoint that is being lowered.
    live: Vec<Value>,
    /// For each block, where it starts or how its predecessors ended.
    edges: control::Edges,
    homes: clif::StackSlot,
    home_offsets: Vec<u32>,
    home_bytes: u32,
    /// Where a short cut's arguments and result go.
    shortcut_slots: clif::StackSlot,
    parameters: Vec<clif::Value>,
    imports: calls::Imports,
    tables: Tables,
    /// For each frame state, its position in the tables.
    recorded_frames: Vec<Option<u32>>,
}

/// The type of a value in a register. A reference is extended with zeros, so that it can be decoded at once.
fn register_type(kind: Kind) -> clif::Type {
    match kind {
        Kind::Int => types::I32,
        Kind::Long | Kind::Ref => types::I64,
        Kind::Float => types::F32,
        Kind::Double => types::F64,
    }
}

impl Lowerer {
    pub fn new() -> Result<Lowerer, Refusal> {
        const UNSUPPORTED: Refusal = "Cranelift does not support this CPU";
        let mut flags = settings::builder();
        // Cranelift's optimiser would drop and move accesses that a collector needs.
        for (name, value) in [
            ("opt_level", "none"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("enable_pinned_reg", "true"),
            ("preserve_frame_pointers", "true"),
            ("unwind_info", "false"),
        ] {
            flags.set(name, value).map_err(|_| UNSUPPORTED)?;
        }
        let isa = cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|_| UNSUPPORTED)?;
        Ok(Lowerer { isa_key: machine::key_of_target(&*isa), isa, context: Context::new() })
    }

    /// Puts a unit's code in the code space, if that has room.
    pub fn emit(&mut self, unit: &Unit, target: &Target<'_>) -> Result<Option<Emitted>, Refusal> {
        self.context.clear();
        // Cranelift leaves these out, so they would pile up, and make a key depend on earlier functions.
        self.context.func.dfg.exception_tables = Default::default();
        let (mut tables, homes) = lower(unit, target, &mut self.context.func);
        let cache = target.cache.filter(|_| unit.may_be_stored);
        let key = cache.map(|_| machine::key_of(self.isa_key, &self.context.func));
        let stored = cache.zip(key).and_then(|(cache, key)| decode(&mut cache.get(MACHINE_CODE, key)?));
        let key = key.filter(|_| stored.is_none());
        let compile = || MachineCode::compile(&*self.isa, &mut self.context, homes, tables.sites.len());
        let code = stored.map_or_else(compile, Ok)?;
        let piece = key.map(|key| (key, encode(&code).into()));
        let place = code.place(&self.context.func, &mut tables, target.space);
        Ok(place.map(|(address, bytes)| Emitted { address, bytes, tables, piece }))
    }
}

fn lower(unit: &Unit, target: &Target<'_>, function: &mut clif::Function) -> (Tables, clif::StackSlot) {
    let graph = &unit.graph;
    let structure = Structure::new(graph);
    let liveness = Liveness::new(graph, &structure);
    let [homes, shortcut_slots] = [(); 2]
        .map(|()| function.create_sized_stack_slot(clif::StackSlotData::new(clif::StackSlotKind::ExplicitSlot, 0, 3)));
    function.params.ensure_base_srcloc(clif::SourceLoc::new(0));
    let mut lowering = Lowering {
        unit,
        graph,
        target,
        structure: &structure,
        liveness: &liveness,
        cursor: FuncCursor::new(function),
        is_cold: false,
        places: Places::default(),
        live: Vec::new(),
        edges: control::Edges::new(graph),
        homes,
        home_offsets: vec![u32::MAX; graph.nodes.len()],
        home_bytes: 0,
        shortcut_slots,
        parameters: Vec::new(),
        imports: calls::Imports::default(),
        tables: Tables::default(),
        recorded_frames: vec![None; graph.states.len()],
    };
    lowering.open_function();
    structure.order.iter().for_each(|&block| lowering.lower_block(block));
    lowering.cursor.func.sized_stack_slots[homes].size = lowering.home_bytes;
    (lowering.tables, homes)
}

impl<'a> Lowering<'a> {
    fn ins(&mut self) -> impl InstBuilder<'_> {
        self.cursor.ins()
    }

    /// Makes a block, which is cold if asked or if the current one is.
    fn new_block(&mut self, is_cold: bool) -> clif::Block {
        let block = self.cursor.func.dfg.make_block();
        self.cursor.func.layout.append_block(block);
        if is_cold || self.is_cold {
            self.cursor.func.layout.set_cold(block);
        }
        block
    }

    fn switch_to(&mut self, block: clif::Block) {
        self.cursor.goto_bottom(block);
    }

    fn current_block(&self) -> clif::Block {
        self.cursor.current_block().expect("the cursor is in a block")
    }

    fn add_parameter(&mut self, block: clif::Block, ty: clif::Type) -> clif::Value {
        self.cursor.func.dfg.append_block_param(block, ty)
    }

    fn jump(&mut self, to: clif::Block, args: &[clif::Value]) {
        let args: smallvec::SmallVec<[clif::BlockArg; 8]> = args.iter().map(|&arg| arg.into()).collect();
        self.ins().jump(to, &args);
    }

    /// Goes to `other` if `condition` is not zero, and else on in a new block.
    fn leave_if(&mut self, condition: clif::Value, other: clif::Block) {
        let next = self.new_block(false);
        self.ins().brif(condition, other, &[], next, &[]);
        self.switch_to(next);
    }

    fn type_of(&self, value: clif::Value) -> clif::Type {
        self.cursor.func.dfg.value_type(value)
    }

    fn thread(&mut self) -> clif::Value {
        self.ins().get_pinned_reg(types::I64)
    }

    fn load(&mut self, ty: clif::Type, address: clif::Value, offset: usize) -> clif::Value {
        self.ins().load(ty, FLAGS, address, offset as i32)
    }

    fn load_from_thread(&mut self, ty: clif::Type, offset: usize) -> clif::Value {
        let thread = self.thread();
        self.load(ty, thread, offset)
    }

    fn store_in_thread(&mut self, value: clif::Value, offset: usize) {
        let thread = self.thread();
        self.ins().store(FLAGS, value, thread, offset as i32);
    }

    /// Lowers a node that does not end its block, and gives its result.
    fn lower_node(&mut self, value: Value) -> Option<clif::Value> {
        let node = &self.graph[value];
        match node.op {
            Op::Parameter(slot) => Some(self.parameter(slot, self.graph.kind(value))),
            Op::Binary(op) => Some(self.binary(op, node.args[0], node.args[1])),
            Op::Negate | Op::Convert(_) | Op::Compare(_) | Op::Math(_) => Some(self.function(value)),
            Op::Flag(test) => Some(self.flag(test, &node.args)),
            Op::Select(test) => Some(self.select(test, &node.args)),
            Op::Guard(test, expected, _) => self.guard(value, test, expected),
            Op::Load(access) => Some(self.load_from_heap(access, &node.args)),
            Op::Store(access) => self.store_in_heap(access, &node.args),
            Op::Update(update, ty) => Some(self.update(update, ty, &node.args)),
            Op::Fence(is_full) => is_full.then(|| self.full_fence()).and(None),
            Op::Length | Op::MirrorOf | Op::IdentityHash | Op::CurrentThread | Op::Caught => Some(self.inspect(value)),
            Op::DirectEnv => Some(self.load_from_thread(types::I64, Thread::DIRECT_ENV_OFFSET)),
            Op::Word(address) => {
                let address = self.symbol(address);
                Some(self.load(types::I64, address, 0))
            }
            Op::New(class) => self.new_instance(value, class),
            Op::NewArray(class) => self.new_array(value, class),
            Op::Lock => self.lock(value),
            Op::Unlock => self.unlock(value),
            Op::Poll => self.poll(value),
            Op::Count(counter, weight) => self.count(counter, weight),
            Op::CountRound => Some(self.count_round()),
            Op::Leaf(routine) => self.leaf(routine, &node.args),
            Op::Shortcut(function, _) => self.shortcut(function, &node.args),
            Op::ShortcutResult => Some(self.shortcut_result(self.graph.kind(value))),
            Op::Vectorized(number) => self.vector_loop(value, &self.graph.kernels[number as usize]),
            Op::KeepAlive => None,
            other => unreachable!("{other:?} is lowered with its block"),
        }
    }
}
