//! The natives of the `jdk.internal` packages.

mod buffers;
mod checksums;
mod counters;
mod scoped_memory;
mod signal;
pub(crate) mod unsafe_classes;
pub(crate) mod unsafe_memory;
mod vm;

pub(crate) use buffers::{direct_buffer_range, new_direct_buffer};

use crate::binding::NativeClass;

pub(crate) const NATIVES: &[&[NativeClass]] = &[
    unsafe_memory::NATIVES,
    unsafe_classes::NATIVES,
    vm::NATIVES,
    signal::NATIVES,
    buffers::NATIVES,
    checksums::NATIVES,
    counters::NATIVES,
    scoped_memory::NATIVES,
];
