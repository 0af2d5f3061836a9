//! One method under verification: its instruction boundaries, handlers and first frame.

use merapi_classfile::{ClassFile, Code, Member, MethodDescriptor, access, mutf8, names, opcode};

use crate::error::ensure;
use crate::frame::Frame;
use crate::subtyping::Subtyping;
use crate::types::{Reference, Type};
use crate::{Fault, Verdict};

/// How many slots a method's stored frames may hold. No compiler comes near; a crafted file could ask for billions.
const MAX_STORED_SLOTS: usize = 1 << 25;

pub(crate) struct Method<'a, 'c, 'h> {
    pub(crate) class: &'c ClassFile<'a>,
    pub(crate) member: &'c Member<'a>,
    pub(crate) code: Code<'a>,
    pub(crate) subtyping: &'c mut Subtyping<'a, 'h>,
    /// The instruction being looked at.
    pub(crate) offset: usize,
    /// The length of the instruction at each offset; 0 inside one.
    lengths: Vec<u16>,
    stored_slots: usize,
}

/// An exception handler, with the type that it catches.
pub(crate) struct Handler<'a> {
    pub(crate) range: std::ops::Range<usize>,
    pub(crate) target: usize,
    pub(crate) caught: Type<'a>,
    /// The current locals have already flowed to this handler.
    pub(crate) has_seen_locals: bool,
}

impl Handler<'_> {
    /// Whether the instruction at `offset` brings locals that this handler has not seen.
    pub(crate) fn take_new_locals(&mut self, offset: usize) -> bool {
        self.range.contains(&offset) && !std::mem::replace(&mut self.has_seen_locals, true)
    }
}

pub(crate) fn forget_locals(handlers: &mut [Handler<'_>]) {
    handlers.iter_mut().for_each(|handler| handler.has_seen_locals = false);
}

impl<'a, 'c, 'h> Method<'a, 'c, 'h> {
    pub(crate) fn new(
        class: &'c ClassFile<'a>,
        member: &'c Member<'a>,
        code: Code<'a>,
        subtyping: &'c mut Subtyping<'a, 'h>,
    ) -> Self {
        Self { class, member, lengths: vec![0; code.bytes.len()], code, subtyping, offset: 0, stored_slots: 0 }
    }

    pub(crate) fn location(&self) -> String {
        let [class, name, descriptor] =
            [self.class.name, self.member.name, self.member.descriptor].map(mutf8::to_string);
        let instruction = self.code.bytes.get(self.offset).map_or_else(|| "<end>".into(), |&op| opcode::mnemonic(op));
        format!("{class}.{name}{descriptor} @{}: {instruction}", self.offset)
    }

    pub(crate) fn find_instructions(&mut self) -> Verdict {
        while self.offset < self.code.bytes.len() {
            let length = opcode::length(self.code.bytes, self.offset).ok_or_else(|| Fault::new("Bad instruction"))?;
            self.lengths[self.offset] = length as u16;
            self.offset += length;
        }
        self.offset = 0;
        Ok(())
    }

    pub(crate) fn is_instruction(&self, offset: usize) -> bool {
        self.lengths.get(offset).is_some_and(|&length| length != 0)
    }

    fn is_instruction_or_end(&self, offset: usize) -> bool {
        self.is_instruction(offset) || offset == self.code.bytes.len()
    }

    pub(crate) fn after(&self, offset: usize) -> usize {
        offset + usize::from(self.lengths[offset])
    }

    pub(crate) fn this_type(&self) -> Type<'a> {
        Type::class(self.class.name)
    }

    pub(crate) fn class_constant(&self, index: u16) -> Verdict<Reference<'a>> {
        Ok(Reference::named(self.class.pool.class_name(index)?))
    }

    /// Accounts for a frame that is kept until the method is done.
    pub(crate) fn store(&mut self, frame: &Frame<'a>) -> Verdict {
        self.stored_slots += frame.locals.len() + frame.stack.len();
        ensure!(self.stored_slots <= MAX_STORED_SLOTS, "Method is too complex to verify");
        Ok(())
    }

    pub(crate) fn entry_frame(&self) -> Frame<'a> {
        let mut frame = Frame::default();
        if self.member.method_flags() & access::STATIC == 0 {
            frame.this_uninitialized = self.member.name == names::CONSTRUCTOR && self.class.name != names::OBJECT;
            frame.locals.push(if frame.this_uninitialized { Type::UninitializedThis } else { self.this_type() });
        }
        for parameter in MethodDescriptor(self.member.descriptor).parameters() {
            Type::of(parameter).append_to(&mut frame.locals);
        }
        frame
    }

    pub(crate) fn handlers(&mut self) -> Verdict<Vec<Handler<'a>>> {
        let mut handlers = Vec::new();
        for entry in self.code.exception_table.clone() {
            let [start, end, target] = [entry.start_pc, entry.end_pc, entry.handler_pc].map(usize::from);
            if !(self.is_instruction(start) && self.is_instruction_or_end(end) && self.is_instruction(target)) {
                return Err(Fault::format("Illegal exception table range or handler"));
            }
            let throwable = Type::Reference(Reference::THROWABLE);
            let caught =
                if entry.catch_type == 0 { throwable } else { Type::Reference(self.class_constant(entry.catch_type)?) };
            let is_throwable = self.subtyping.is_assignable(caught, throwable)?;
            ensure!(is_throwable, "Catch type is not a subclass of Throwable in exception handler {target}");
            ensure!(self.code.max_stack > 0, "Operand stack overflow in exception handler {target}");
            handlers.push(Handler { range: start..end, target, caught, has_seen_locals: false });
        }
        Ok(handlers)
    }

    pub(crate) fn check_variable_ranges(&self) -> Verdict {
        for variable in self.code.local_variables(&self.class.pool) {
            let start = usize::from(variable.start_pc);
            if !self.is_instruction(start) || !self.is_instruction_or_end(start + usize::from(variable.length)) {
                return Err(Fault::format("Illegal local variable table range"));
            }
        }
        Ok(())
    }
}
