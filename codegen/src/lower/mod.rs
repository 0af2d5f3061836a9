//! From SSA form to Cranelift's, and on to machine code. Nothing outside this module names Cranelift.
#![allow(unsafe_code)]

mod arithmetic;
mod calls;
mod conditions;
mod control;
mod liveness;
mod memory;
mod objects;
mod places;
mod sites;
mod vectors;

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::cursor::{Cursor, FuncCursor};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CompiledCode, Context, FinalizedMachExceptionHandler, FinalizedRelocTarget};
use liveness::Liveness;
use merapi_bytecode::Kind;
use merapi_compiler::ir::{Graph, Op, Structure, Value};
use merapi_compiler::{Refusal, Unit};
use merapi_memory::Barrier;
use merapi_runtime::Vm;
use places::Places;

use crate::code::Tables;
use crate::space::CodeSpace;
use crate::x86_64::{self, NEAR_CALL_BYTES, Stub};

/// Larger frames would use up too much of the stack's reserve before their check.
const MAX_FRAME_BYTES: usize = 32 << 10;

/// For accesses that cannot fault, and need not be aligned.
const FLAGS: MemFlagsData = MemFlagsData::new().with_notrap();

/// What code depends on in the VM that it is made for.
pub(crate) struct Target<'a> {
    space: &'a CodeSpace,
    barrier: Barrier,
}

impl<'a> Target<'a> {
    pub fn new(vm: &Vm, space: &'a CodeSpace) -> Target<'a> {
        Target { space, barrier: vm.heap().barrier() }
    }
}

/// Cranelift, with buffers that serve one compilation after another.
pub(crate) struct Lowerer {
    isa: OwnedTargetIsa,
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
        Ok(Lowerer { isa, context: Context::new() })
    }

    /// Puts a unit's code in the code space, and gives its address, its size and its tables.
    pub fn emit(&mut self, unit: &Unit, target: &Target<'_>) -> Result<(usize, usize, Tables), Refusal> {
        self.context.clear();
        let (mut tables, homes) = lower(unit, target, &mut self.context.func);
        self.context.compile(&*self.isa, &mut ControlPlane::default()).map_err(|_| "Cranelift refused it")?;
        let compiled = self.context.compiled_code().ok_or("Cranelift refused it")?;
        let layout = compiled.buffer.frame_layout().ok_or("its frame has no layout")?;
        if layout.frame_to_fp_offset as usize > MAX_FRAME_BYTES {
            return Err("its frame is too large");
        }
        tables.homes_below_fp = (layout.frame_to_fp_offset - layout.stackslots[homes].offset) as usize;
        let mut bytes = compiled.code_buffer().to_vec();
        let jumps = locate_sites(compiled, &mut tables);
        let address =
            target.space.allocate(bytes.len() + jumps.len() * NEAR_CALL_BYTES).ok_or("the code cache is full")?;
        for (jump_end, site) in jumps {
            x86_64::redirect_jump(&mut bytes, jump_end);
            bytes.extend(x86_64::near_call(address + bytes.len(), target.space.stub(Stub::Exit)));
            tables.sites[site].offset = bytes.len() as u32;
        }
        tables.finish();
        for relocation in compiled.buffer.relocs() {
            let FinalizedRelocTarget::ExternalName(clif::ExternalName::User(name)) = relocation.target else {
                return Err("this CPU lacks an instruction that it needs");
            };
            let symbol = calls::address_named(&self.context.func.params.user_named_funcs()[name]);
            let (offset, value) = (relocation.offset as usize, symbol.wrapping_add_signed(relocation.addend as isize));
            match relocation.kind {
                Reloc::Abs8 => bytes[offset..][..8].copy_from_slice(&value.to_le_bytes()),
                Reloc::X86CallPCRel4 | Reloc::X86PCRel4 => {
                    bytes[offset..][..4].copy_from_slice(&(value.wrapping_sub(address + offset) as u32).to_le_bytes());
                }
                _ => return Err("it needs an unknown relocation"),
            }
        }
        // SAFETY: the place was just allocated.
        unsafe { target.space.write(address, &bytes) };
        Ok((address, bytes.len(), tables))
    }
}

/// Gives each site that is a call its offsets. Those that are conditional traps still need a call: gives where each
/// one's jump ends, with the site. An instruction's source location is the number of its site.
fn locate_sites(compiled: &CompiledCode, tables: &mut Tables) -> Vec<(usize, usize)> {
    let locations = compiled.buffer.get_srclocs_sorted();
    for call in compiled.buffer.call_sites() {
        let location = locations.get(locations.partition_point(|range| range.end < call.ret_addr));
        let location = location.filter(|range| range.start < call.ret_addr && !range.loc.is_default());
        if let Some(site) = location.map(|range| &mut tables.sites[range.loc.bits() as usize]) {
            site.offset = call.ret_addr;
            if let [FinalizedMachExceptionHandler::Default(pad)] = call.exception_handlers {
                site.landing_pad = *pad;
            }
        }
    }
    let is_trap =
        |offset: usize| compiled.buffer.traps().binary_search_by_key(&offset, |trap| trap.offset as usize).is_ok();
    let traps =
        locations.iter().filter(|range| !range.loc.is_default() && tables.sites[range.loc.bits() as usize].offset == 0);
    let jumps = traps.filter_map(|range| {
        let mut ends = range.start as usize + 1..=range.end as usize;
        let end =
            ends.find(|&end| x86_64::conditional_jump_target(&compiled.code_buffer()[..end]).is_some_and(is_trap))?;
        Some((end, range.loc.bits() as usize))
    });
    jumps.collect()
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
            Op::Guard(test, expected, _) => self.guard(value, test, expected),
            Op::Load(access) => Some(self.load_from_heap(access, &node.args)),
            Op::Store(access) => self.store_in_heap(access, &node.args),
            Op::Update(update, ty) => Some(self.update(update, ty, &node.args)),
            Op::Fence(is_full) => is_full.then(|| self.full_fence()).and(None),
            Op::Length | Op::MirrorOf | Op::IdentityHash | Op::CurrentThread | Op::Caught => Some(self.inspect(value)),
            Op::New(class) => self.new_instance(value, class),
            Op::NewArray(class) => self.new_array(value, class),
            Op::Lock => self.lock(value),
            Op::Unlock => self.unlock(value),
            Op::Poll => self.poll(value),
            Op::Count(counter, weight) => self.count(counter, weight),
            Op::Leaf(routine) => self.leaf(routine, &node.args),
            Op::Shortcut(function, _) => self.shortcut(function, &node.args),
            Op::ShortcutResult => Some(self.shortcut_result(self.graph.kind(value))),
            Op::Vectorized(number) => self.vector_loop(value, &self.graph.kernels[number as usize]),
            Op::KeepAlive => None,
            other => unreachable!("{other:?} is lowered with its block"),
        }
    }
}
