//! The instructions of the register form.

use borsh::{BorshDeserialize, BorshSerialize};

/// A 4-byte slot of a frame.
pub type Slot = u16;

/// The position of an instruction in its method.
pub type Index = u16;

/// What a slot holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Kind {
    /// An `int`, or anything narrower.
    Int,
    /// A `long`, in two slots.
    Long,
    /// A `float`.
    Float,
    /// A `double`, in two slots.
    Double,
    /// A compressed reference.
    Ref,
}

impl Kind {
    /// Every kind, in the order of the JVM's typed opcodes.
    pub const ALL: [Kind; 5] = [Kind::Int, Kind::Long, Kind::Float, Kind::Double, Kind::Ref];

    /// How many slots a value takes.
    pub const fn slots(self) -> u16 {
        if matches!(self, Kind::Long | Kind::Double) { 2 } else { 1 }
    }

    /// Whether this is `float` or `double`.
    pub const fn is_floating(self) -> bool {
        matches!(self, Kind::Float | Kind::Double)
    }
}

/// The type of a field or an array element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[allow(missing_docs, reason = "Java's own type names")]
pub enum Type {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    Ref,
}

impl Type {
    /// The type that a field descriptor starts with.
    pub fn of_descriptor(descriptor: &[u8]) -> Option<Type> {
        Some(match descriptor.first()? {
            b'Z' => Type::Boolean,
            b'B' => Type::Byte,
            b'C' => Type::Char,
            b'S' => Type::Short,
            b'I' => Type::Int,
            b'J' => Type::Long,
            b'F' => Type::Float,
            b'D' => Type::Double,
            b'L' | b'[' => Type::Ref,
            _ => return None,
        })
    }

    /// The kind of slot that holds such a value.
    pub const fn kind(self) -> Kind {
        match self {
            Type::Long => Kind::Long,
            Type::Float => Kind::Float,
            Type::Double => Kind::Double,
            Type::Ref => Kind::Ref,
            _ => Kind::Int,
        }
    }

    /// Its size in the heap, in bytes.
    pub const fn size(self) -> u8 {
        match self {
            Type::Boolean | Type::Byte => 1,
            Type::Char | Type::Short => 2,
            Type::Int | Type::Float | Type::Ref => 4,
            Type::Long | Type::Double => 8,
        }
    }
}

impl From<Kind> for Type {
    fn from(kind: Kind) -> Type {
        [Type::Int, Type::Long, Type::Float, Type::Double, Type::Ref][kind as usize]
    }
}

/// A slot or an immediate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
pub enum Operand {
    /// The value in a slot.
    Slot(Slot),
    /// The value's bits, to be sign-extended for two-slot kinds. The only reference immediate is 0, for null.
    Imm(i32),
}

/// An operation on two numbers. A shift's right operand is an `int`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[allow(missing_docs, reason = "the JVM's own operator names")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    Ushr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    /// Whether the operands may be swapped.
    pub const fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// Whether this is one of the three shifts.
    pub const fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr | Self::Ushr)
    }
}

/// A numeric conversion.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[allow(missing_docs, reason = "the JVM's own opcode names")]
pub enum Conversion {
    I2L,
    I2F,
    I2D,
    L2I,
    L2F,
    L2D,
    F2I,
    F2L,
    F2D,
    D2I,
    D2L,
    D2F,
    I2B,
    I2C,
    I2S,
}

impl Conversion {
    /// The kind converted from.
    pub const fn source(self) -> Kind {
        Kind::ALL[self as usize / 3 % 4]
    }

    /// The type converted to.
    pub const fn target(self) -> Type {
        match self {
            Self::L2I | Self::F2I | Self::D2I => Type::Int,
            Self::I2L | Self::F2L | Self::D2L => Type::Long,
            Self::I2F | Self::L2F | Self::D2F => Type::Float,
            Self::I2D | Self::L2D | Self::F2D => Type::Double,
            Self::I2B => Type::Byte,
            Self::I2C => Type::Char,
            Self::I2S => Type::Short,
        }
    }
}

/// The test of a branch. The first six are Java's operators; the rest occur only with floating kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
pub enum Cond {
    /// `a == b`
    Eq,
    /// `a != b`
    Ne,
    /// `a < b`
    Lt,
    /// `a >= b`
    Ge,
    /// `a > b`
    Gt,
    /// `a <= b`
    Le,
    /// `!(a < b)`
    NotLt,
    /// `!(a >= b)`
    NotGe,
    /// `!(a > b)`
    NotGt,
    /// `!(a <= b)`
    NotLe,
}

