//! A translated method and its side tables.

use borsh::{BorshDeserialize, BorshSerialize};

use crate::{Index, Instr, Kind, Operand, Slot};

/// An entry of the exception table. The first one that covers an instruction and matches the exception applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct Handler {
    /// The first instruction covered.
    pub start: Index,
    /// The instruction after the last one covered.
    pub end: Index,
    /// The constant pool index of the class caught, or 0 for any.
    pub class: u16,
    /// Where execution goes on.
    pub target: Index,
    /// The slot that receives the exception.
    pub slot: Slot,
}

/// The keys of a switch, one for each target.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Keys {
    /// Consecutive keys from this one on.
    From(i32),
    /// Keys in ascending order.
    Sorted(Box<[i32]>),
}

/// The cases of a switch.
#[derive(Clone, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub struct SwitchTable {
    /// The keys that have a target.
    pub keys: Keys,
    /// The target of each key.
    pub targets: Box<[Index]>,
    /// The target of all other keys.
    pub default: Index,
}

impl SwitchTable {
    /// Where `key` goes.
    #[inline]
    pub fn target(&self, key: i32) -> Index {
        let case = match &self.keys {
            Keys::From(low) => key.wrapping_sub(*low) as u32 as usize,
            Keys::Sorted(keys) => keys.binary_search(&key).unwrap_or(usize::MAX),
        };
        self.targets.get(case).copied().unwrap_or(self.default)
    }

    /// Each key with its target, in ascending order.
    pub fn cases(&self) -> impl Iterator<Item = (i32, Index)> {
        self.targets.iter().enumerate().map(|(case, &target)| match &self.keys {
            Keys::From(low) => (low.wrapping_add(case as i32), target),
            Keys::Sorted(keys) => (keys[case], target),
        })
    }
}

/// A method in register form. It is immutable and holds no address.
#[derive(Clone, Debug, BorshSerialize, BorshDeserialize)]
pub struct Code {
    pub(crate) instrs: Box<[Instr]>,
    pub(crate) bcis: Box<[u16]>,
    pub(crate) handlers: Box<[Handler]>,
    pub(crate) switches: Box<[SwitchTable]>,
    pub(crate) argument_kinds: Box<[Kind]>,
    pub(crate) frame_slots: u16,
    pub(crate) parameter_slots: u16,
    pub(crate) dynamic_sites: u16,
}

impl Code {
    /// The instructions; execution starts at the first.
    #[inline]
    pub fn instrs(&self) -> &[Instr] {
        &self.instrs
    }

    /// The index of the bytecode that an instruction came from.
    pub fn bci(&self, at: Index) -> u16 {
        self.bcis[usize::from(at)]
    }

    /// The exception table.
    pub fn handlers(&self) -> &[Handler] {
        &self.handlers
    }

    /// The handlers that cover an instruction, in the order in which to try them.
    pub fn handlers_at(&self, at: Index) -> impl Iterator<Item = &Handler> {
        self.handlers.iter().filter(move |handler| (handler.start..handler.end).contains(&at))
    }

    /// The table of an [`Instr::Switch`].
    pub fn switch(&self, table: u16) -> &SwitchTable {
        &self.switches[usize::from(table)]
    }

    /// The size of a frame: at most `max_locals + max_stack + 8`.
    pub fn frame_slots(&self) -> u16 {
        self.frame_slots
    }

    /// How many slots the method's own arguments take, receiver included.
    pub fn parameter_slots(&self) -> u16 {
        self.parameter_slots
    }

    /// How many `invokedynamic` instructions there are.
    pub fn dynamic_sites(&self) -> u16 {
        self.dynamic_sites
    }

    /// The arguments of an [`Instr::Invoke`], receiver first, each as its distance from the first slot and its kind.
    pub fn argument_kinds(&self, signature: u32, arg_slots: u8) -> impl Iterator<Item = (Slot, Kind)> {
        let mut next = 0;
        self.argument_kinds[signature as usize..].iter().map_while(move |&kind| {
            let offset = next;
            next += kind.slots();
            (offset < u16::from(arg_slots)).then_some((offset, kind))
        })
    }

    /// Visits the explicit targets of an instruction: neither the next instruction nor handlers.
    pub fn for_each_target(&self, instr: Instr, mut visit: impl FnMut(Index)) {
        match instr {
            Instr::Branch { target, .. } | Instr::Jump { target } => visit(target),
            Instr::Switch { table, .. } => {
                let table = self.switch(table);
                table.targets.iter().chain([&table.default]).for_each(|&target| visit(target));
            }
            _ => {}
        }
    }

    /// Visits the slots that an instruction reads.
    pub fn for_each_use(&self, instr: Instr, mut visit: impl FnMut(Slot, Kind)) {
        let mut read = |operand, kind| {
            if let Operand::Slot(slot) = operand {
                visit(slot, kind);
            }
        };
        let slot = Operand::Slot;
        match instr {
            Instr::Move { kind, src, .. } | Instr::Negate { kind, src, .. } => read(slot(src), kind),
            Instr::Convert { op, src, .. } => read(slot(src), op.source()),
            Instr::Binary { op, kind, a, b, .. } => {
                read(slot(a), kind);
                read(b, if op.is_shift() { Kind::Int } else { kind });
            }
            Instr::Compare { kind, a, b, .. } => [a, b].into_iter().for_each(|side| read(slot(side), kind)),
            Instr::Branch { kind, a, b, .. } => [slot(a), b].into_iter().for_each(|side| read(side, kind)),
            Instr::Switch { key: int, .. }
            | Instr::NewArray { length: int, .. }
            | Instr::NewObjectArray { length: int, .. } => read(slot(int), Kind::Int),
            Instr::Return { kind, value } => read(value, kind),
            Instr::Throw { exception: object }
            | Instr::ArrayLength { array: object, .. }
            | Instr::GetField { object, .. }
            | Instr::CheckCast { object, .. }
            | Instr::InstanceOf { object, .. }
            | Instr::MonitorEnter { object }
            | Instr::MonitorExit { object } => read(slot(object), Kind::Ref),
            Instr::ArrayLoad { array, at, .. } => {
                read(slot(array), Kind::Ref);
                read(slot(at), Kind::Int);
            }
            Instr::ArrayStore { ty, array, at, value } => {
                read(slot(array), Kind::Ref);
                read(slot(at), Kind::Int);
                read(value, ty.kind());
            }
            Instr::PutField { ty, object, value, .. } => {
                read(slot(object), Kind::Ref);
                read(value, ty.kind());
            }
            Instr::PutStatic { ty, value, .. } => read(value, ty.kind()),
            Instr::Invoke { args, arg_slots, signature, .. } => {
                self.argument_kinds(signature, arg_slots).for_each(|(offset, kind)| read(slot(args + offset), kind));
            }
            Instr::NewMultiArray { lengths, dimensions, .. } => {
                (lengths..lengths + u16::from(dimensions)).for_each(|length| read(slot(length), Kind::Int));
            }
            Instr::Const { .. }
            | Instr::LoadConstant { .. }
            | Instr::LoadOwnMirror { .. }
            | Instr::Jump { .. }
            | Instr::ReturnVoid
            | Instr::GetStatic { .. }
            | Instr::New { .. } => {}
        }
    }
}
