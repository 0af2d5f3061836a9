//! The natives of core reflection.

mod array;
mod constant_pool;
mod invoke;
pub(crate) mod members;

pub(crate) use members::{field_of, method_of};

use crate::binding::NativeClass;

pub(crate) const NATIVES: &[&[NativeClass]] =
    &[members::NATIVES, invoke::NATIVES, array::NATIVES, constant_pool::NATIVES];
