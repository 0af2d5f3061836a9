//! `Math`, and the bit counts of `Integer` and `Long`.

use merapi_runtime::Thread;

use crate::binding::{Shortcut, shortcut};

macro_rules! functions {
    ($($name:literal $descriptor:literal |$($parameter:ident: $ty:ty),*| $value:expr;)*) => {
        &[$(shortcut($name, $descriptor, |_: &Thread, $($parameter: $ty),*| Some($value))),*]
    };
}

/// Beyond this the C library reduces some angles too coarsely.
const LARGE_ANGLE: f64 = 1e8;

/// The C library's transcendental functions are within the one ulp that `Math` allows.
pub(super) const MATH: &[Shortcut] = functions! {
    "sqrt" "(D)D" |x: f64| x.sqrt();
    "sin" "(D)D" |x: f64| if x.abs() < LARGE_ANGLE { x.sin() } else { libm::sin(x) };
    "cos" "(D)D" |x: f64| if x.abs() < LARGE_ANGLE { x.cos() } else { libm::cos(x) };
    "tan" "(D)D" |x: f64| if x.abs() < LARGE_ANGLE { x.tan() } else { libm::tan(x) };
    "log" "(D)D" |x: f64| x.ln();
    "log10" "(D)D" |x: f64| x.log10();
    "exp" "(D)D" |x: f64| x.exp();
    "pow" "(DD)D" |x: f64, y: f64| power(x, y);
    "floor" "(D)D" |x: f64| x.floor();
    "ceil" "(D)D" |x: f64| x.ceil();
    "rint" "(D)D" |x: f64| x.round_ties_even();
    "fma" "(DDD)D" |x: f64, y: f64, z: f64| x.mul_add(y, z);
    "fma" "(FFF)F" |x: f32, y: f32, z: f32| x.mul_add(y, z);
    "abs" "(D)D" |x: f64| x.abs();
    "abs" "(I)I" |x: i32| x.wrapping_abs();
    "min" "(II)I" |x: i32, y: i32| x.min(y);
    "max" "(II)I" |x: i32, y: i32| x.max(y);
    "multiplyHigh" "(JJ)J" |x: i64, y: i64| ((i128::from(x) * i128::from(y)) >> 64) as i64;
};

pub(super) const STRICT_MATH: &[Shortcut] = functions! {
    "sqrt" "(D)D" |x: f64| x.sqrt();
};

pub(super) const INTEGER: &[Shortcut] = functions! {
    "bitCount" "(I)I" |x: i32| x.count_ones() as i32;
    "numberOfLeadingZeros" "(I)I" |x: i32| x.leading_zeros() as i32;
    "numberOfTrailingZeros" "(I)I" |x: i32| x.trailing_zeros() as i32;
    "rotateLeft" "(II)I" |x: i32, distance: i32| x.rotate_left(distance as u32);
};

pub(super) const LONG: &[Shortcut] = functions! {
    "bitCount" "(J)I" |x: i64| x.count_ones() as i32;
    "numberOfLeadingZeros" "(J)I" |x: i64| x.leading_zeros() as i32;
    "numberOfTrailingZeros" "(J)I" |x: i64| x.trailing_zeros() as i32;
    "rotateLeft" "(JI)J" |x: i64, distance: i32| x.rotate_left(distance as u32);
};

/// C's `pow`, but for Java's rule on powers of one, and for squares and roots, which programs expect to equal the
/// product and `sqrt`.
fn power(x: f64, y: f64) -> f64 {
    match y {
        2.0 => x * x,
        0.5 if x > 0.0 => x.sqrt(),
        _ if x.abs() == 1.0 && !y.is_finite() => f64::NAN,
        _ => x.powf(y),
    }
}
