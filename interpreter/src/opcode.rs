//! The table of steps, and which of them are fused into one handler.
//!
//! Fusion needs no new instructions: a fused handler runs its steps one after the other, each on its own operands. The
//! later instructions keep their own handlers, so any of them can still be a branch's target.

use merapi_memory::Ref;

use crate::op::{Chain, Exit, Handler, Registers, Step, Then, handler};
use crate::steps::arithmetic::*;
use crate::steps::branches::*;
use crate::steps::calls::*;
use crate::steps::counting::{CountClass, CountSide};
use crate::steps::objects::*;
use crate::steps::values::{Immediate, InSlot};

/// An instruction that only the driver can do, for now or for ever.
struct Unresolved;

impl Step for Unresolved {
    #[inline(always)]
    fn run<Next: Chain>(registers: Registers) -> Exit {
        registers.slow()
    }
}

macro_rules! opcodes {
    (
        leading { $($leading:ident = $leading_step:ty,)* }
        trailing { $($trailing:ident = $trailing_step:ty,)* }
        single { $($single:ident = $single_step:ty,)* }
    ) => {
        /// Names a step. Those that can lead a pair come first, then those that can only end one.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u8)]
        pub(crate) enum Opcode { $($leading,)* $($trailing,)* $($single,)* }

        mod step {
            use super::*;
            $(pub(super) type $leading = $leading_step;)*
            $(pub(super) type $trailing = $trailing_step;)*
            $(pub(super) type $single = $single_step;)*
        }

        const PAIRED: usize = [$(Opcode::$leading,)* $(Opcode::$trailing,)*].len();

        const fn pairs_from<First: Step>() -> [Handler; PAIRED] {
            [$(handler::<Then<First, Then<step::$leading>>>,)* $(handler::<Then<First, Then<step::$trailing>>>,)*]
        }

        static PAIRS: &[[Handler; PAIRED]] = &[$(pairs_from::<step::$leading>(),)*];
        static SINGLES: &[Handler] =
            &[$(handler::<Then<step::$leading>>,)* $(handler::<Then<step::$trailing>>,)* $(handler::<Then<step::$single>>,)*];
    };
}

