//! Leaf routines over slices that every execution tier calls.
//!
//! They know nothing of objects or threads. Loops are written for the optimiser to vectorise; searches use `memchr`,
//! which picks its instructions at run time.

pub mod arrays;
pub mod base64;
pub mod big_integer;
pub mod ciphers;
pub mod digests;
pub mod text;
