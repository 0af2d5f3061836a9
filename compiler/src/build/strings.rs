//! Intrinsics for strings. The larger ones are short cuts, which every tier shares.

use merapi_bytecode::{BinaryOp, Cond, Kind, Type};
use merapi_classloader::{FieldRef, MethodRef};

use super::instrs::field_access;
use super::intrinsics::Expansion;
use super::{Builder, Step};
use crate::ir::{Callee, Op, Order, Place, Reason, Routine, Test, Value};

/// The share of strings that are taken to be UTF-16. The interpreter's short cuts keep it from counting them.
const WIDE_SHARE: f32 = 0.125;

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
            (b"java/lang/StringLatin1", b"compareTo", &[a, b]) => self.compare_bytes(a, b),
            (b"java/lang/String", b"charAt", &[string, index]) if !self.was_surprised() => {
                self.char_at(string, [callee.class.field("value")?, callee.class.field("coder")?], index)
            }
            (b"java/lang/StringBuilder", b"append", &[builder, unit])
                if callee.member.descriptor.starts_with(b"(C)") =>
            {
                let [value, coder, count] = ["value", "coder", "count"].map(|name| callee.class.field(name));
                self.append_char(callee, builder, [value?, coder?, count?], unit)
            }
            _ => return None,
        })
    }

    /// The bytes and the coder of a string or a builder.
    fn text_of(&mut self, holder: Value, [value, coder]: [FieldRef; 2]) -> Step<[Value; 2]> {
        let bytes = self.load_field(holder, value, Type::Ref);
        Ok([self.require_object(bytes, Reason::Rare)?, self.load_field(holder, coder, Type::Byte)])
    }

    /// It checks the index against just what `length` computes, so that a loop up to that needs no check.
    fn char_at(&mut self, string: Value, fields: [FieldRef; 2], index: Value) -> Step<Option<Value>> {
        let ([bytes, coder], latin1) = (self.text_of(string, fields)?, self.int(0));
        let size = self.length(bytes);
        let length = self.binary(BinaryOp::Shr, size, coder);
        self.guard(Test::Below, true, &[index, length], Reason::Surprise)?;
        let block = self.block;
        self.choose(Test::Compare(Cond::Eq), &[coder, latin1], |this, is_latin1| {
            if is_latin1 {
                let (byte, mask) =
                    (this.load(Place::Element, Type::Byte, Order::Plain, &[bytes, index]), this.int(0xFF));
                return Ok(Some(this.binary(BinaryOp::And, byte, mask)));
            }
            if this.block != block {
                this.unit.graph[this.block].frequency *= WIDE_SHARE;
            }
            let offset = this.element_offset(index, 2);
            Ok(Some(this.load(Place::Offset, Type::Char, Order::Plain, &[bytes, offset])))
        })
    }

    /// Appends Latin-1 to Latin-1 in place, where there is room, and else calls.
    fn append_char(
        &mut self,
        callee: MethodRef,
        builder: Value,
        [value, coder, count]: [FieldRef; 3],
        unit: Value,
    ) -> Step<Option<Value>> {
        let [bytes, coder] = self.text_of(builder, [value, coder])?;
        let (end, size) = (self.load_field(builder, count, Type::Int), self.length(bytes));
        let [zero, one, eight] = [0, 1, 8].map(|number| self.int(number));
        let high_byte = self.binary(BinaryOp::Ushr, unit, eight);
        let wide = self.binary(BinaryOp::Or, high_byte, coder);
        let room = self.compute(Op::Select(Test::Compare(Cond::Eq)), &[wide, zero, size, zero], Kind::Int);
        self.choose(Test::Below, &[end, room], |this, fits| {
            if fits {
                this.store(Place::Element, Type::Byte, Order::Plain, &[bytes, end, unit]);
                let end = this.binary(BinaryOp::Add, end, one);
                this.append(Op::Store(field_access(count, Type::Int, Order::Plain)), &[builder, end], None);
            } else {
                this.unit.graph[this.block].is_cold = true;
                this.unit.graph[this.block].frequency *= WIDE_SHARE;
                this.emit_call(Callee::Direct(callee), callee, &[builder, unit]);
            }
            Ok(Some(builder))
        })
    }

    fn compare_bytes(&mut self, a: Value, b: Value) -> Step<Option<Value>> {
        let arrays = [self.require_object(a, Reason::Rare)?, self.require_object(b, Reason::Rare)?];
        Ok(Some(self.leaf(Routine::CompareBytes, &arrays)))
    }

    fn same_bytes(&mut self, a: Value, b: Value) -> Step<Option<Value>> {
        let arrays = [self.null_check(a)?, self.null_check(b)?];
        let lengths = arrays.map(|array| self.length(array));
        self.choose(Test::Compare(Cond::Eq), &lengths, |this, same_length| {
            Ok(Some(if same_length { this.leaf(Routine::SameBytes, &arrays) } else { this.int(0) }))
        })
    }
}
