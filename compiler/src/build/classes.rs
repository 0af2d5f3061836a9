//! Intrinsics for `java.lang.Class`.

use merapi_bytecode::{BinaryOp, Cond, Kind, Type};
use merapi_classloader::{Class, MethodRef};

use super::Builder;
use super::intrinsics::Expansion;
use crate::ir::{Op, Order, Place, Reason, Stamp, Test, Value};

impl Builder<'_> {
    pub(super) fn class_intrinsic(&mut self, callee: MethodRef, mirror: Value, rest: &[Value]) -> Expansion {
        let value = match (callee.name(), self.class_of_mirror(mirror), rest) {
            (b"isInstance", Some(class), _) if !class.is_primitive() => self.flag(Test::InstanceOf(class), rest),
            (b"cast", Some(class), &[object]) if !class.is_primitive() && !self.was_surprised() => {
                let checked = self.guard(Test::CastsTo(class), true, rest, Reason::Surprise);
                let stamp = self.stamp(object);
                let is_known = stamp.is_exact || stamp.class.is_some_and(|known| known.is_subtype_of(class));
                let narrowed = Stamp { is_non_null: stamp.is_non_null, ..Stamp::of(class) };
                return Some(checked.map(|()| Some(if is_known { object } else { self.refine(object, narrowed) })));
            }
            (b"isAssignableFrom", Some(class), &[other]) if let Some(other) = self.class_of_mirror(other) => {
                self.int(other.is_subtype_of(class).into())
            }
            (b"isArray", Some(class), _) => self.int(class.is_array().into()),
            (b"isInterface", Some(class), _) => self.int(class.is_interface().into()),
            (b"isPrimitive", Some(class), _) => self.int(class.is_primitive().into()),
            (b"getComponentType", Some(class), _) => self.mirror(class.component?),
            (b"getModifiers", Some(class), _) => self.int(class.modifiers().into()),
            _ if self.is_optimizing() && callee.is_native() => return self.ask_any_class(callee, mirror, rest),
            _ => return None,
        };
        Some(Ok(Some(value)))
    }

    /// Gives the usual answers about a class that is not known yet, and leaves the others to the method's short cut.
    fn ask_any_class(&mut self, callee: MethodRef, mirror: Value, rest: &[Value]) -> Expansion {
        let (shortcut, args) = (self.shortcut_for(callee)?, [&[mirror], rest].concat());
        let null = self.null();
        let unless_same = |this: &mut Self, other| {
            this.choose(Test::Compare(Cond::Eq), &[mirror, other], |this, is_same| {
                if is_same { Ok(Some(this.int(1))) } else { this.take_shortcut(shortcut, callee, &args) }
            })
        };
        Some(match (callee.name(), rest) {
            (b"isAssignableFrom", &[other]) => unless_same(self, other),
            (b"isInstance", &[object]) => self.choose(Test::Compare(Cond::Eq), &[object, null], |this, is_null| {
                if is_null {
                    return Ok(Some(this.int(0)));
                }
                let own = this.append(Op::MirrorOf, &[object], Some(Kind::Ref));
                unless_same(this, own)
            }),
            (b"isArray", []) => {
                let component = self.load_plainly(mirror, callee.class.field("componentType")?, Type::Ref);
                Ok(Some(self.flag(Test::Compare(Cond::Ne), &[component, null])))
            }
            (b"getModifiers", []) => {
                let class = self.load_plainly(mirror, self.thread.known().mirror_class, Type::Long);
                let (offset, mask) = (self.long(Class::MODIFIERS_OFFSET as i64), self.int(u16::MAX.into()));
                let address = self.binary(BinaryOp::Add, class, offset);
                let bits = self.load(Place::Raw, Type::Int, Order::Plain, &[null, address]);
                self.unless_zero(bits, callee, &args, |this| Some(this.binary(BinaryOp::And, bits, mask)))
            }
            _ => return None,
        })
    }
}
