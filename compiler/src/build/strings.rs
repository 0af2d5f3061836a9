//! Intrinsics for strings and for comparing arrays.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Type};
use merapi_classloader::MethodRef;

use super::intrinsics::Expansion;
use super::{Builder, Step};
use crate::ir::{Order, Place, Reason, Routine, Test, Value};

impl Builder<'_> {
    pub(super) fn string_intrinsic(&mut self, callee: MethodRef, args: &[Value]) -> Expansion {
        let expansion = match (callee.class.name, callee.name(), args) {
            // The library has checked the index of these two.
            (b"java/lang/StringUTF16", b"getChar", &[array, index]) => self.null_check(array).map(|array| {
                let offset = self.element_offset(index, 2);
                self.load(Place::Offset, Type::Char, Order::Plain, &[array, offset])
            }),
            (b"java/lang/StringUTF16", b"putChar", &[array, index, value]) => {
                return Some(self.null_check(array).map(|array| {
                    let offset = self.element_offset(index, 2);
                    self.store(Place::Offset, Type::Char, Order::Plain, &[array, offset, value]);
                    None
                }));
            }
            (b"jdk/internal/util/ArraysSupport", b"vectorizedMismatch", &[a, a_offset, b, b_offset, count, shift]) => {
                let count = self.convert(Conversion::I2L, count);
                let bytes = self.binary(BinaryOp::Shl, count, shift);
                Ok(self.leaf(Routine::Mismatch, &[a, a_offset, b, b_offset, bytes, shift]))
            }
            (b"java/lang/StringLatin1" | b"java/lang/StringCoding", ..) if !self.was_surprised() => {
                return self.latin1_intrinsic(callee, args);
            }
            _ => return None,
        };
        Some(expansion.map(Some))
    }

    fn latin1_intrinsic(&mut self, callee: MethodRef, args: &[Value]) -> Expansion {
        Some(match (callee.name(), callee.member.descriptor, args) {
            (b"equals", b"([B[B)Z", &[a, b]) => self.equal_bytes(a, b),
            (b"countPositives", b"([BII)I", &[array, start, count]) => {
                self.scan(Routine::CountPositives, array, start, count, None).map(Some)
            }
            (b"hasNegatives", b"([BII)Z", &[array, start, count]) => self
                .scan(Routine::CountPositives, array, start, count, None)
                .map(|positives| Some(self.flag(Test::Compare(Cond::Ne), &[positives, count]))),
            (b"indexOfChar", b"([BIII)I", &[array, char, from, end]) => self.find_char(array, char, from, end),
            (b"inflate", b"([BI[CII)V", &[source, from, destination, to, count]) => {
                self.inflate([source, destination], [from, to], count, 1)
            }
            (b"inflate", b"([BI[BII)V", &[source, from, destination, to, count]) => {
                self.inflate([source, destination], [from, to], count, 2)
            }
            _ => return None,
        })
    }

    fn equal_bytes(&mut self, a: Value, b: Value) -> Step<Option<Value>> {
        let (a, b) = (self.require_object(a, Reason::Surprise)?, self.require_object(b, Reason::Surprise)?);
        let (lengths, zero) = ([self.length(a), self.length(b)], self.int(0));
        self.choose(Test::Compare(Cond::Eq), &lengths, |this, same_length| {
            if !same_length {
                return Ok(Some(zero));
            }
            let (start, bytes) = (this.element_offset(zero, 1), this.scaled(lengths[0], 1));
            let mismatch = this.leaf(Routine::Mismatch, &[a, start, b, start, bytes, zero]);
            Ok(Some(this.flag(Test::Compare(Cond::Lt), &[mismatch, zero])))
        })
    }

    fn scan(
        &mut self,
        routine: Routine,
        array: Value,
        start: Value,
        count: Value,
        sought: Option<Value>,
    ) -> Step<Value> {
        let array = self.require_object(array, Reason::Surprise)?;
        self.require_ranges(&[(array, start, 1)], count)?;
        let args: Vec<Value> = [array, start, count].into_iter().chain(sought).collect();
        Ok(self.leaf(routine, &args))
    }

    fn find_char(&mut self, array: Value, char: Value, from: Value, end: Value) -> Step<Option<Value>> {
        let count = self.binary(BinaryOp::Sub, end, from);
        self.scan(Routine::FindByte, array, from, count, Some(char)).map(Some)
    }

    /// `width` is how many elements of the destination make a char.
    fn inflate(&mut self, arrays: [Value; 2], starts: [Value; 2], count: Value, width: i64) -> Step<Option<Value>> {
        let source = self.require_object(arrays[0], Reason::Surprise)?;
        let destination = self.require_object(arrays[1], Reason::Surprise)?;
        self.require_ranges(&[(source, starts[0], 1), (destination, starts[1], width)], count)?;
        self.leaf(Routine::Inflate, &[source, starts[0], destination, starts[1], count]);
        Ok(None)
    }
}