opcodes! {
    leading {
        Move32 = Move<i32, InSlot>,
        Move64 = Move<i64, InSlot>,
        Const32 = Move<i32, Immediate>,
        IntAdd = Binary<i32, Add, InSlot>,
        IntAddImm = Binary<i32, Add, Immediate>,
        IntSub = Binary<i32, Sub, InSlot>,
        IntMulImm = Binary<i32, Mul, Immediate>,
        IntAnd = Binary<i32, And, InSlot>,
        IntAndImm = Binary<i32, And, Immediate>,
        IntXor = Binary<i32, Xor, InSlot>,
        IntUshrImm = Binary<i32, Ushr, Immediate>,
        LongAdd = Binary<i64, Add, InSlot>,
        LongMulImm = Binary<i64, Mul, Immediate>,
        DoubleAdd = Binary<f64, Add, InSlot>,
        DoubleSub = Binary<f64, Sub, InSlot>,
        DoubleMul = Binary<f64, Mul, InSlot>,
        I2L = Unary<IntToLong>,
        Get8 = GetField<i8, Instance>,
        Get32 = GetField<i32, Instance>,
        Get64 = GetField<i64, Instance>,
        GetStatic32 = GetField<i32, Mirror>,
        Put32 = PutField<i32, Instance, InSlot>,
        Put64 = PutField<i64, Instance, InSlot>,
        PutRef = PutField<Ref, Instance, InSlot>,
        Length = ArrayLength,
        Load8 = ArrayLoad<i8>,
        LoadChar = ArrayLoad<u16>,
        Load32 = ArrayLoad<i32>,
        Load64 = ArrayLoad<i64>,
        Store32 = ArrayStore<i32, InSlot>,
        Store64 = ArrayStore<i64, InSlot>,
        CastClass = CheckCast<ByDisplay>,
        IfInRange = Branch<InRange, true>,
        IfEqual = Branch<Equal, true>,
        IfUnequal = Branch<Unequal, true>,
        IfLess = Branch<Less, true>,
        IfNotLess = Branch<NotLess, true>,
        Goto = Jump,
        GotoBack = Loop,
        Allocate = New,
        InitObject = ConstructObject,
    }
    trailing {
        CallStatic = Call<Static>,
        CallDirect = Call<Direct>,
        CallCached = Call<Cached>,
        CallCachedTwice = Call<CachedTwice>,
        CallVirtual = Call<Virtual>,
        CallInterface = Call<Interface>,
        Leaf32 = CallLeaf<i32, Direct>,
        Getter32 = CachedGetter<i32>,
        Return32 = Return<i32, InSlot>,
        Return64 = Return<i64, InSlot>,
        ReturnImm32 = Return<i32, Immediate>,
        ReturnNothing = ReturnVoid,
    }
    single {
        Pending = Unresolved,
        Const64 = Move<i64, Immediate>,
        IntMul = Binary<i32, Mul, InSlot>,
        IntDiv = Binary<i32, Div, InSlot>,
        IntDivImm = Binary<i32, Div, Immediate>,
        IntRem = Binary<i32, Rem, InSlot>,
        IntRemImm = Binary<i32, Rem, Immediate>,
        IntShl = Binary<i32, Shl, InSlot>,
        IntShlImm = Binary<i32, Shl, Immediate>,
        IntShr = Binary<i32, Shr, InSlot>,
        IntShrImm = Binary<i32, Shr, Immediate>,
        IntUshr = Binary<i32, Ushr, InSlot>,
        IntOr = Binary<i32, Or, InSlot>,
        IntOrImm = Binary<i32, Or, Immediate>,
        IntXorImm = Binary<i32, Xor, Immediate>,
        LongAddImm = Binary<i64, Add, Immediate>,
        LongSub = Binary<i64, Sub, InSlot>,
        LongMul = Binary<i64, Mul, InSlot>,
        LongDiv = Binary<i64, Div, InSlot>,
        LongDivImm = Binary<i64, Div, Immediate>,
        LongRem = Binary<i64, Rem, InSlot>,
        LongRemImm = Binary<i64, Rem, Immediate>,
        LongShl = Binary<i64, Shl, InSlot>,
        LongShlImm = Binary<i64, Shl, Immediate>,
        LongShr = Binary<i64, Shr, InSlot>,
        LongShrImm = Binary<i64, Shr, Immediate>,
        LongUshr = Binary<i64, Ushr, InSlot>,
        LongUshrImm = Binary<i64, Ushr, Immediate>,
        LongAnd = Binary<i64, And, InSlot>,
        LongAndImm = Binary<i64, And, Immediate>,
        LongOr = Binary<i64, Or, InSlot>,
        LongOrImm = Binary<i64, Or, Immediate>,
        LongXor = Binary<i64, Xor, InSlot>,
        LongXorImm = Binary<i64, Xor, Immediate>,
        FloatAdd = Binary<f32, Add, InSlot>,
        FloatSub = Binary<f32, Sub, InSlot>,
        FloatMul = Binary<f32, Mul, InSlot>,
        FloatDiv = Binary<f32, Div, InSlot>,
        FloatRem = Binary<f32, Rem, InSlot>,
        DoubleDiv = Binary<f64, Div, InSlot>,
        DoubleRem = Binary<f64, Rem, InSlot>,
        IntNegate = Unary<IntNegation>,
        LongNegate = Unary<LongNegation>,
        FloatNegate = Unary<FloatNegation>,
        DoubleNegate = Unary<DoubleNegation>,
        I2F = Unary<IntToFloat>,
        I2D = Unary<IntToDouble>,
        I2B = Unary<IntToByte>,
        I2S = Unary<IntToShort>,
        L2F = Unary<LongToFloat>,
        L2D = Unary<LongToDouble>,
        F2I = Unary<FloatToInt>,
        F2L = Unary<FloatToLong>,
        F2D = Unary<FloatToDouble>,
        D2I = Unary<DoubleToInt>,
        D2L = Unary<DoubleToLong>,
        D2F = Unary<DoubleToFloat>,
        LongCompare = Compare<i64>,
        FloatCompare = Compare<f32>,
        DoubleCompare = Compare<f64>,
        BackIfInRange = Branch<InRange, false>,
        BackIfEqual = Branch<Equal, false>,
        BackIfUnequal = Branch<Unequal, false>,
        BackIfLess = Branch<Less, false>,
        BackIfNotLess = Branch<NotLess, false>,
        IfLong = Branch<Outcome<i64, InSlot>, false>,
        IfLongImm = Branch<Outcome<i64, Immediate>, false>,
        IfFloat = Branch<Outcome<f32, InSlot>, false>,
        IfDouble = Branch<Outcome<f64, InSlot>, false>,
        TableJump = Switch,
        Root = LoadRoot,
        GetChar = GetField<u16, Instance>,
        GetShort = GetField<i16, Instance>,
        GetWeak = GetReferent,
        GetStatic8 = GetField<i8, Mirror>,
        GetStaticChar = GetField<u16, Mirror>,
        GetStaticShort = GetField<i16, Mirror>,
        GetStatic64 = GetField<i64, Mirror>,
        PutBool = PutField<bool, Instance, InSlot>,
        Put8 = PutField<i8, Instance, InSlot>,
        Put16 = PutField<u16, Instance, InSlot>,
        PutImm8 = PutField<i8, Instance, Immediate>,
        PutImm16 = PutField<u16, Instance, Immediate>,
        PutImm32 = PutField<i32, Instance, Immediate>,
        PutImm64 = PutField<i64, Instance, Immediate>,
        PutNull = PutField<Ref, Instance, Immediate>,
        PutStaticBool = PutField<bool, Mirror, InSlot>,
        PutStatic8 = PutField<i8, Mirror, InSlot>,
        PutStatic16 = PutField<u16, Mirror, InSlot>,
        PutStatic32 = PutField<i32, Mirror, InSlot>,
        PutStatic64 = PutField<i64, Mirror, InSlot>,
        PutStaticRef = PutField<Ref, Mirror, InSlot>,
        PutStaticImm8 = PutStaticImmediate<i8>,
        PutStaticImm16 = PutStaticImmediate<u16>,
        PutStaticImm32 = PutStaticImmediate<i32>,
        PutStaticImm64 = PutStaticImmediate<i64>,
        PutStaticNull = PutStaticImmediate<Ref>,
        LoadShort = ArrayLoad<i16>,
        Store8 = ByteArrayStore<InSlot>,
        Store16 = ArrayStore<u16, InSlot>,
        StoreRef = ObjectArrayStore,
        StoreImm8 = ByteArrayStore<Immediate>,
        StoreImm16 = ArrayStore<u16, Immediate>,
        StoreImm32 = ArrayStore<i32, Immediate>,
        StoreImm64 = ArrayStore<i64, Immediate>,
        StoreNull = ArrayStore<Ref, Immediate>,
        AllocateArray = NewArray,
        Cast = CheckCast<ByEntry>,
        CastPending = CheckCast<NullOnly>,
        IsClass = InstanceOf<ByDisplay>,
        Is = InstanceOf<ByEntry>,
        IsPending = InstanceOf<NullOnly>,
        Lock = MonitorEnter,
        Unlock = MonitorExit,
        CallLinked = Call<Linked>,
        CallLinkedHandle = Call<LinkedHandle>,
        LeafVoid = CallLeaf<(), Direct>,
        Leaf64 = CallLeaf<i64, Direct>,
        CachedLeafVoid = CallLeaf<(), Cached>,
        CachedLeaf32 = CallLeaf<i32, Cached>,
        CachedLeaf64 = CallLeaf<i64, Cached>,
        Getter8 = CachedGetter<i8>,
        Getter64 = CachedGetter<i64>,
        ReturnImm64 = Return<i64, Immediate>,
    }
}

