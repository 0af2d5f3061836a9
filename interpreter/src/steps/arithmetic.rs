//! Moves, arithmetic and conversions.

use super::values::{Source, Word};

/// An operator on values of type `T`. `None` is a division by zero.
pub(crate) trait Operator<T> {
    type Right: Word;

    fn apply(left: T, right: Self::Right) -> Option<T>;
}

macro_rules! operators {
    ($($name:ident |$left:ident, $right:ident| { $([$($ty:ty),*] by $by:ty => $value:expr;)* })*) => {$(
        pub(crate) struct $name;
        $($(impl Operator<$ty> for $name {
            type Right = <($ty, $by) as RightOperand>::Type;

            #[inline(always)]
            fn apply($left: $ty, $right: Self::Right) -> Option<$ty> {
                $value
            }
        })*)*
    )*};
}

/// Picks the type of a right operand: the left one's for `()`, else the one given.
pub(crate) trait RightOperand {
    type Type;
}

impl<T> RightOperand for (T, ()) {
    type Type = T;
}

impl<T> RightOperand for (T, i32) {
    type Type = i32;
}

operators! {
    Add |a, b| { [i32, i64] by () => Some(a.wrapping_add(b)); [f32, f64] by () => Some(a + b); }
    Sub |a, b| { [i32, i64] by () => Some(a.wrapping_sub(b)); [f32, f64] by () => Some(a - b); }
    Mul |a, b| { [i32, i64] by () => Some(a.wrapping_mul(b)); [f32, f64] by () => Some(a * b); }
    Div |a, b| { [i32, i64] by () => (b != 0).then(|| a.wrapping_div(b)); [f32, f64] by () => Some(a / b); }
    Rem |a, b| { [i32, i64] by () => (b != 0).then(|| a.wrapping_rem(b)); [f32, f64] by () => Some(a % b); }
    Shl |a, b| { [i32, i64] by i32 => Some(a.wrapping_shl(b as u32)); }
    Shr |a, b| { [i32, i64] by i32 => Some(a.wrapping_shr(b as u32)); }
    Ushr |a, b| { [i32, i64] by i32 => Some(a.cast_unsigned().wrapping_shr(b as u32).cast_signed()); }
    And |a, b| { [i32, i64] by () => Some(a & b); }
    Or |a, b| { [i32, i64] by () => Some(a | b); }
    Xor |a, b| { [i32, i64] by () => Some(a ^ b); }
}

/// A function of one value. Rust's casts saturate and take NaN to 0, as Java's do.
pub(crate) trait Function {
    type From: Word;
    type To: Word;

    fn apply(value: Self::From) -> Self::To;
}

macro_rules! functions {
    ($($name:ident: |$value:ident: $from:ty| -> $to:ty $body:block)*) => {$(
        pub(crate) struct $name;

        impl Function for $name {
            type From = $from;
            type To = $to;

            #[inline(always)]
            fn apply($value: $from) -> $to $body
        }
    )*};
}

functions! {
    IntNegation: |value: i32| -> i32 { value.wrapping_neg() }
    LongNegation: |value: i64| -> i64 { value.wrapping_neg() }
    FloatNegation: |value: f32| -> f32 { -value }
    DoubleNegation: |value: f64| -> f64 { -value }
    IntToLong: |value: i32| -> i64 { value.into() }
    IntToFloat: |value: i32| -> f32 { value as f32 }
    IntToDouble: |value: i32| -> f64 { value.into() }
    IntToByte: |value: i32| -> i32 { (value as i8).into() }
    IntToShort: |value: i32| -> i32 { (value as i16).into() }
    LongToFloat: |value: i64| -> f32 { value as f32 }
    LongToDouble: |value: i64| -> f64 { value as f64 }
    FloatToInt: |value: f32| -> i32 { value as i32 }
    FloatToLong: |value: f32| -> i64 { value as i64 }
    FloatToDouble: |value: f32| -> f64 { value.into() }
    DoubleToInt: |value: f64| -> i32 { value as i32 }
    DoubleToLong: |value: f64| -> i64 { value as i64 }
    DoubleToFloat: |value: f64| -> f32 { value as f32 }
}

/// A number that `lcmp`, `fcmp` or `dcmp` compares.
pub(crate) trait Ordered: Word + PartialOrd {}

impl<T: Word + PartialOrd> Ordered for T {}

straight_steps! {
    Move<T: Word, S: Source> |r| { r.set(r.a(), S::read::<T>(r, r.b().into())) }

    Binary<T: Word, O: Operator<T>, S: Source> |r| { r.set(r.a(), O::apply(r.get(r.b()), S::read(r, r.c()))?) }

    Unary<F: Function> |r| { r.set(r.a(), F::apply(r.get(r.b()))) }

    /// `wide` is the result for NaN.
    Compare<T: Ordered> |r| {
        let order = r.get::<T>(r.b()).partial_cmp(&r.get(r.c()));
        r.set(r.a(), order.map_or(r.wide() as i32, |order| order as i32));
    }
}
