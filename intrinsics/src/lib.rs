//! Leaf routines over slices that every execution tier calls.
//!
//! They know nothing of objects or threads. Loops are written for the optimiser to vectorise, and the long ones
//! pick their instructions at run time, as `memchr` does.

pub mod arrays;
pub mod base64;
pub mod big_integer;
pub mod ciphers;
mod cpu;
pub mod digests;
pub mod text;
