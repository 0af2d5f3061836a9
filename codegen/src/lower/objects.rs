//! Headers, allocation, locks and polls.

use std::mem::offset_of;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, types};
use merapi_bytecode::Kind;
use merapi_classloader::{Class, ClassRef};
use merapi_compiler::ir::{Op, Value};
use merapi_memory::layout::{
    ARRAY_DATA_OFFSET, ARRAY_LENGTH_OFFSET, HASH_MASK, HASH_SHIFT, LOCK_MASK, OBJECT_ALIGNMENT, REF_BYTES, REF_SHIFT,
    SHAPE_WORD_OFFSET,
};
use merapi_memory::{Header, LockState, Mutator};
use merapi_runtime::{LockEntry, Thread};

use super::places::HEAP_BASE;
use super::{FLAGS, Lowering};
use crate::x86_64::Stub;

const BUFFER_TOP: usize = Thread::MUTATOR_OFFSET + Mutator::BUFFER_TOP_OFFSET;
const BUFFER_END: usize = Thread::MUTATOR_OFFSET + Mutator::BUFFER_END_OFFSET;
const LOCK_ENTRY_BYTES: i64 = size_of::<LockEntry>() as i64;
/// A lock entry is one word: the reference, and this bit.
const NESTED: i64 = 1 << (8 * offset_of!(LockEntry, is_nested));

