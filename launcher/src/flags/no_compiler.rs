//! What stands for `compiler.rs` in a build without the `compiler` feature.

use merapi_runtime::parts::CodeCache;

use super::flag_group;
use crate::Result;
use crate::error::refuse;

flag_group! {
    /// The flags that ask for a compiler, or for less of one.
    CompilerFlags {
        /// Compile hot methods, which this build cannot.
        use_compiler "UseCompiler": bool = false,
        /// Compile each method at its first call, which this build cannot.
        compile_at_first_call "CompileAtFirstCall": bool = false,
        /// Has no effect in this build.
        background_compilation "BackgroundCompilation": bool = false,
        /// Has no effect in this build.
        tiered_compilation "TieredCompilation": bool = false,
        /// Has no effect in this build.
        tiered_stop_at_level "TieredStopAtLevel": u8 = 0; 0..=4,
    }
}

impl CompilerFlags {
    pub(crate) fn code_cache(&self, _cores: usize) -> Result<Option<Box<dyn CodeCache>>> {
        if self.use_compiler || self.compile_at_first_call {
            refuse!("Cannot compile: this build of Merapi lacks the `compiler` feature");
        }
        Ok(None)
    }
}
