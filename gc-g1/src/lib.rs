//! The garbage-first collector.
