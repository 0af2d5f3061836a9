//! Where each value is.
//!
//! A value that the VM may need has a home in the frame. It is stored there once, at the first site that needs it, and
//! loaded again only when it is next used. No register holds a reference, or an address made from one, across a
//! safepoint.

use cranelift_codegen::ir::{self as clif, InstBuilder, types};
use merapi_bytecode::Kind;
use merapi_compiler::ir::{Op, Value};
use merapi_memory::Mutator;
use merapi_memory::layout::REF_SHIFT;
use merapi_runtime::Thread;

use super::{FLAGS, Lowering, register_type};

/// Stands for the heap's base address, whose home is in the thread.
pub(super) const HEAP_BASE: Value = Value(u32::MAX);

/// A value that is in a register.
#[derive(Clone, Copy)]
pub(super) struct Held {
    pub value: Value,
    pub register: clif::Value,
    /// For a reference, the object's address, if that is in a register too.
    pub address: Option<clif::Value>,
    /// Whether the value is in its home as well.
    pub is_at_home: bool,
}

/// The values that are in registers, in ascending order. Any other is in its home.
#[derive(Clone, Default)]
pub(super) struct Places(pub Vec<Held>);

impl Places {
    fn search(&self, value: Value) -> Result<usize, usize> {
        self.0.binary_search_by_key(&value, |held| held.value)
    }

    pub fn get(&self, value: Value) -> Option<Held> {
        self.search(value).ok().map(|position| self.0[position])
    }

    pub fn put(&mut self, held: Held) {
        match self.search(held.value) {
            Ok(position) => self.0[position] = held,
            Err(position) => self.0.insert(position, held),
        }
    }
}

impl Lowering<'_> {
    /// Whether a value can be had again at any time, with no home in the frame.
    pub(super) fn is_global(&self, value: Value) -> bool {
        value == HEAP_BASE || self.graph[value].op.is_constant()
    }

    pub(super) fn is_reference(&self, value: Value) -> bool {
        value != HEAP_BASE && self.graph[value].kind == Some(Kind::Ref)
    }

    pub(super) fn define(&mut self, value: Value, register: clif::Value) {
        self.places.put(Held { value, register, address: None, is_at_home: false });
    }

    pub(super) fn home(&mut self, value: Value) -> u32 {
        if self.home_offsets[value.index()] == u32::MAX {
            let bytes = 4 * u32::from(self.graph.kind(value).slots());
            self.home_offsets[value.index()] = self.home_bytes.next_multiple_of(bytes);
            self.home_bytes = self.home_offsets[value.index()] + bytes;
        }
        self.home_offsets[value.index()]
    }

    pub(super) fn home_address(&mut self, value: Value) -> clif::Value {
        let (homes, offset) = (self.homes, self.home(value));
        self.ins().stack_addr(types::I64, homes, offset as i32)
    }

    /// Reads a slot's worth, or two, of memory.
    pub(super) fn load_kind(&mut self, kind: Kind, address: clif::Value, offset: usize) -> clif::Value {
        match kind {
            Kind::Ref => self.ins().uload32(FLAGS, address, offset as i32),
            _ => self.load(register_type(kind), address, offset),
        }
    }

    pub(super) fn store_kind(&mut self, kind: Kind, register: clif::Value, address: clif::Value, offset: usize) {
        match kind {
            Kind::Ref => self.ins().istore32(FLAGS, register, address, offset as i32),
            _ => self.ins().store(FLAGS, register, address, offset as i32),
        };
    }

    /// Reads a value from its home, whether or not a register has it.
    pub(super) fn fetch(&mut self, value: Value) -> clif::Value {
        if value == HEAP_BASE {
            return self.load_from_thread(types::I64, Thread::MUTATOR_OFFSET + Mutator::HEAP_BASE_OFFSET);
        }
        let address = match self.graph[value].op {
            Op::Object(number) => self.symbol(self.unit.objects[number as usize].address()),
            _ => self.home_address(value),
        };
        self.load_kind(self.graph.kind(value), address, 0)
    }

    /// Gets a value into a register.
    pub(super) fn operand(&mut self, value: Value) -> clif::Value {
        if value != HEAP_BASE
            && let Some(bits) = self.graph.bits(value)
        {
            return match self.graph.kind(value) {
                Kind::Float => self.ins().f32const(clif::immediates::Ieee32::with_bits(bits as u32)),
                Kind::Double => self.ins().f64const(clif::immediates::Ieee64::with_bits(bits as u64)),
                Kind::Int => self.ins().iconst(types::I32, i64::from(bits as u32)),
                Kind::Long | Kind::Ref => self.ins().iconst(types::I64, bits),
            };
        }
        self.places.get(value).map(|held| held.register).unwrap_or_else(|| {
            let register = self.fetch(value);
            self.places.put(Held { value, register, address: None, is_at_home: true });
            register
        })
    }

    /// Decodes a reference.
    pub(super) fn address_of(&mut self, object: Value) -> clif::Value {
        if let Some(address) = self.places.get(object).and_then(|held| held.address) {
            return address;
        }
        let (reference, base) = (self.operand(object), self.operand(HEAP_BASE));
        let offset = self.ins().ishl_imm_u(reference, i64::from(REF_SHIFT));
        let address = self.ins().iadd(base, offset);
        if let Some(held) = self.places.get(object) {
            self.places.put(Held { address: Some(address), ..held });
        }
        address
    }

    /// Stores a value in its home unless it is there, but does not remember that: for a path of its own.
    pub(super) fn copy_home(&mut self, value: Value) {
        if let Some(held) = self.places.get(value).filter(|held| !held.is_at_home) {
            let address = self.home_address(value);
            self.store_kind(self.graph.kind(value), held.register, address, 0);
        }
    }

    /// Makes sure that a value is in its home.
    pub(super) fn send_home(&mut self, value: Value) {
        self.copy_home(value);
        if let Ok(position) = self.places.search(value) {
            self.places.0[position].is_at_home = true;
        }
    }

    /// Forgets the registers of the values for which `keep` does not hold.
    pub(super) fn keep_registers(&mut self, keep: impl Fn(&Self, &Held) -> bool) {
        let mut places = std::mem::take(&mut self.places);
        places.0.retain(|held| keep(self, held));
        self.places = places;
    }
}
