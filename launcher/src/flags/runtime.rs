//! Flags for threads, classes and the process.

use super::{Size, flag_group};

flag_group! {
    /// Flags for threads, classes and the process.
    RuntimeFlags {
        /// The number of CPUs that the VM and the program see.
        active_processor_count "ActiveProcessorCount": Option<usize> = None; 1..=1 << 16,
        /// The memory from which default heap sizes are worked out.
        max_ram "MaxRAM": Option<Size> = None; 1 << 20..=u64::MAX,
        /// Report the container's limits in the operating-system bean.
        use_container_support "UseContainerSupport": bool = true,
        /// A thread's default stack size in KiB, as -Xss; 0 is the default.
        thread_stack_size "ThreadStackSize": usize = 1024; 0..=1 << 20,
        /// The limit on direct byte buffers; by default the maximum heap size.
        max_direct_memory_size "MaxDirectMemorySize": Option<Size> = None,
        /// The limit on the metadata of classes; by default none.
        max_metaspace_size "MaxMetaspaceSize": Option<Size> = None,
        /// The most frames that an exception records; 0 for all.
        max_trace_depth "MaxJavaStackTraceDepth": usize = 1024,
        /// Exit with status 3 when the heap runs out, rather than throw.
        exit_on_out_of_memory "ExitOnOutOfMemoryError": bool = false,
        /// Say in a NullPointerException's message what was null.
        show_code_details "ShowCodeDetailsInExceptionMessages": bool = true,
        /// Leave SIGHUP, SIGINT, SIGQUIT and SIGTERM to the process, as -Xrs.
        reduce_signal_usage "ReduceSignalUsage": bool = false,
        /// Skip options that Merapi does not know.
        ignore_unrecognized_options "IgnoreUnrecognizedVMOptions": bool = false,
        /// Print every flag with its value and help at start-up.
        print_flags_final "PrintFlagsFinal": bool = false,
    }
}
