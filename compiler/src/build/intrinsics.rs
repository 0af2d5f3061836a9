//! Library methods that the compiler knows the meaning of.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Kind, Type};
use merapi_classloader::{Annotation, ClassRef, MethodRef};
use merapi_runtime::Frame;
use merapi_runtime::parts::LeafFn;

use super::instrs::field_access;
use super::{Builder, Step};
use crate::ir::{Callee, Math, Op, Order, Place, Reason, Routine, Stamp, Test, Value};

/// The clone of an array with this many references or fewer, such as the values of an enum, is spelt out.
const MOST_UNROLLED_ELEMENTS: i64 = 6;

/// `None` if the call is no intrinsic after all, in which case nothing was appended.
pub(super) type Expansion = Option<Step<Option<Value>>>;

/// Whether the method does more than its bytecode says.
pub(super) fn has_special_meaning(method: MethodRef) -> bool {
    matches!(
        (method.class.name, method.name()),
        (b"java/lang/Object", b"<init>") | (b"java/lang/ref/Reference", b"reachabilityFence")
    )
}

fn math_function(class: &[u8], name: &[u8]) -> Option<Math> {
    Some(match (class, name) {
        (b"java/lang/Math" | b"java/lang/StrictMath", _) => match name {
            b"abs" => Math::Abs,
            b"min" => Math::Min,
            b"max" => Math::Max,
            b"sqrt" => Math::Sqrt,
            b"floor" => Math::Floor,
            b"ceil" => Math::Ceil,
            b"rint" => Math::Rint,
            b"fma" => Math::Fma,
            b"multiplyHigh" => Math::MultiplyHigh,
            b"unsignedMultiplyHigh" => Math::UnsignedMultiplyHigh,
            _ => return None,
        },
        (b"java/lang/Integer" | b"java/lang/Long", _) => match name {
            b"bitCount" => Math::BitCount,
            b"numberOfLeadingZeros" => Math::LeadingZeros,
            b"numberOfTrailingZeros" => Math::TrailingZeros,
            b"reverseBytes" => Math::ReverseBytes,
            b"rotateLeft" => Math::RotateLeft,
            b"rotateRight" => Math::RotateRight,
            _ => return None,
        },
        (b"java/lang/Float", b"floatToRawIntBits" | b"intBitsToFloat")
        | (b"java/lang/Double", b"doubleToRawLongBits" | b"longBitsToDouble") => Math::Reinterpret,
        _ => return None,
    })
}

