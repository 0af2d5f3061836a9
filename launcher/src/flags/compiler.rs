//! Flags for the compiler.

use merapi_codegen::Jit;
use merapi_compiler::{Options, PASSES, Tier};
use merapi_runtime::parts::CodeCache;

use super::{Size, flag_group};
use crate::{LaunchError, Result};

flag_group! {
    /// Flags for the compiler.
    CompilerFlags {
        /// Compile hot methods; -Xint turns this off.
        use_compiler "UseCompiler": bool = true,
        /// Compile each method at its first call, as -Xcomp.
        compile_at_first_call "CompileAtFirstCall": bool = false,
        /// Compile while the program goes on; -Xbatch turns this off.
        background_compilation "BackgroundCompilation": bool = true,
        /// Compile a method quickly before optimising it.
        tiered_compilation "TieredCompilation": bool = true,
        /// The highest tier: 0 interprets, 1 to 3 compile quickly, 4 optimises.
        tiered_stop_at_level "TieredStopAtLevel": u8 = 4; 0..=4,
        /// How many calls make a method worth compiling.
        compile_threshold "CompileThreshold": u32 = Options::default().compile_threshold,
        /// How many calls of compiled code make it worth optimising.
        optimize_threshold "Tier4InvocationThreshold": u32 = Options::default().optimize_threshold,
        /// Let a running loop enter compiled code.
        use_on_stack_replacement "UseOnStackReplacement": bool = true,
        /// How many rounds make a running loop worth compiling.
        back_edge_threshold "BackEdgeThreshold": u32 = Options::DEFAULT_LOOP_THRESHOLD,
        /// The most memory that compiled code may take; as it fills, code that is no longer called is evicted.
        reserved_code_cache_size "ReservedCodeCacheSize": Size = Size(Options::default().code_cache_bytes);
            64 << 10..=(2 << 30) - 1,
        /// Inline calls.
        inline "Inline": bool = true,
        /// Give an inline cache to each interface call that is not inlined.
        inline_caches "UseInlineCaches": bool = true,
        /// Replace objects that never escape by their fields, and drop their locks.
        escape_analysis "DoEscapeAnalysis": bool = true,
        /// Drop nested locks, and join locked regions that follow each other.
        eliminate_locks "EliminateLocks": bool = true,
        /// Move invariant code and range checks out of loops.
        optimize_loops "OptimizeLoops": bool = true,
        /// Copy the first rounds of a loop before it, where that lets other optimisations do more.
        peel_loops "PeelLoops": bool = true,
        /// Run several rounds of a small counted loop between two tests.
        unroll_loops "UnrollLoops": bool = true,
        /// Turn short branches that are hard to predict into conditional moves.
        conditional_moves "UseConditionalMoves": bool = true,
        /// Run simple loops on vectors.
        vectorize "UseSuperWord": bool = true,
        /// For testing: leave compiled code at one instruction in every DeoptimizeALotInterval.
        deoptimize_a_lot "DeoptimizeALot": bool = false,
        /// See DeoptimizeALot.
        deoptimize_a_lot_interval "DeoptimizeALotInterval": u32 = 23; 2..=1 << 30,
        /// Compile only the methods whose Class.name contains this text.
        compile_only "CompileOnly": Option<String> = None,
        /// For testing: when this Class.name is first called, compile all loaded classes in both tiers.
        compile_all_at "CompileAllAt": Option<String> = None,
        /// Print a line for each compilation.
        print_compilation "PrintCompilation": bool = false,
        /// Print each inlining decision.
        print_inlining "PrintInlining": bool = false,
        /// Print the register form and the SSA form of each method that is compiled.
        print_ir "PrintIR": bool = false,
        /// Print the SSA form before and after the pass with this name, wherever it changes that.
        print_pass "PrintPass": Option<String> = None,
        /// Write /tmp/perf-<pid>.map, so that perf can name compiled code.
        perf_map "WritePerfMap": bool = false,
    }
}

impl CompilerFlags {
    /// The compiler that the flags ask for, if any.
    pub(crate) fn code_cache(&self, cores: usize) -> Result<Option<Box<dyn CodeCache>>> {
        const OPTIMIZING_LEVEL: u8 = 4;
        if !self.use_compiler || self.tiered_stop_at_level == 0 {
            return Ok(None);
        }
        if let Some(name) = self.print_pass.as_deref().filter(|name| !PASSES.contains(name)) {
            return Err(LaunchError::new(format!("There is no pass '{name}'; the passes are {}", PASSES.join(", "))));
        }
        let top_tier = if self.tiered_stop_at_level == OPTIMIZING_LEVEL { Tier::Optimizing } else { Tier::Quick };
        let options = Options {
            first_tier: if self.tiered_compilation { Tier::Quick } else { top_tier },
            top_tier,
            compile_threshold: self.compile_threshold,
            optimize_threshold: self.optimize_threshold,
            loop_threshold: self.use_on_stack_replacement.then_some(self.back_edge_threshold),
            compile_at_first_call: self.compile_at_first_call,
            in_background: self.background_compilation,
            cores,
            inline: self.inline,
            inline_caches: self.inline_caches,
            escape_analysis: self.escape_analysis,
            eliminate_locks: self.eliminate_locks,
            optimize_loops: self.optimize_loops,
            peel_loops: self.peel_loops,
            unroll_loops: self.unroll_loops,
            conditional_moves: self.conditional_moves,
            vectorize: self.vectorize,
            deoptimize_every: self.deoptimize_a_lot.then_some(self.deoptimize_a_lot_interval),
            only: self.compile_only.clone(),
            compile_all_at: self.compile_all_at.clone(),
            print_compilation: self.print_compilation,
            print_inlining: self.print_inlining,
            print_ir: self.print_ir,
            print_pass: self.print_pass.clone(),
            perf_map: self.perf_map,
            code_cache_bytes: self.reserved_code_cache_size.0,
        };
        Ok(Some(Box::new(Jit::new(options).map_err(LaunchError::new)?)))
    }
}