impl Lowering<'_> {
    /// Reads what an object's header or the thread says.
    pub(super) fn inspect(&mut self, node: Value) -> clif::Value {
        let args = &self.graph[node].args;
        match self.graph[node].op {
            Op::Length => {
                let array = self.address_of(args[0]);
                self.load(types::I32, array, ARRAY_LENGTH_OFFSET)
            }
            Op::MirrorOf => {
                let class = self.class_of(args[0]);
                let cell = self.load(types::I64, class, offset_of!(Class, mirror));
                self.load_kind(Kind::Ref, cell, 0)
            }
            Op::IdentityHash => {
                let object = self.address_of(args[0]);
                let header = self.load(types::I64, object, 0);
                let hash = self.ins().ushr_imm_u(header, i64::from(HASH_SHIFT));
                let hash = self.ins().ireduce(types::I32, hash);
                self.ins().band_imm_u(hash, HASH_MASK as i64)
            }
            Op::CurrentThread => {
                let thread = self.thread();
                self.load_kind(Kind::Ref, thread, Thread::CURRENT_THREAD_OFFSET)
            }
            _ => {
                let (thread, null) = (self.thread(), self.ins().iconst(types::I32, 0));
                let exception = self.load_kind(Kind::Ref, thread, Thread::EXCEPTION_OFFSET);
                self.store_in_thread(null, Thread::EXCEPTION_OFFSET);
                exception
            }
        }
    }

    /// Takes `bytes` from the thread's buffer, or has the runtime allocate.
    fn allocate(
        &mut self,
        node: Value,
        class: ClassRef,
        bytes: clif::Value,
        length: Option<clif::Value>,
    ) -> Option<clif::Value> {
        let (base, slow, thread) = (self.operand(HEAP_BASE), self.new_block(true), self.thread());
        let object = self.load(types::I64, thread, BUFFER_TOP);
        let (top, end) = (self.ins().iadd(object, bytes), self.load(types::I64, thread, BUFFER_END));
        let is_full = self.ins().icmp(IntCC::UnsignedGreaterThan, top, end);
        self.leave_if(is_full, slow);
        self.ins().store(FLAGS, top, thread, BUFFER_TOP as i32);
        let header = Header::new(self.shape_id(class));
        let header = self.ins().iconst(types::I32, (header.0 >> 32) as i64);
        self.ins().store(FLAGS, header, object, SHAPE_WORD_OFFSET as i32);
        if let Some(length) = length {
            self.ins().store(FLAGS, length, object, ARRAY_LENGTH_OFFSET as i32);
        }
        let offset = self.ins().isub(object, base);
        let reference = self.ins().ushr_imm_u(offset, i64::from(REF_SHIFT));
        self.join_slow_path(node, slow, length.as_slice(), Some(reference))
    }

    pub(super) fn new_instance(&mut self, node: Value, class: ClassRef) -> Option<clif::Value> {
        let bytes = self.ins().iconst(types::I64, i64::from(class.instance_bytes));
        self.allocate(node, class, bytes, None)
    }

    pub(super) fn new_array(&mut self, node: Value, class: ClassRef) -> Option<clif::Value> {
        let element_bytes =
            class.component.and_then(|element| element.basic_type().primitive_size()).unwrap_or(REF_BYTES);
        let length = self.operand(self.graph[node].args[0]);
        // Taken as unsigned, a negative length needs gigabytes, which no buffer has.
        let count = self.ins().uextend(types::I64, length);
        let data = self.ins().ishl_imm_u(count, i64::from(element_bytes.ilog2()));
        let padded = self.ins().iadd_imm_u(data, (ARRAY_DATA_OFFSET + OBJECT_ALIGNMENT - 1) as i64);
        let bytes = self.ins().band_imm_s(padded, -(OBJECT_ALIGNMENT as i64));
        self.allocate(node, class, bytes, Some(length))
    }

    /// Changes the lock bits of an object that had `header`, or goes to `slow` if they are not `from`.
    fn exchange_lock(
        &mut self,
        object: clif::Value,
        header: clif::Value,
        [from, to]: [LockState; 2],
        slow: clif::Block,
    ) {
        let rest = self.ins().band_imm_s(header, !LOCK_MASK as i64);
        let [expected, new] = [from, to].map(|state| self.ins().bor_imm_u(rest, state as i64));
        let found = self.ins().atomic_cas(MemFlagsData::trusted(), object, expected, new);
        let failed = self.ins().icmp(IntCC::NotEqual, found, expected);
        self.leave_if(failed, slow);
    }

    /// The reference and the address of the object that a node locks or unlocks.
    fn locked_object(&mut self, node: Value) -> (clif::Value, clif::Value) {
        let object = self.graph[node].args[0];
        (self.operand(object), self.address_of(object))
    }

    pub(super) fn lock(&mut self, node: Value) -> Option<clif::Value> {
        let ((locked, address), slow) = (self.locked_object(node), self.new_block(true));
        let top = self.load_from_thread(types::I64, Thread::LOCKS_TOP_OFFSET);
        let end = self.load_from_thread(types::I64, Thread::LOCKS_END_OFFSET);
        let is_full = self.ins().icmp(IntCC::Equal, top, end);
        self.leave_if(is_full, slow);
        let [held, deeper, nested, push] = [(); 4].map(|()| self.new_block(false));
        let header = self.load(types::I64, address, 0);
        let is_held = self.ins().band_imm_u(header, LOCK_MASK as i64);
        self.leave_if(is_held, held);
        self.exchange_lock(address, header, [LockState::Unlocked, LockState::Thin], slow);
        self.jump(push, &[locked]);

        // Is it one of the thread's two newest locks? The entry under an empty stack is null, and the last there is.
        self.switch_to(held);
        let newest = self.ins().uload32(FLAGS, top, -LOCK_ENTRY_BYTES as i32);
        let is_newest = self.ins().icmp(IntCC::Equal, newest, locked);
        self.leave_if(is_newest, nested);
        self.ins().brif(newest, deeper, &[], slow, &[]);
        self.switch_to(deeper);
        let second = self.ins().uload32(FLAGS, top, -2 * LOCK_ENTRY_BYTES as i32);
        let is_second = self.ins().icmp(IntCC::Equal, second, locked);
        self.ins().brif(is_second, nested, &[], slow, &[]);
        self.switch_to(nested);
        let entry = self.ins().bor_imm_u(locked, NESTED);
        self.jump(push, &[entry]);

        self.switch_to(push);
        let entry = self.add_parameter(push, types::I64);
        self.ins().store(FLAGS, entry, top, 0);
        let top = self.ins().iadd_imm_s(top, LOCK_ENTRY_BYTES);
        self.store_in_thread(top, Thread::LOCKS_TOP_OFFSET);
        self.join_slow_path(node, slow, &[locked], None)
    }

    /// The slow path is a safepoint only if it throws.
    pub(super) fn unlock(&mut self, node: Value) -> Option<clif::Value> {
        let ((locked, address), slow, join) = (self.locked_object(node), self.new_block(true), self.new_block(false));
        let top = self.load_from_thread(types::I64, Thread::LOCKS_TOP_OFFSET);
        let top = self.ins().iadd_imm_s(top, -LOCK_ENTRY_BYTES);
        let newest = self.load(types::I64, top, 0);
        let (nested, pop) = (self.ins().bor_imm_u(locked, NESTED), self.new_block(false));
        let is_nested = self.ins().icmp(IntCC::Equal, newest, nested);
        self.leave_if(is_nested, pop);
        let is_other = self.ins().icmp(IntCC::NotEqual, newest, locked);
        self.leave_if(is_other, slow);
        let header = self.load(types::I64, address, 0);
        self.exchange_lock(address, header, [LockState::Thin, LockState::Unlocked], slow);
        self.jump(pop, &[]);
        self.switch_to(pop);
        self.store_in_thread(top, Thread::LOCKS_TOP_OFFSET);
        self.jump(join, &[]);
        self.switch_to(slow);
        self.call_at_site(node, Stub::SlowPath, &[locked]);
        self.jump(join, &[]);
        self.switch_to(join);
        None
    }

    pub(super) fn poll(&mut self, node: Value) -> Option<clif::Value> {
        let (limit, slow) = (self.load_from_thread(types::I64, Thread::STACK_LIMIT_OFFSET), self.new_block(true));
        let is_armed = self.ins().icmp_imm_s(IntCC::Equal, limit, -1);
        self.leave_if(is_armed, slow);
        self.join_slow_path(node, slow, &[], None)
    }
}
