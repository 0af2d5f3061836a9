//! Flags for the compiler.

use super::flag_group;

flag_group! {
    /// Flags for the compiler.
    CompilerFlags {
        /// Compile hot methods; -Xint turns this off.
        use_compiler "UseCompiler": bool = true,
    }
}
