//! The translation of each instruction.

use merapi_bytecode::{BinaryOp, Cond, Conversion, Index, Instr, Kind, Slot, Type};
use merapi_classfile::{BasicType, MemberRef};
use merapi_classloader::{ClassRef, ClassState, FieldRef, Resolved};
use merapi_runtime::{FieldUse, peek_field};

use super::constants::is_trusted;
use super::{Builder, Step};
use crate::Heat;
use crate::ir::{Access, Args, Callee, Fault, Op, Order, Place, Reason, Stamp, Test, Value};

pub(super) fn field_access(field: FieldRef, ty: Type, order: Order) -> Access {
    // Method handles finish their objects through `Unsafe`, and static fields are set by code that calls.
    let is_final = !field.is_static() && is_trusted(field) && field.class.package_name() != b"java/lang/invoke";
    Access { place: Place::Field(field.offset), ty, order, owner: field.class.id.0, is_final }
}

impl Builder<'_> {
    pub(super) fn read_instr(&mut self, at: Index) -> Step {
        self.move_to(at);
        self.instructions_read += 1;
        if self.options.deoptimize_every.is_some_and(|interval| self.instructions_read.is_multiple_of(interval)) {
            return Err(self.exit(Reason::Rare, &[]));
        }
        let instr = self.scope().code.instrs()[usize::from(at)];
        if self.scope().site.is_unreached && self.trusts_coverage() {
            return Err(self.exit(Reason::Unreached, &[]));
        }
        if let Some(((dst, _), value)) = instr.result().zip(self.translate(instr)?) {
            self.set(dst, value);
        }
        Ok(())
    }

    /// Whether the interpreter has run the current method often enough for its coverage to mean something.
    pub(super) fn trusts_coverage(&self) -> bool {
        let scope = self.scope();
        self.unit.facts.trusts_coverage
            && (self.scopes.len() == 1 || (!scope.is_unprofiled && self.profile.heat(scope.method) > Heat::Cold))
    }

    fn translate(&mut self, instr: Instr) -> Step<Option<Value>> {
        Ok(Some(match instr {
            Instr::Move { src, .. } => self.get(src),
            Instr::Const { kind, bits, .. } => self.unit.graph.constant(kind, bits),
            Instr::LoadConstant { kind, index, .. } => self.load_constant(kind, index)?,
            Instr::LoadOwnMirror { .. } => self.mirror(self.scope().method.class),
            Instr::Binary { op, kind, a, b, .. } => {
                let b = self.operand(b, if op.is_shift() { Kind::Int } else { kind });
                if matches!(op, BinaryOp::Div | BinaryOp::Rem) && !kind.is_floating() {
                    let zero = self.unit.graph.constant(kind, 0);
                    self.guard(Test::Compare(Cond::Eq), false, &[b, zero], Reason::Fault(Fault::DivisionByZero))?;
                }
                self.binary(op, self.get(a), b)
            }
            Instr::Negate { kind, src, .. } => self.compute(Op::Negate, &[self.get(src)], kind),
            Instr::Convert { op, src, .. } => self.convert(op, self.get(src)),
            Instr::Compare { unordered, a, b, .. } => {
                self.compute(Op::Compare(unordered), &[self.get(a), self.get(b)], Kind::Int)
            }
            Instr::Branch { cond, kind, a, b, target } => {
                let b = self.operand(b, kind);
                return Err(self.branch(cond, self.get(a), b, target));
            }
            Instr::Jump { target } => return Err(self.go_to(target)),
            Instr::Switch { key, table } => return Err(self.switch(self.get(key), self.scope().code.switch(table))),
            Instr::Return { kind, value } => {
                let value = self.operand(value, kind);
                return Err(self.return_with(Some(value)));
            }
            Instr::ReturnVoid => return Err(self.return_with(None)),
            Instr::Throw { exception } => {
                let exception = self.null_check(self.get(exception))?;
                return Err(self.throw(exception));
            }
            Instr::ArrayLength { array, .. } => {
                let array = self.null_check(self.get(array))?;
                self.length(array)
            }
            Instr::ArrayLoad { ty, array, at, .. } => self.load_element(ty, array, at)?,
            Instr::ArrayStore { ty, array, at, value } => {
                let value = self.operand(value, ty.kind());
                return self.store_element(ty, array, at, value).map(|()| None);
            }
            Instr::GetField { ty, object, index, .. } => {
                let (field, holder) = self.field(index, Some(object), false)?;
                self.load_field(holder, field, ty)
            }
            Instr::GetStatic { ty, index, .. } => {
                let (field, holder) = self.field(index, None, false)?;
                self.load_field(holder, field, ty)
            }
            Instr::PutField { ty, object, value, index } => {
                let value = self.operand(value, ty.kind());
                return self.store_field(index, Some(object), ty, value).map(|()| None);
            }
            Instr::PutStatic { ty, value, index } => {
                let value = self.operand(value, ty.kind());
                return self.store_field(index, None, ty, value).map(|()| None);
            }
            Instr::Invoke { .. } => return self.invoke(instr),
            Instr::New { class, .. } => {
                let class = self.class(class)?;
                self.instantiate(class)?
            }
            Instr::NewArray { ty, length, .. } => {
                let element = self.thread.known().of_type(BasicType::of(&b"ZBCSIJFD"[ty as usize..]));
                self.new_array(element, self.get(length))?
            }
            Instr::NewObjectArray { class, length, .. } => {
                let element = self.class(class)?;
                self.new_array(element, self.get(length))?
            }
            Instr::NewMultiArray { class, lengths, dimensions, .. } => {
                let (class, state) = (self.class(class)?, self.state());
                let lengths: Args = (lengths..lengths + u16::from(dimensions)).map(|slot| self.get(slot)).collect();
                let array = self.append_with(Op::Call(Callee::NewMultiArray(class)), &lengths, Some(Kind::Ref), state);
                self.stamped(array, Stamp::exactly(class))
            }
            Instr::CheckCast { object, class } => {
                if let Some(class) = self.tested_class(class, self.get(object))? {
                    self.guard(Test::CastsTo(class), true, &[self.get(object)], Reason::Fault(Fault::Cast(class)))?;
                }
                return Ok(None);
            }
            Instr::InstanceOf { object, class, .. } => match self.tested_class(class, self.get(object))? {
                Some(class) => self.compute(Op::Flag(Test::InstanceOf(class)), &[self.get(object)], Kind::Int),
                None => self.int(0),
            },
            Instr::MonitorEnter { object } | Instr::MonitorExit { object } => {
                let op = if matches!(instr, Instr::MonitorEnter { .. }) { Op::Lock } else { Op::Unlock };
                let object = self.null_check(self.get(object))?;
                let state = if op == Op::Lock { self.state() } else { self.throw_state() };
                self.append_with(op, &[object], None, state);
                return Ok(None);
            }
        }))
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let kind = self.unit.graph.kind(a);
        let swaps = op.commutes() && !kind.is_floating() && self.unit.graph.bits(a).is_some();
        self.compute(Op::Binary(op), &if swaps { [b, a] } else { [a, b] }, kind)
    }

    pub(super) fn convert(&mut self, op: Conversion, value: Value) -> Value {
        self.compute(Op::Convert(op), &[value], op.target().kind())
    }

    fn class(&mut self, index: u16) -> Step<ClassRef> {
        self.resolved(self.scope().method.pool.resolved_class(index))
    }

    /// The class of a type test, or `None` after checking that the object is null, which resolves nothing.
    fn tested_class(&mut self, index: u16, object: Value) -> Step<Option<ClassRef>> {
        let class = self.scope().method.pool.resolved_class(index);
        if class.is_none() {
            let null = self.null();
            self.guard(Test::Compare(Cond::Eq), true, &[object, null], Reason::Unreached)?;
        }
        Ok(class)
    }

    fn load_constant(&mut self, kind: Kind, index: u16) -> Step<Value> {
        let value = match self.scope().method.pool.resolved(index) {
            Some(Resolved::Class(class)) => Some(self.mirror(class)),
            Some(Resolved::Object(cell)) if kind == Kind::Ref => Some(self.rooted(cell)),
            Some(Resolved::Object(cell)) => {
                self.unit.may_be_stored = false;
                let unboxed = self.rooted_object(cell).and_then(|boxed| boxed.unbox());
                unboxed.map(|(_, bits)| self.unit.graph.constant(kind, bits as i64))
            }
            _ => None,
        };
        self.resolved(value)
    }

    pub(super) fn initialize(&mut self, class: ClassRef) -> Step {
        match class.state() {
            ClassState::Initialized => {}
            // Whoever runs one of its static methods has passed this check already.
            ClassState::Initializing
                if self.scopes.iter().any(|scope| scope.method.is_static() && scope.method.class == class) => {}
            ClassState::Initializing => {
                self.choose(Test::IsInitialized(class), &[], |this, is_done| {
                    if !is_done {
                        let state = this.state();
                        this.append_with(Op::Call(Callee::Initialize(class)), &[], None, state);
                        this.unit.graph[this.block].is_cold = true;
                    }
                    Ok(None)
                })?;
            }
            _ => return Err(self.exit(Reason::Unreached, &[])),
        }
        Ok(())
    }

    pub(super) fn instantiate(&mut self, class: ClassRef) -> Step<Value> {
        if class.is_abstract() || class == self.thread.known().class {
            return Err(self.exit(Reason::Rare, &[]));
        }
        self.initialize(class)?;
        let state = self.state();
        let object = self.append_with(Op::New(class), &[], Some(Kind::Ref), state);
        Ok(self.stamped(object, Stamp::exactly(class)))
    }

    pub(super) fn new_array(&mut self, element: ClassRef, length: Value) -> Step<Value> {
        let (class, state) = (self.resolved(element.array_class())?, self.state());
        let array = self.append_with(Op::NewArray(class), &[length], Some(Kind::Ref), state);
        Ok(self.stamped(array, Stamp::exactly(class)))
    }

    pub(super) fn length(&mut self, array: Value) -> Value {
        match self.object_of(array).filter(|array| array.class().is_array()) {
            Some(array) => self.int(array.length() as i64),
            None => self.compute(Op::Length, &[array], Kind::Int),
        }
    }

    fn element(&mut self, array: Slot, at: Slot) -> Step<[Value; 2]> {
        let array = self.null_check(self.get(array))?;
        let (index, length) = (self.get(at), self.length(array));
        self.guard(Test::Below, true, &[index, length], Reason::Fault(Fault::Bounds))?;
        Ok([array, index])
    }

    pub(super) fn load(&mut self, place: Place, ty: Type, order: Order, args: &[Value]) -> Value {
        self.append(Op::Load(Access::new(place, ty, order)), args, Some(ty.kind()))
    }

    pub(super) fn store(&mut self, place: Place, ty: Type, order: Order, args: &[Value]) {
        self.append(Op::Store(Access::new(place, ty, order)), args, None);
    }

    fn load_element(&mut self, ty: Type, array: Slot, at: Slot) -> Step<Value> {
        let [array, index] = self.element(array, at)?;
        if ty != Type::Ref {
            return Ok(self.load(Place::Element, ty, Order::Plain, &[array, index]));
        }
        Ok(self.constant_element(array, index).unwrap_or_else(|| {
            let element = self.load(Place::Element, ty, Order::Plain, &[array, index]);
            let component = self.stamp(array).class.and_then(|class| class.component);
            self.stamped(element, component.map_or_else(Stamp::default, |class| self.trusted_stamp(class)))
        }))
    }

    fn store_element(&mut self, ty: Type, array: Slot, at: Slot, mut value: Value) -> Step {
        let [array, index] = self.element(array, at)?;
        let range = self.unit.graph.range(value);
        if ty == Type::Ref {
            let is_settled = self.unit.graph.decide(Test::CanHold, &[array, value]).is_some();
            let array = if is_settled { array } else { self.assume_usual_class(array)? };
            self.guard(Test::CanHold, true, &[array, value], Reason::Fault(Fault::Store))?;
        } else if ty == Type::Byte && (range.0 < 0 || range.1 > 1) {
            // The instruction serves `boolean` arrays too, which keep only the lowest bit.
            let bytes = self.resolved(self.thread.known().of_type(BasicType::Byte).array_class())?;
            let is_bytes = self.compute(Op::Flag(Test::HasClass(bytes)), &[array], Kind::Int);
            let (all_or_none, one) = (self.compute(Op::Negate, &[is_bytes], Kind::Int), self.int(1));
            let mask = self.binary(BinaryOp::Or, all_or_none, one);
            value = self.binary(BinaryOp::And, value, mask);
        }
        self.store(Place::Element, ty, Order::Plain, &[array, index, value]);
        Ok(())
    }

    fn lowest_bit(&mut self, value: Value) -> Value {
        let one = self.int(1);
        self.binary(BinaryOp::And, value, one)
    }

    /// The loaded class and the member that an entry names, in unprofiled library code, which needs no access check.
    pub(super) fn library_member(&self, index: u16) -> Option<(ClassRef, MemberRef<'static>)> {
        let pool = Some(self.scope()).filter(|scope| scope.is_unprofiled)?.method.pool;
        let member = pool.file.pool.member_ref(index).ok()?;
        Some((pool.class.loader.find(pool.file.pool.class_name(member.class_index).ok()?)?, member))
    }

    /// A field, and the object that holds it.
    fn field(&mut self, index: u16, object: Option<Slot>, is_write: bool) -> Step<(FieldRef, Value)> {
        let usage = FieldUse { is_static: object.is_none(), is_write };
        let field = peek_field(self.scope().method, index, usage).or_else(|| {
            self.library_member(index).and_then(|(class, member)| class.lookup_field(member.name, member.descriptor))
        });
        let field = self.resolved(field)?;
        let holder = match object {
            Some(object) => self.null_check(self.get(object))?,
            None => self.initialize(field.class).map(|()| self.mirror(field.class))?,
        };
        Ok((field, holder))
    }

    /// Reads a field of an object that is not null, whatever the field's declaration says about order.
    pub(super) fn load_plainly(&mut self, holder: Value, field: FieldRef, ty: Type) -> Value {
        self.append(Op::Load(field_access(field, ty, Order::Plain)), &[holder], Some(ty.kind()))
    }

    pub(super) fn load_field(&mut self, holder: Value, field: FieldRef, ty: Type) -> Value {
        self.constant_field(holder, field).unwrap_or_else(|| {
            let order = match field.is_volatile() {
                _ if field == self.thread.known().referent => Order::Weak,
                true => Order::Ordered,
                false => Order::Plain,
            };
            let value = self.append(Op::Load(field_access(field, ty, order)), &[holder], Some(ty.kind()));
            self.stamped(value, self.declared_stamp(field.class, field.descriptor()))
        })
    }

    fn store_field(&mut self, index: u16, object: Option<Slot>, ty: Type, value: Value) -> Step {
        let (field, holder) = self.field(index, object, true)?;
        let value = if ty == Type::Boolean { self.lowest_bit(value) } else { value };
        let order = if field.is_volatile() { Order::Volatile } else { Order::Plain };
        self.append(Op::Store(field_access(field, ty, order)), &[holder, value], None);
        Ok(())
    }
}