impl Builder<'_> {
    /// Expands a call whose receiver, if it has one, is not null.
    pub(super) fn intrinsic(&mut self, callee: MethodRef, args: &[Value]) -> Expansion {
        let (class, name) = (callee.class.name, callee.name());
        if !callee.class.loader.is_boot() {
            return None;
        }
        if let Some(function) = math_function(class, name) {
            let kind = Type::of_descriptor(callee.descriptor().result().0)?.kind();
            return Some(Ok(Some(self.compute(Op::Math(function), args, kind))));
        }
        let value = match (class, name, args) {
            (b"jdk/internal/misc/Unsafe", ..) => return self.unsafe_intrinsic(callee, &args[args.len().min(1)..]),
            (b"java/lang/Class", _, &[mirror, ref rest @ ..]) => return self.class_intrinsic(callee, mirror, rest),
            (b"java/lang/Object", b"<init>", _) => {
                return Some(self.guard(Test::HasFinalizer, false, args, Reason::Rare).map(|()| None));
            }
            (b"java/lang/Object", b"getClass", &[object]) => match self.stamp(object).exact_class() {
                Some(class) => self.mirror(class),
                None => {
                    let mirror = self.append(Op::MirrorOf, args, Some(Kind::Ref));
                    self.stamped(mirror, Stamp::exactly(self.thread.known().class))
                }
            },
            (b"java/lang/Object", b"hashCode", _) | (b"java/lang/System", b"identityHashCode", _) => {
                return Some(self.require_object(args[0], Reason::Rare).and_then(|object| {
                    let hash = self.append(Op::IdentityHash, &[object], Some(Kind::Int));
                    self.unless_zero(hash, callee, args, |_| Some(hash))
                }));
            }
            (b"java/lang/Integer" | b"java/lang/Long", b"valueOf", &[number]) => self.boxed(callee.class, number)?,
            (b"java/lang/Object", b"clone", &[array]) => return self.clone_array(array),
            (b"java/lang/System", b"arraycopy", _) => return self.copy_array(args),
            (b"java/lang/Thread", b"currentThread", []) => {
                let thread = self.append(Op::CurrentThread, &[], Some(Kind::Ref));
                self.stamped(thread, Stamp { is_non_null: true, ..Stamp::of(callee.class) })
            }
            (b"jdk/internal/reflect/Reflection", b"getCallerClass", []) => {
                let (asking, callers) = self.scopes.split_last()?;
                let mut callers = callers.iter().rev().map(|scope| Frame { method: scope.method, instruction: None });
                let caller = callers.find(|frame| !frame.is_plumbing())?;
                asking.method.has(Annotation::CallerSensitive).then(|| self.mirror(caller.method.class))?
            }
            (b"java/lang/Thread", b"onSpinWait", []) => return Some(self.effect(Op::Fence(false), &[])),
            (b"java/lang/ref/Reference", b"reachabilityFence", _) => return Some(self.effect(Op::KeepAlive, args)),
            (b"java/lang/ref/Reference" | b"java/lang/ref/PhantomReference", b"refersTo0", &[reference, object]) => {
                let place = Place::Field(self.thread.known().referent.offset);
                let referent = self.load(place, Type::Ref, Order::Ordered, &[reference]);
                self.flag(Test::Compare(Cond::Eq), &[referent, object])
            }
            (b"java/lang/reflect/Array", b"newArray", &[mirror, length]) => {
                let element = self.class_of_mirror(mirror).filter(|class| class.array_class().is_some())?;
                return Some(self.new_array(element, length).map(Some));
            }
            (b"java/lang/invoke/MethodHandleImpl", b"isCompileConstant", &[object]) => {
                self.int(self.object_of(object).is_some().into())
            }
            (b"java/lang/invoke/MethodHandleImpl", b"profileBoolean", &[result, _]) => result,
            (b"java/lang/invoke/Invokers", b"checkCustomized", _) => return Some(Ok(None)),
            (b"jdk/internal/util/Preconditions", b"checkIndex", &[index, length, _]) if !self.was_surprised() => {
                let zero = self.unit.graph.constant(self.unit.graph.kind(index), 0);
                let checked = self.guard(Test::Compare(Cond::Ge), true, &[length, zero], Reason::Surprise);
                let checked = checked.and_then(|()| self.guard(Test::Below, true, &[index, length], Reason::Surprise));
                return Some(checked.map(|()| Some(index)));
            }
            _ => return self.string_intrinsic(callee, args),
        };
        Some(Ok(Some(value)))
    }

    /// One node for `valueOf`, so that escape analysis sees what a box holds though it may come from the cache.
    fn boxed(&mut self, class: ClassRef, number: Value) -> Option<Value> {
        let (name, ty): (&[u8], _) = match self.unit.graph.kind(number) {
            Kind::Int => (b"java/lang/Integer$IntegerCache", Type::Int),
            Kind::Long => (b"java/lang/Long$LongCache", Type::Long),
            _ => return None,
        };
        let holder = class.loader.find(name)?;
        let mirror = self.mirror(holder);
        let (cache, state) = (self.constant_field(mirror, holder.field("cache")?)?, self.state());
        let (length, access) = (self.length(cache), field_access(class.field("value")?, ty, Order::Plain));
        let boxed = self.append_with(Op::Box(class, access), &[number, cache, length], Some(Kind::Ref), state);
        Some(self.stamped(boxed, Stamp::exactly(class)))
    }

    pub(super) fn effect(&mut self, op: Op, args: &[Value]) -> Step<Option<Value>> {
        self.append(op, args, None);
        Ok(None)
    }

    pub(super) fn flag(&mut self, test: Test, args: &[Value]) -> Value {
        self.compute(Op::Flag(test), args, Kind::Int)
    }

    pub(super) fn leaf(&mut self, routine: Routine, args: &[Value]) -> Value {
        self.append(Op::Leaf(routine), args, Some(Kind::Int))
    }

    pub(super) fn class_of_mirror(&self, mirror: Value) -> Option<ClassRef> {
        self.object_of(mirror)?.as_class()
    }

    /// Gives the result of `succeeded`, unless `outcome` is zero and the real method has to be called.
    pub(super) fn unless_zero(
        &mut self,
        outcome: Value,
        callee: MethodRef,
        args: &[Value],
        mut succeeded: impl FnMut(&mut Self) -> Option<Value>,
    ) -> Step<Option<Value>> {
        let zero = self.int(0);
        self.choose(Test::Compare(Cond::Ne), &[outcome, zero], |this, is_done| {
            if is_done {
                return Ok(succeeded(this));
            }
            this.unit.graph[this.block].is_cold = true;
            Ok(this.emit_call(Callee::Direct(callee), callee, args))
        })
    }

    /// The routine in Rust that handles the usual call of a method.
    pub(super) fn shortcut_for(&self, callee: MethodRef) -> Option<LeafFn> {
        let vm = self.thread.vm();
        match callee.is_native() {
            true => vm.linked_native(callee)?.leaf,
            false => callee.class.loader.is_boot().then(|| vm.parts.natives.shortcut(self.thread, callee))?,
        }
    }

    pub(super) fn take_shortcut(&mut self, shortcut: LeafFn, callee: MethodRef, args: &[Value]) -> Step<Option<Value>> {
        let is_pure = matches!(callee.class.name, b"java/lang/Math" | b"java/lang/StrictMath" | b"java/lang/Class");
        let outcome = self.append(Op::Shortcut(shortcut as usize, is_pure), args, Some(Kind::Int));
        let result = callee.descriptor().result();
        self.unless_zero(outcome, callee, args, |this| {
            let value = this.append(Op::ShortcutResult, &[], Some(Type::of_descriptor(result.0)?.kind()));
            Some(this.stamped(value, this.declared_stamp(callee.class, result)))
        })
    }

    /// The element size of an array that is known to be of a primitive type.
    fn primitive_element_size(&self, array: Value) -> Option<i64> {
        Some(self.stamp(array).class?.component?.basic_type().primitive_size()? as i64)
    }

    /// `index * size`, as a `long`.
    pub(super) fn scaled(&mut self, index: Value, size: i64) -> Value {
        let (wide, shift) = (self.convert(Conversion::I2L, index), self.int(size.ilog2().into()));
        self.binary(BinaryOp::Shl, wide, shift)
    }

    /// The byte offset of an element from the start of its array.
    pub(super) fn element_offset(&mut self, index: Value, size: i64) -> Value {
        let (scaled, start) = (self.scaled(index, size), self.long(merapi_memory::layout::ARRAY_DATA_OFFSET as i64));
        self.binary(BinaryOp::Add, scaled, start)
    }

    fn clone_array(&mut self, array: Value) -> Expansion {
        let element = self.stamp(array).exact_class()?.component?;
        let (zero, length) = (self.int(0), self.length(array));
        Some(self.new_array(element, length).map(|copy| {
            match (self.primitive_element_size(array), self.unit.graph.bits(length)) {
                (Some(size), _) => _ = self.move_elements([array, zero, copy, zero, length], size),
                (None, Some(count @ ..=MOST_UNROLLED_ELEMENTS)) => {
                    for index in 0..count {
                        let index = self.int(index);
                        let element = self.load(Place::Element, Type::Ref, Order::Plain, &[array, index]);
                        self.store(Place::Element, Type::Ref, Order::Plain, &[copy, index, element]);
                    }
                }
                (None, _) => _ = self.leaf(Routine::CopyReferences, &[array, copy]),
            }
            Some(copy)
        }))
    }

    fn move_elements(&mut self, [source, from, destination, to, count]: [Value; 5], size: i64) -> Value {
        let (from, to) = (self.element_offset(from, size), self.element_offset(to, size));
        let bytes = self.scaled(count, size);
        self.leaf(Routine::MoveBytes, &[source, from, destination, to, bytes])
    }

    /// `System.arraycopy` between arrays that are known to be of one primitive type.
    fn copy_array(&mut self, args: &[Value]) -> Expansion {
        let args @ [source, from, destination, to, count] = args.try_into().ok()?;
        let size = self.primitive_element_size(source)?;
        if self.stamp(source).class != self.stamp(destination).class || self.was_surprised() {
            return None;
        }
        let mut checked = || {
            // One guard tests the signs of every bound, and of the room that is left in each array.
            let mut signs = count;
            for (array, start) in [(source, from), (destination, to)] {
                let array = self.require_object(array, Reason::Surprise)?;
                let length = self.length(array);
                let rest = self.binary(BinaryOp::Sub, length, start);
                for term in [start, rest, self.binary(BinaryOp::Sub, rest, count)] {
                    signs = self.binary(BinaryOp::Or, signs, term);
                }
            }
            let zero = self.int(0);
            self.guard(Test::Compare(Cond::Ge), true, &[signs, zero], Reason::Surprise)?;
            self.move_elements(args, size);
            Ok(None)
        };
        Some(checked())
    }
}
