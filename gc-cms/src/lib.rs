//! The ParNew and concurrent mark-sweep collectors.
