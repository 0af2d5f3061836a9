//! JNI, the JVM_* functions, Unsafe and reflection.
