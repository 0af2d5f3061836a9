//! Leaf routines over slices that every execution tier calls.
