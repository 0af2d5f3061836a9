//! What the command line can change.

use borsh::{BorshDeserialize, BorshSerialize};

/// How hard the compiler tries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, BorshSerialize, BorshDeserialize)]
#[borsh(use_discriminant = true)]
pub enum Tier {
    /// Inlines small methods only.
    Quick = 1,
    /// Inlines whatever is hot, and removes allocations.
    Optimizing = 2,
}

/// The compiler's settings.
#[derive(Clone, Debug)]
pub struct Options {
    /// The tier in which a method is first compiled.
    pub first_tier: Tier,
    /// The highest tier in use.
    pub top_tier: Tier,
    /// How many calls make a method worth compiling.
    pub compile_threshold: u32,
    /// How many calls of quickly compiled code make it worth optimising.
    pub optimize_threshold: u32,
    /// How many backward branches make a running loop worth compiling; `None` leaves running loops alone.
    pub loop_threshold: Option<u32>,
    /// Compile every method at its first call.
    pub compile_at_first_call: bool,
    /// Compile on the compiler's own thread, while the program goes on.
    pub in_background: bool,
    /// How many cores the VM may use.
    pub cores: usize,
    /// Inline calls.
    pub inline: bool,
    /// Give an inline cache to each interface call that is not inlined.
    pub inline_caches: bool,
    /// Replace objects that never escape by their fields.
    pub escape_analysis: bool,
    /// Drop nested locks, and join locked regions that follow each other.
    pub eliminate_locks: bool,
    /// Move invariant code and range checks out of loops.
    pub optimize_loops: bool,
    /// Copy the first rounds of a loop before it, where that lets other passes do more.
    pub peel_loops: bool,
    /// Run several rounds of a small counted loop between two tests.
    pub unroll_loops: bool,
    /// Turn short branches that are hard to predict into conditional moves.
    pub conditional_moves: bool,
    /// Run simple loops on vectors.
    pub vectorize: bool,
    /// Leave compiled code for the interpreter after every so many instructions that were compiled.
    pub deoptimize_every: Option<u32>,
    /// Only methods whose `Class.name` contains this are compiled.
    pub only: Option<String>,
    /// When the method with this `Class.name` is first called, compile every method of every loaded class.
    pub compile_all_at: Option<String>,
    /// Print a line for each compilation.
    pub print_compilation: bool,
    /// Print each inlining decision.
    pub print_inlining: bool,
    /// Print the register form and the SSA form of each method that is compiled.
    pub print_ir: bool,
    /// Print the SSA form before and after this one of [`PASSES`](crate::PASSES), wherever it changes that.
    pub print_pass: Option<String>,
    /// Write `/tmp/perf-<pid>.map`, so that `perf` can name compiled code.
    pub perf_map: bool,
    /// The most memory that code may take.
    pub code_cache_bytes: usize,
}

impl Options {
    /// The default of [`Options::loop_threshold`].
    pub const DEFAULT_LOOP_THRESHOLD: u32 = 20_000;

    /// The same, without what has no bearing on the code.
    pub(crate) fn for_code(&self) -> Options {
        let (cores, print_compilation, print_inlining, print_ir, print_pass, perf_map) = Default::default();
        Options { cores, print_compilation, print_inlining, print_ir, print_pass, perf_map, ..self.clone() }
    }
}

impl Default for Options {
    fn default() -> Options {
        Options {
            first_tier: Tier::Quick,
            top_tier: Tier::Optimizing,
            compile_threshold: 1000,
            optimize_threshold: 60_000,
            loop_threshold: Some(Options::DEFAULT_LOOP_THRESHOLD),
            compile_at_first_call: false,
            in_background: true,
            cores: 1,
            inline: true,
            inline_caches: true,
            escape_analysis: true,
            eliminate_locks: true,
            optimize_loops: true,
            peel_loops: true,
            unroll_loops: true,
            conditional_moves: true,
            vectorize: true,
            deoptimize_every: None,
            only: None,
            compile_all_at: None,
            print_compilation: false,
            print_inlining: false,
            print_ir: false,
            print_pass: None,
            perf_map: false,
            code_cache_bytes: 240 << 20,
        }
    }
}
