//! The types of a method's locals and operand stack at one instruction.

use crate::error::ensure;
use crate::types::Type;
use crate::{Fault, Verdict};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Frame<'a> {
    /// Slots past the end are `Top`.
    pub(crate) locals: Vec<Type<'a>>,
    pub(crate) stack: Vec<Type<'a>>,
    /// A constructor has yet to call another on `this`.
    pub(crate) this_uninitialized: bool,
}

impl<'a> Frame<'a> {
    pub(crate) fn local(&self, index: usize) -> Type<'a> {
        self.locals.get(index).copied().unwrap_or(Type::Top)
    }

    pub(crate) fn set_local(&mut self, index: usize, value: Type<'a>) {
        let end = index + 1 + usize::from(value.is_wide());
        if self.locals.len() < end {
            self.locals.resize(end, Type::Top);
        }
        self.locals[end - 1] = Type::Top;
        self.locals[index] = value;
        if index > 0 && self.locals[index - 1].is_wide() {
            self.locals[index - 1] = Type::Top;
        }
    }

    pub(crate) fn push(&mut self, value: Type<'a>) {
        value.append_to(&mut self.stack);
    }

    /// Pops one value, of one slot or two.
    #[inline]
    pub(crate) fn pop(&mut self) -> Verdict<Type<'a>> {
        match self.stack.pop() {
            None => Err(Fault::because("Operand stack underflow", "Attempt to pop empty stack.")),
            Some(Type::Top) => Ok(self.stack.pop_if(|below| below.is_wide()).unwrap_or(Type::Top)),
            Some(value) => Ok(value),
        }
    }

    /// Checks that the `count` slots below the top `above` hold whole, usable values.
    pub(crate) fn check_whole_values(&self, above: usize, count: usize) -> Verdict {
        ensure!(above + count <= self.stack.len(), "Operand stack underflow");
        let end = self.stack.len() - above;
        let slots = &self.stack[end - count..end];
        let is_whole =
            slots.iter().enumerate().all(|(at, slot)| *slot != Type::Top || at > 0 && slots[at - 1].is_wide());
        ensure!(is_whole, "Bad type on operand stack");
        Ok(())
    }

    pub(crate) fn replace(&mut self, old: Type<'a>, new: Type<'a>) {
        self.locals.iter_mut().chain(&mut self.stack).filter(|slot| **slot == old).for_each(|slot| *slot = new);
    }
}
