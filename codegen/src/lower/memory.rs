//! Loads, stores and atomic updates, with the collector's barrier.
//!
//! Cranelift keeps accesses in order, and x86-64 reorders only a store with a later load. So only volatile stores and
//! full fences need an instruction of their own.

use cranelift_codegen::ir::{self as clif, AtomicRmwOp, InstBuilder, MemFlagsData, types};
use merapi_bytecode::Type;
use merapi_compiler::ir::{Access, Order, Place, Update, Value};
use merapi_memory::layout::{ARRAY_DATA_OFFSET, CARD_DIRTY, CARD_SHIFT};
use merapi_memory::{Barrier, Mutator};
use merapi_runtime::Thread;

use super::{FLAGS, Lowering};
use crate::routines;
use crate::x86_64::Stub;

pub(super) fn memory_type(ty: Type) -> clif::Type {
    [types::I8, types::I16, types::I32, types::I64][ty.size().ilog2() as usize]
}

impl Lowering<'_> {
    /// The address that an access's operands name, as a register and an offset.
    fn locate(&mut self, place: Place, ty: Type, args: &[Value]) -> (clif::Value, usize) {
        if place == Place::Raw && self.graph.bits(args[0]).is_some() {
            return (self.operand(args[1]), 0);
        }
        let object = self.address_of(args[0]);
        match place {
            Place::Field(offset) => (object, offset as usize),
            Place::Element => match self.graph.bits(args[1]).filter(|index| (0..1 << 20).contains(index)) {
                Some(index) => (object, ARRAY_DATA_OFFSET + index as usize * usize::from(ty.size())),
                None => {
                    let index = self.operand(args[1]);
                    let index = self.ins().uextend(types::I64, index);
                    let offset =
                        if ty.size() == 1 { index } else { self.ins().ishl_imm_u(index, i64::from(ty.size().ilog2())) };
                    (self.ins().iadd(object, offset), ARRAY_DATA_OFFSET)
                }
            },
            Place::Offset | Place::Raw => {
                let (reference, offset) = (self.operand(args[0]), self.operand(args[1]));
                let base = if place == Place::Raw { self.ins().select(reference, object, reference) } else { object };
                (self.ins().iadd(base, offset), 0)
            }
        }
    }

    fn offset_by(&mut self, address: clif::Value, offset: usize) -> clif::Value {
        if offset == 0 { address } else { self.ins().iadd_imm_u(address, offset as i64) }
    }

    fn barrier_has_slow_path(&self) -> bool {
        !matches!(self.target.barrier, Barrier::None | Barrier::Card)
    }

    /// Runs `slow` while the collector asks for it, and else `fast`.
    fn by_barrier(&mut self, fast: impl FnOnce(&mut Self), slow: impl FnOnce(&mut Self)) {
        if !self.barrier_has_slow_path() {
            return fast(self);
        }
        let (slow_block, join) = (self.new_block(true), self.new_block(false));
        let is_slow = self.load_from_thread(types::I8, Thread::MUTATOR_OFFSET + Mutator::SLOW_STORES_OFFSET);
        self.leave_if(is_slow, slow_block);
        fast(self);
        self.jump(join, &[]);
        self.switch_to(slow_block);
        slow(self);
        self.jump(join, &[]);
        self.switch_to(join);
    }

    fn mark_card(&mut self, slot: clif::Value) {
        if self.target.barrier.marks_cards() {
            let table = self.load_from_thread(types::I64, Thread::MUTATOR_OFFSET + Mutator::CARD_TABLE_OFFSET);
            let index = self.ins().ushr_imm_u(slot, i64::from(CARD_SHIFT));
            let (card, dirty) = (self.ins().iadd(table, index), self.ins().iconst(types::I8, i64::from(CARD_DIRTY)));
            self.ins().store(FLAGS, dirty, card, 0);
        }
    }

    pub(super) fn load_from_heap(&mut self, access: Access, args: &[Value]) -> clif::Value {
        let (address, offset) = self.locate(access.place, access.ty, args);
        let value = match access.ty {
            Type::Boolean => self.ins().uload8(types::I32, FLAGS, address, offset as i32),
            Type::Byte => self.ins().sload8(types::I32, FLAGS, address, offset as i32),
            Type::Char => self.ins().uload16(types::I32, FLAGS, address, offset as i32),
            Type::Short => self.ins().sload16(types::I32, FLAGS, address, offset as i32),
            ty => self.load_kind(ty.kind(), address, offset),
        };
        if access.order == Order::Weak {
            self.by_barrier(|_| {}, |this| _ = this.call_stub(Stub::KeepAlive, &[value]));
        }
        value
    }

    pub(super) fn store_in_heap(&mut self, access: Access, args: &[Value]) -> Option<clif::Value> {
        let (stored, (address, offset)) = (args[args.len() - 1], self.locate(access.place, access.ty, args));
        let value = self.operand(stored);
        let write = |this: &mut Self| match access.ty.size() {
            1 => _ = this.ins().istore8(FLAGS, value, address, offset as i32),
            2 => _ = this.ins().istore16(FLAGS, value, address, offset as i32),
            _ => this.store_kind(access.ty.kind(), value, address, offset),
        };
        if access.ty != Type::Ref || (access.order == Order::Initializing && self.target.barrier.fresh_objects_skip()) {
            write(self);
        } else {
            let (object, slot) = (self.address_of(args[0]), self.offset_by(address, offset));
            let fast = |this: &mut Self| {
                write(this);
                if this.graph.bits(stored).is_none() {
                    this.mark_card(slot);
                }
            };
            self.by_barrier(fast, |this| _ = this.call_stub(Stub::Store, &[object, slot, value]));
        }
        (access.order == Order::Volatile).then(|| self.full_fence()).and(None)
    }

    /// A locked instruction orders as much as `mfence` does, in a fraction of the time.
    pub(super) fn full_fence(&mut self) {
        let (word, zero) = (self.scratch_area(8), self.ins().iconst(types::I32, 0));
        self.ins().atomic_rmw(types::I32, MemFlagsData::trusted(), AtomicRmwOp::Xchg, word, zero);
    }

    pub(super) fn update(&mut self, update: Update, ty: Type, args: &[Value]) -> clif::Value {
        let (slot, _) = self.locate(Place::Raw, ty, args);
        let mut operands: Vec<clif::Value> = args[2..].iter().map(|&arg| self.operand(arg)).collect();
        if ty == Type::Ref && self.barrier_has_slow_path() {
            let routine =
                if update == Update::Swap { routines::swap_reference as _ } else { routines::exchange_reference as _ };
            operands.splice(..0, [self.thread(), self.address_of(args[0]), slot]);
            return self.call_routine(routine, &operands, Some(types::I64)).expect("the routine has a result");
        }
        if ty == Type::Ref {
            operands.iter_mut().for_each(|operand| *operand = self.ins().ireduce(types::I32, *operand));
        }
        let (flags, width) = (MemFlagsData::trusted(), memory_type(ty));
        let old = match update {
            Update::CompareExchange => self.ins().atomic_cas(flags, slot, operands[0], operands[1]),
            Update::Swap => self.ins().atomic_rmw(width, flags, AtomicRmwOp::Xchg, slot, operands[0]),
            Update::Add => self.ins().atomic_rmw(width, flags, AtomicRmwOp::Add, slot, operands[0]),
        };
        if ty != Type::Ref {
            return old;
        }
        self.mark_card(slot);
        self.ins().uextend(types::I64, old)
    }
}
