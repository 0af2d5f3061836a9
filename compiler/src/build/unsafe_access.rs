//! Intrinsics for `jdk.internal.misc.Unsafe`.

use merapi_bytecode::{Cond, Type};
use merapi_classloader::MethodRef;

use super::Builder;
use super::intrinsics::Expansion;
use crate::ir::{Op, Order, Place, Reason, Test, Update, Value};

const TYPES: [(&str, Type); 9] = [
    ("Reference", Type::Ref),
    ("Int", Type::Int),
    ("Long", Type::Long),
    ("Byte", Type::Byte),
    ("Char", Type::Char),
    ("Short", Type::Short),
    ("Boolean", Type::Boolean),
    ("Float", Type::Float),
    ("Double", Type::Double),
];

/// Splits a name such as `getIntVolatile` into its verb, type and mode.
fn parse(name: &str) -> Option<(&str, Type, &str)> {
    TYPES.iter().find_map(|&(word, ty)| name.split_once(word).map(|(verb, mode)| (verb, ty, mode)))
}

impl Builder<'_> {
    /// `args` leaves out the receiver.
    pub(super) fn unsafe_intrinsic(&mut self, callee: MethodRef, args: &[Value]) -> Expansion {
        match (callee.name(), args) {
            (b"fullFence", []) => return Some(self.effect(Op::Fence(true), &[])),
            (b"loadFence" | b"storeFence" | b"storeStoreFence", []) => return Some(self.effect(Op::Fence(false), &[])),
            (b"allocateInstance", &[mirror]) => {
                let class = self.class_of_mirror(mirror).filter(|class| class.is_initialized())?;
                return Some(self.instantiate(class).map(Some));
            }
            (b"allocateUninitializedArray", &[mirror, length]) => {
                let element = self
                    .class_of_mirror(mirror)
                    .filter(|class| class.is_primitive() && class.array_class().is_some())?;
                let zero = self.int(0);
                let checked = self.guard(Test::Compare(Cond::Ge), true, &[length, zero], Reason::Rare);
                return Some(checked.and_then(|()| self.new_array(element, length)).map(Some));
            }
            _ if !callee.member.descriptor.starts_with(b"(Ljava/lang/Object;J") => return None,
            _ => {}
        }
        let (verb, ty, mode) = parse(std::str::from_utf8(callee.name()).ok()?)?;
        let order = match mode {
            "" | "Unaligned" | "Plain" => Order::Plain,
            "Volatile" if verb == "put" => Order::Volatile,
            "Volatile" | "Acquire" | "Release" | "Opaque" => Order::Ordered,
            _ => return None,
        };
        let update = |this: &mut Self, update| this.append(Op::Update(update, ty), args, Some(ty.kind()));
        let place = if self.stamp(args[0]).is_non_null { Place::Offset } else { Place::Raw };
        let is_word = matches!(ty, Type::Int | Type::Long | Type::Ref);
        let value = match (verb, args.len()) {
            ("get", 2) => {
                // A reference may be a referent, which has to be kept alive.
                let order = if ty == Type::Ref { Order::Weak } else { order };
                let (value, zero) = (self.load(place, ty, order, args), self.int(0));
                Some(if ty == Type::Boolean { self.flag(Test::Compare(Cond::Ne), &[value, zero]) } else { value })
            }
            ("put", 3) => {
                self.store(place, ty, order, args);
                None
            }
            ("compareAndExchange", 4) if is_word => Some(update(self, Update::CompareExchange)),
            ("compareAndSet" | "weakCompareAndSet", 4) if is_word => {
                let found = update(self, Update::CompareExchange);
                Some(self.flag(Test::Compare(Cond::Eq), &[found, args[2]]))
            }
            ("getAndSet", 3) if is_word => Some(update(self, Update::Swap)),
            ("getAndAdd", 3) if is_word => Some(update(self, Update::Add)),
            _ => return None,
        };
        if place == Place::Offset || ty == Type::Ref {
            return Some(Ok(value));
        }
        // An access beyond the end of a mapped file did nothing. The interpreter makes it again, and throws.
        Some(self.guard(Test::HasFaulted, false, &[], Reason::Rare).map(|()| value))
    }
}