impl Opcode {
    /// Whether a handler can go on from this step to another.
    #[inline]
    pub(crate) fn can_lead(self) -> bool {
        (self as usize) < PAIRS.len()
    }

    /// The handler for this step alone.
    #[inline]
    pub(crate) fn handler(self) -> Handler {
        SINGLES[self as usize]
    }

    /// The handler for this step and as many as it can take along of the two that follow it statically.
    #[inline]
    pub(crate) fn fused_handler(self, second: Opcode, third: impl FnOnce() -> Opcode) -> Handler {
        macro_rules! triples {
            ($($first:ident, $second:ident, [$($third:ident),*];)*) => {
                match (self, second) {
                    $((Opcode::$first, Opcode::$second) => match third() {
                        $(Opcode::$third => return handler::<Then<step::$first, Then<step::$second, Then<step::$third>>>>,)*
                        _ => {}
                    },)*
                    _ => {}
                }
            };
        }
        triples! {
            IntAddImm, GotoBack, [IfInRange, IfLess, IfNotLess];
            Move32, Move32, [Move32, CallStatic, CallDirect, CallCached, CallVirtual, CallInterface, Leaf32];
        }
        PAIRS.get(self as usize).and_then(|row| row.get(second as usize)).copied().unwrap_or_else(|| self.handler())
    }

    /// The handler for this store, to a volatile field.
    pub(crate) fn volatile_handler(self) -> Handler {
        macro_rules! stores {
            ($($store:ident)*) => {
                match self {
                    $(Opcode::$store => handler::<Then<Volatile<step::$store>>>,)*
                    _ => self.handler(),
                }
            };
        }
        stores! {
            PutBool Put8 Put16 Put32 Put64 PutRef PutImm8 PutImm16 PutImm32 PutImm64 PutNull
            PutStaticBool PutStatic8 PutStatic16 PutStatic32 PutStatic64 PutStaticRef
            PutStaticImm8 PutStaticImm16 PutStaticImm32 PutStaticImm64 PutStaticNull
        }
    }

    /// The handler for this step in a method that counts, if the step has something to count.
    pub(crate) fn counting_handler(self) -> Option<Handler> {
        macro_rules! counted {
            (sides { $($branch:ident)* } classes { $($site:ident)* }) => {
                match self {
                    $(Opcode::$branch => Some(handler::<Then<CountSide<step::$branch>, Then<step::$branch>>>),)*
                    $(Opcode::$site => Some(handler::<Then<CountClass, Then<step::$site>>>),)*
                    _ => None,
                }
            };
        }
        counted! {
            sides {
                IfInRange IfEqual IfUnequal IfLess IfNotLess IfLong IfLongImm IfFloat IfDouble
                BackIfInRange BackIfEqual BackIfUnequal BackIfLess BackIfNotLess
            }
            classes { CallCachedTwice CallVirtual CallInterface Cast Is StoreRef }
        }
    }

    /// Whether this is an inline cache, which is replaced when it misses.
    pub(crate) fn is_cache(self) -> bool {
        use Opcode::*;
        matches!(self, CallCached | CallCachedTwice | CachedLeafVoid | CachedLeaf32 | CachedLeaf64)
            || matches!(self, Getter8 | Getter32 | Getter64)
    }
}