impl Cond {
    /// The test that holds exactly when this one does not, on values of `kind`.
    pub const fn negated(self, kind: Kind) -> Cond {
        match (self, kind.is_floating()) {
            (Cond::Eq, _) => Cond::Ne,
            (Cond::Ne, _) => Cond::Eq,
            (Cond::Lt, true) => Cond::NotLt,
            (Cond::Ge, true) => Cond::NotGe,
            (Cond::Gt, true) => Cond::NotGt,
            (Cond::Le, true) => Cond::NotLe,
            (Cond::Ge, false) | (Cond::NotLt, _) => Cond::Lt,
            (Cond::Lt, false) | (Cond::NotGe, _) => Cond::Ge,
            (Cond::Le, false) | (Cond::NotGt, _) => Cond::Gt,
            (Cond::Gt, false) | (Cond::NotLe, _) => Cond::Le,
        }
    }

    /// The same test with its operands swapped.
    pub const fn swapped(self) -> Cond {
        match self {
            Cond::Eq | Cond::Ne => self,
            Cond::Lt => Cond::Gt,
            Cond::Ge => Cond::Le,
            Cond::Gt => Cond::Lt,
            Cond::Le => Cond::Ge,
            Cond::NotLt => Cond::NotGt,
            Cond::NotGe => Cond::NotLe,
            Cond::NotGt => Cond::NotLt,
            Cond::NotLe => Cond::NotGe,
        }
    }

    /// Applies the test.
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Cond::Eq => a == b,
            Cond::Ne => a != b,
            Cond::Lt => a < b,
            Cond::Ge => a >= b,
            Cond::Gt => a > b,
            Cond::Le => a <= b,
            Cond::NotLt => !a.lt(&b),
            Cond::NotGe => !a.ge(&b),
            Cond::NotGt => !a.gt(&b),
            Cond::NotLe => !a.le(&b),
        }
    }
}

/// Which of the five invoke bytecodes a call was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BorshSerialize, BorshDeserialize)]
#[allow(missing_docs, reason = "the JVM's own opcode names")]
pub enum InvokeKind {
    Virtual,
    Special,
    Static,
    Interface,
    Dynamic,
}

/// One instruction. It reads all its operands before it writes `dst`, which may overlap them, and it writes nothing
/// if it throws. `index` and `class` are constant pool indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, BorshSerialize, BorshDeserialize)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Instr {
    /// `dst = src`
    Move { kind: Kind, dst: Slot, src: Slot },
    /// `dst = bits`, sign-extended for one-slot kinds; the only reference is 0, for null.
    Const { kind: Kind, dst: Slot, bits: i64 },
    /// Loads a string, class, method type, method handle or dynamic constant.
    LoadConstant { kind: Kind, dst: Slot, index: u16 },
    /// Loads the mirror of the method's own class.
    LoadOwnMirror { dst: Slot },
    /// `dst = a op b`. Only `int` and `long` have immediates: never with `Sub`, never 0 or -1 with `Div` and `Rem`,
    /// and already masked with a shift.
    Binary { op: BinaryOp, kind: Kind, dst: Slot, a: Slot, b: Operand },
    /// `dst = -src`
    Negate { kind: Kind, dst: Slot, src: Slot },
    /// `dst = (type) src`
    Convert { op: Conversion, dst: Slot, src: Slot },
    /// `dst` = -1, 0 or 1 as `a` is below, equal to or above `b`, and `unordered` if either is NaN.
    Compare { kind: Kind, unordered: i8, dst: Slot, a: Slot, b: Slot },
    /// Goes to `target` if `a cond b`. Floating kinds have no immediates; references have only `Eq` and `Ne`.
    Branch { cond: Cond, kind: Kind, a: Slot, b: Operand, target: Index },
    /// Goes to `target`.
    Jump { target: Index },
    /// Goes where the switch table numbered `table` sends `key`.
    Switch { key: Slot, table: u16 },
    /// Returns a value, already narrowed to the method's result type.
    Return { kind: Kind, value: Operand },
    /// Returns nothing.
    ReturnVoid,
    /// Throws the object in `exception`.
    Throw { exception: Slot },
    /// `dst = array.length`
    ArrayLength { dst: Slot, array: Slot },
    /// `dst = array[at]`. `Type::Byte` serves `boolean` arrays too.
    ArrayLoad { ty: Type, dst: Slot, array: Slot, at: Slot },
    /// `array[at] = value`. `Type::Byte` serves `boolean` arrays too, which keep only the lowest bit.
    ArrayStore { ty: Type, array: Slot, at: Slot, value: Operand },
    /// `dst = object.field`
    GetField { ty: Type, dst: Slot, object: Slot, index: u16 },
    /// `object.field = value`. A `boolean` keeps only the lowest bit.
    PutField { ty: Type, object: Slot, value: Operand, index: u16 },
    /// `dst = Class.field`
    GetStatic { ty: Type, dst: Slot, index: u16 },
    /// `Class.field = value`. A `boolean` keeps only the lowest bit.
    PutStatic { ty: Type, value: Operand, index: u16 },
    /// Calls with the `arg_slots` slots from `args` on, receiver first. Nothing else at or above `args` is live, and
    /// the slot after the arguments is in the frame. A `result` goes to `dst`. `site` numbers the method's
    /// `invokedynamic` instructions; `signature` is for [`crate::Code::argument_kinds`].
    Invoke {
        kind: InvokeKind,
        index: u16,
        args: Slot,
        arg_slots: u8,
        result: Option<Kind>,
        dst: Slot,
        site: u16,
        signature: u32,
    },
    /// Allocates an instance.
    New { dst: Slot, class: u16 },
    /// Allocates an array of a primitive type.
    NewArray { ty: Type, dst: Slot, length: Slot },
    /// Allocates an array whose elements are of `class`.
    NewObjectArray { dst: Slot, class: u16, length: Slot },
    /// Allocates nested arrays of the array type `class`, with `dimensions` lengths in the slots from `lengths` on.
    NewMultiArray { dst: Slot, class: u16, lengths: Slot, dimensions: u8 },
    /// Throws unless `object` is null or an instance of `class`.
    CheckCast { object: Slot, class: u16 },
    /// `dst = object instanceof class`
    InstanceOf { dst: Slot, object: Slot, class: u16 },
    /// Locks `object`.
    MonitorEnter { object: Slot },
    /// Unlocks `object`.
    MonitorExit { object: Slot },
}

