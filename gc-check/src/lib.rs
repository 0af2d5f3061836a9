//! Property-tests any collector, with no JDK and no VM.
