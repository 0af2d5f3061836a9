//! Calls and returns.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{
    self as clif, AbiParam, ExceptionTableData, ExceptionTableItem, InstBuilder, MemFlagsData, Signature, types,
};
use cranelift_codegen::isa::CallConv;
use merapi_bytecode::{Kind, Slot, Type};
use merapi_classloader::{ClassRef, Dispatch, Method, MethodRef, Supertype};
use merapi_compiler::ir::{Callee, Routine, Value};
use merapi_memory::ShapeId;
use merapi_runtime::Thread;
use smallvec::SmallVec;

use super::{FLAGS, Lowering, register_type};
use crate::inline_cache::InlineCache;
use crate::routines;
use crate::x86_64::Stub;

/// The convention of compiled methods: it has no callee-saved registers, so unwinding restores nothing.
const JAVA: CallConv = CallConv::Winch;

pub(super) type Words = SmallVec<[clif::Value; 8]>;
type Types = SmallVec<[clif::Type; 8]>;

/// What a function has declared so far.
#[derive(Default)]
pub(super) struct Imports {
    signatures: Vec<(CallConv, Types, Option<clif::Type>, clif::SigRef)>,
    functions: Vec<(usize, clif::SigRef, clif::FuncRef)>,
}

/// An address is always a symbol, and so a relocation. Its name is its two halves.
pub(super) fn address_named(name: &clif::UserExternalName) -> usize {
    (name.namespace as usize) << 32 | name.index as usize
}

/// The type of the words that carry a value's slots.
fn slot_type(kind: Kind) -> clif::Type {
    if kind == Kind::Ref { types::I64 } else { types::I32 }
}

/// Every result travels in an integer register.
fn result_type(kind: Kind) -> clif::Type {
    register_type(kind).as_int()
}

/// Where a method's link is in a vtable, or among those for its interface.
fn link_offset(method: MethodRef) -> usize {
    8 * method.table_index().expect("a virtual method has an index")
}

fn signature(convention: CallConv, parameters: &[clif::Type], result: Option<clif::Type>) -> Signature {
    let mut signature = Signature::new(convention);
    signature.params.extend(parameters.iter().copied().map(AbiParam::new));
    signature.returns.extend(result.map(AbiParam::new));
    signature
}

