//! The Parallel Scavenge and Parallel Old collectors.