impl Instr {
    /// The slot written, with the kind of its new value.
    pub fn result(mut self) -> Option<(Slot, Kind)> {
        self.result_mut().map(|(dst, kind)| (*dst, kind))
    }

    /// The constant-pool entry that it uses.
    pub fn pool_index(self) -> Option<u16> {
        match self {
            Instr::LoadConstant { index, .. }
            | Instr::GetField { index, .. }
            | Instr::PutField { index, .. }
            | Instr::GetStatic { index, .. }
            | Instr::PutStatic { index, .. }
            | Instr::Invoke { index, .. }
            | Instr::New { class: index, .. }
            | Instr::NewObjectArray { class: index, .. }
            | Instr::NewMultiArray { class: index, .. }
            | Instr::CheckCast { class: index, .. }
            | Instr::InstanceOf { class: index, .. } => Some(index),
            _ => None,
        }
    }

    pub(crate) fn result_mut(&mut self) -> Option<(&mut Slot, Kind)> {
        match self {
            Instr::Move { kind, dst, .. }
            | Instr::Const { kind, dst, .. }
            | Instr::LoadConstant { kind, dst, .. }
            | Instr::Binary { kind, dst, .. }
            | Instr::Negate { kind, dst, .. }
            | Instr::Invoke { result: Some(kind), dst, .. } => Some((dst, *kind)),
            Instr::Convert { op, dst, .. } => Some((dst, op.target().kind())),
            Instr::Compare { dst, .. } | Instr::ArrayLength { dst, .. } | Instr::InstanceOf { dst, .. } => {
                Some((dst, Kind::Int))
            }
            Instr::ArrayLoad { ty, dst, .. } | Instr::GetField { ty, dst, .. } | Instr::GetStatic { ty, dst, .. } => {
                Some((dst, ty.kind()))
            }
            Instr::LoadOwnMirror { dst }
            | Instr::New { dst, .. }
            | Instr::NewArray { dst, .. }
            | Instr::NewObjectArray { dst, .. }
            | Instr::NewMultiArray { dst, .. } => Some((dst, Kind::Ref)),
            _ => None,
        }
    }

    /// Whether the next instruction can follow this one.
    pub fn falls_through(self) -> bool {
        !matches!(
            self,
            Instr::Jump { .. } | Instr::Switch { .. } | Instr::Return { .. } | Instr::ReturnVoid | Instr::Throw { .. }
        )
    }
}
