//! Lowers SSA form to machine code with Cranelift, and owns that code.
//!
//! Cranelift only selects instructions and allocates registers. Whatever the VM must find in a compiled frame, roots and
//! frame states alike, is in stack slots that the lowering manages, and each call is a site that says where.

mod cache;
mod calls;
mod code;
mod deoptimize;
mod eviction;
mod held_constants;
mod inline_cache;
mod lower;
mod pages;
mod routines;
mod space;
mod unwind;
mod x86_64;

pub use cache::Jit;