impl Lowering<'_> {
    fn name(&mut self, address: usize) -> clif::ExternalName {
        let name = clif::UserExternalName::new((address >> 32) as u32, address as u32);
        clif::ExternalName::User(self.cursor.func.declare_imported_user_function(name))
    }

    /// An address in the VM.
    pub(super) fn symbol(&mut self, address: usize) -> clif::Value {
        let data =
            clif::GlobalValueData::Symbol { name: self.name(address), offset: 0.into(), colocated: false, tls: false };
        let symbol = self.cursor.func.create_global_value(data);
        self.ins().symbol_value(types::I64, symbol)
    }

    /// The id of a class, for use as an immediate. No id gets into code in any other way.
    pub(super) fn shape_id(&mut self, class: ClassRef) -> ShapeId {
        class.id
    }

    fn signature_for(
        &mut self,
        convention: CallConv,
        args: &[clif::Value],
        result: Option<clif::Type>,
    ) -> clif::SigRef {
        let types: Types = args.iter().map(|&arg| self.type_of(arg)).collect();
        let known =
            self.imports.signatures.iter().find(|known| (known.0, &known.1, known.2) == (convention, &types, result));
        known.map(|known| known.3).unwrap_or_else(|| {
            let imported = self.cursor.func.import_signature(signature(convention, &types, result));
            self.imports.signatures.push((convention, types, result, imported));
            imported
        })
    }

    fn call_address(
        &mut self,
        address: usize,
        is_near: bool,
        signature: clif::SigRef,
        args: &[clif::Value],
    ) -> clif::Inst {
        let known = self.imports.functions.iter().find(|known| (known.0, known.1) == (address, signature));
        let function = known.map(|known| known.2).unwrap_or_else(|| {
            let data = clif::ExtFuncData { name: self.name(address), signature, colocated: is_near, patchable: false };
            let imported = self.cursor.func.import_function(data);
            self.imports.functions.push((address, signature, imported));
            imported
        });
        self.ins().call(function, args)
    }

    /// Calls a stub that preserves every register, or never returns. Its operands go through the thread: bound to
    /// registers, they would move the values of the fast path about.
    pub(super) fn call_stub(&mut self, stub: Stub, args: &[clif::Value]) -> clif::Inst {
        (0..).zip(args).for_each(|(word, &arg)| self.store_in_thread(arg, Thread::SCRATCH_OFFSET + 8 * word));
        let signature = self.signature_for(CallConv::PreserveAll, &[], None);
        self.call_address(self.target.space.stub(stub), true, signature, &[])
    }

    /// Calls one of the [`routines`].
    pub(super) fn call_routine(
        &mut self,
        routine: *const (),
        args: &[clif::Value],
        result: Option<clif::Type>,
    ) -> Option<clif::Value> {
        let signature = self.signature_for(CallConv::SystemV, args, result);
        let call = self.call_address(routine as usize, false, signature, args);
        self.cursor.func.dfg.inst_results(call).first().copied()
    }

    pub(super) fn reinterpret(&mut self, value: clif::Value, ty: clif::Type) -> clif::Value {
        if self.type_of(value) == ty { value } else { self.ins().bitcast(ty, MemFlagsData::new(), value) }
    }

    /// Starts the entry block. Code for a running loop takes just the interpreted frame.
    pub(super) fn open_function(&mut self) {
        let task = self.unit.task;
        let kind_of = |letter: u8| Type::of_descriptor(&[letter]).map(Type::kind);
        let arguments = task.method.argument_types().filter(|_| task.loop_header.is_none());
        let kinds = arguments.filter_map(|ty| kind_of(ty.letter()));
        let slots = kinds.flat_map(|kind| std::iter::repeat_n(slot_type(kind), kind.slots().into()));
        let types: Types = [types::I64].into_iter().chain(slots).collect();
        self.cursor.func.signature = signature(JAVA, &types, kind_of(task.method.result.letter()).map(result_type));
        let entry = self.new_block(false);
        self.parameters = types.into_iter().map(|ty| self.add_parameter(entry, ty)).collect();
        self.switch_to(entry);
    }

    pub(super) fn parameter(&mut self, slot: Slot, kind: Kind) -> clif::Value {
        let slot = usize::from(slot);
        if self.unit.task.loop_header.is_some() {
            return self.load_kind(kind, self.parameters[0], 4 * slot);
        }
        let mut bits = self.parameters[1 + slot];
        if kind.slots() == 2 {
            let [low, high] = [bits, self.parameters[2 + slot]].map(|half| self.ins().uextend(types::I64, half));
            let high = self.ins().ishl_imm_u(high, 32);
            bits = self.ins().bor(low, high);
        }
        self.reinterpret(bits, register_type(kind))
    }

    pub(super) fn return_from_method(&mut self, value: Option<Value>) {
        let result = value.map(|value| self.bits_of(value));
        self.ins().return_(result.as_slice());
    }

    /// A value in an integer register.
    pub(super) fn bits_of(&mut self, value: Value) -> clif::Value {
        let register = self.operand(value);
        self.reinterpret(register, result_type(self.graph.kind(value)))
    }

    pub(super) fn count(&mut self, counter: usize, weight: u32) -> Option<clif::Value> {
        let counter = self.symbol(counter);
        let count = self.load(types::I32, counter, 0);
        let count = self.ins().iadd_imm_u(count, i64::from(weight));
        self.ins().store(FLAGS, count, counter, 0);
        None
    }

    pub(super) fn count_round(&mut self) -> clif::Value {
        let rounds = self.load_from_thread(types::I32, Thread::ROUNDS_OFFSET);
        let rounds = self.ins().iadd_imm_u(rounds, 1);
        self.store_in_thread(rounds, Thread::ROUNDS_OFFSET);
        rounds
    }

    fn method_symbol(&mut self, method: MethodRef) -> clif::Value {
        self.symbol(std::ptr::from_ref(method) as usize)
    }

    fn with_entry(&mut self, method: clif::Value) -> [clif::Value; 2] {
        [method, self.load(types::I64, method, offset_of!(Method, compiled_entry))]
    }

    /// The first word of a call, and its code.
    fn find_target(&mut self, callee: Callee, args: &[Value]) -> [clif::Value; 2] {
        let method = match callee {
            Callee::Direct(method) => self.method_symbol(method),
            Callee::Indirect(_) => self.operand(args[args.len() - 1]),
            Callee::Virtual(method) => {
                let dispatch = self.dispatch_of(args[0]);
                let vtable = self.load(types::I64, dispatch, Dispatch::VTABLE_OFFSET);
                self.load(types::I64, vtable, link_offset(method))
            }
            Callee::Interface(method) => return self.find_implementation(method, args[0]),
            _ => return [self.ins().iconst(types::I64, args.len() as i64), self.symbol(Stub::Service.address())],
        };
        self.with_entry(method)
    }

    /// As [`Lowering::find_target`], for a method of an interface.
    fn find_implementation(&mut self, method: MethodRef, receiver: Value) -> [clif::Value; 2] {
        let (address, missing, join) = (self.address_of(receiver), self.new_block(true), self.new_block(false));
        let id = self.shape_at(address);
        let is_cached = self.unit.has_inline_caches && !self.is_cold;
        let cached = is_cached.then(|| self.try_inline_cache(id, join));
        let dispatch = self.dispatch_for(id);
        let supertype = self.find_supertype(dispatch, method.class, missing);
        let links = self.load(types::I64, supertype, offset_of!(Supertype, methods));
        let selected = self.load(types::I64, links, link_offset(method));
        let is_unselected = self.ins().icmp_imm_u(IntCC::Equal, selected, 0);
        self.leave_if(is_unselected, missing);
        let target = self.with_entry(selected);
        if let Some([place, word, tag]) = cached {
            let is_full = self.ins().icmp_imm_s(IntCC::NotEqual, word, InlineCache::EMPTY);
            let fill = self.new_block(true);
            self.ins().brif(is_full, join, &target.map(Into::into), fill, &[]);
            self.switch_to(fill);
            let shifted = self.ins().ishl_imm_u(selected, InlineCache::ADDRESS_SHIFT);
            let word = self.ins().bor(shifted, tag);
            self.ins().store(FLAGS, word, place, 0);
        }
        self.jump(join, &target);
        self.switch_to(missing);
        let target = [self.method_symbol(method), self.symbol(Stub::Select.address())];
        self.jump(join, &target);
        self.switch_to(join);
        [(); 2].map(|()| self.add_parameter(join, types::I64))
    }

    /// Goes to `hit` with the target if a new inline cache has it. Else gives the word's place, the word, and the tag.
    fn try_inline_cache(&mut self, id: clif::Value, hit: clif::Block) -> [clif::Value; 3] {
        let (cache, miss) = (InlineCache::new(), self.new_block(true));
        let words = self.symbol(cache.address());
        self.tables.inline_caches.push(cache);
        let index = self.ins().band_imm_u(id, (1 << InlineCache::INDEX_BITS) - 1);
        let offset = self.ins().ishl_imm_u(index, 3);
        let place = self.ins().iadd(words, offset);
        let word = self.load(types::I64, place, 0);
        let tag = self.ins().ushr_imm_u(id, i64::from(InlineCache::INDEX_BITS));
        let untagged = self.ins().bxor(word, tag);
        let differs = self.ins().band_imm_u(untagged, InlineCache::TAG_MASK);
        self.leave_if(differs, miss);
        let method = self.ins().ushr_imm_u(untagged, InlineCache::ADDRESS_SHIFT);
        let target = self.with_entry(method);
        self.jump(hit, &target);
        self.switch_to(miss);
        [place, word, tag]
    }

    /// The code that a call of Java or of the runtime goes to, and the words that it passes.
    fn java_call(&mut self, callee: Callee, args: &[Value]) -> (clif::Value, Words) {
        let [first, code] = self.find_target(callee, args);
        let mut words = Words::from_slice(&[first]);
        for &arg in &args[..args.len() - usize::from(matches!(callee, Callee::Indirect(_)))] {
            let bits = self.bits_of(arg);
            if self.graph.kind(arg).slots() == 2 && !matches!(callee, Callee::NewFault(_)) {
                let high = self.ins().ushr_imm_u(bits, 32);
                words.extend([bits, high].map(|half| self.ins().ireduce(types::I32, half)));
            } else {
                words.push(bits);
            }
        }
        (code, words)
    }

    /// Lowers the call `node`. If it throws, it goes to `landing_pad`, where there is one.
    pub(super) fn call(
        &mut self,
        node: Value,
        callee: Callee,
        landing_pad: Option<clif::Block>,
    ) -> Option<clif::Value> {
        let (args, kind) = (&self.graph[node].args, self.graph[node].kind);
        let mut needed = self.needed_at(node);
        needed.iter().for_each(|&value| self.send_home(value));
        let (code, words) = match callee {
            Callee::C(_) => self.c_call(node, &mut needed),
            _ => self.java_call(callee, args),
        };
        let signature = self.signature_for(JAVA, &words, kind.map(result_type));
        let (call, result) = match landing_pad {
            None => {
                let call = self.ins().call_indirect(signature, code, &words);
                (call, self.cursor.func.dfg.inst_results(call).first().copied())
            }
            Some(pad) => {
                let returned = self.new_block(false);
                let result = kind.map(|kind| self.add_parameter(returned, result_type(kind)));
                let dfg = &mut self.cursor.func.dfg;
                let normal = dfg.block_call(returned, result.map(|_| clif::BlockArg::TryCallRet(0)).as_slice());
                let table =
                    ExceptionTableData::new(signature, normal, [ExceptionTableItem::Default(dfg.block_call(pad, &[]))]);
                let table = dfg.exception_tables.push(table);
                let call = self.ins().try_call_indirect(code, &words, table);
                self.switch_to(returned);
                (call, result)
            }
        };
        self.record_site(node, &needed, call);
        self.keep_registers(|this, held| !held.is_at_home && this.live.binary_search(&held.value).is_ok());
        result.zip(kind).map(|(bits, kind)| self.reinterpret(bits, register_type(kind)))
    }

    pub(super) fn leaf(&mut self, routine: Routine, args: &[Value]) -> Option<clif::Value> {
        match routine {
            Routine::CopyReferences => {
                let words = [self.thread(), self.address_of(args[0]), self.address_of(args[1])];
                self.call_routine(routines::copy_references as _, &words, None)
            }
            Routine::MoveBytes => {
                let [from, to] = [0, 2].map(|array| {
                    let (address, offset) = (self.address_of(args[array]), self.operand(args[array + 1]));
                    self.ins().iadd(address, offset)
                });
                let bytes = self.operand(args[4]);
                self.call_routine(routines::move_bytes as _, &[from, to, bytes], None)
            }
            Routine::SameBytes | Routine::CompareBytes => {
                let function = if routine == Routine::SameBytes {
                    routines::same_bytes as _
                } else {
                    routines::compare_bytes as _
                };
                let arrays = [self.address_of(args[0]), self.address_of(args[1])];
                self.call_routine(function, &arrays, Some(types::I32))
            }
        }
    }

    /// The address of a scratch area of the frame, which is at least `bytes` long.
    pub(super) fn scratch_area(&mut self, bytes: usize) -> clif::Value {
        let slot = self.shortcut_slots;
        let size = &mut self.cursor.func.sized_stack_slots[slot].size;
        *size = (bytes as u32).max(*size);
        self.ins().stack_addr(types::I64, slot, 0)
    }

    pub(super) fn shortcut(&mut self, function: usize, args: &[Value]) -> Option<clif::Value> {
        let (slots, mut offset) = (self.scratch_area(8 * args.len().max(1)), 0);
        for &arg in args {
            let (kind, register) = (self.graph.kind(arg), self.operand(arg));
            self.store_kind(kind, register, slots, offset);
            offset += 4 * usize::from(kind.slots());
        }
        let words = [self.thread(), self.symbol(function), slots];
        self.call_routine(routines::shortcut as _, &words, Some(types::I32))
    }

    pub(super) fn shortcut_result(&mut self, kind: Kind) -> clif::Value {
        let slots = self.scratch_area(8);
        self.load_kind(kind, slots, 0)
    }
}
