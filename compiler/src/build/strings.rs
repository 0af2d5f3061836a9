//! Intrinsics for strings. The larger ones are short cuts, which every tier shares.

use merapi_bytecode::{Cond, Type};
use merapi_classloader::MethodRef;

use super::intrinsics::Expansion;
use super::{Builder, Step};
use crate::ir::{Order, Place, Routine, Test, Value};

impl Builder<'_> {
    pub(super) fn string_intrinsic(&mut self, callee: MethodRef, args: &[Value]) -> Expansion {
        Some(match (callee.class.name, callee.name(), args) {
            // The library has checked the index of these two.
            (b"java/lang/StringUTF16", b"getChar", &[array, index]) => self.null_check(array).map(|array| {
                let offset = self.element_offset(index, 2);
                Some(self.load(Place::Offset, Type::Char, Order::Plain, &[array, offset]))
            }),
            (b"java/lang/StringUTF16", b"putChar", &[array, index, value]) => self.null_check(array).map(|array| {
                let offset = self.element_offset(index, 2);
                self.store(Place::Offset, Type::Char, Order::Plain, &[array, offset, value]);
                None
            }),
            (b"java/lang/StringLatin1" | b"java/lang/StringUTF16", b"equals", &[a, b]) => self.same_bytes(a, b),
            _ => return None,
        })
    }

    fn same_bytes(&mut self, a: Value, b: Value) -> Step<Option<Value>> {
        let arrays = [self.null_check(a)?, self.null_check(b)?];
        let lengths = arrays.map(|array| self.length(array));
        self.choose(Test::Compare(Cond::Eq), &lengths, |this, same_length| {
            Ok(Some(if same_length { this.leaf(Routine::SameBytes, &arrays) } else { this.int(0) }))
        })
    }
}
