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
        /// Keep classes, the module graph and compiled code on disk for later runs; -Xshare:off turns it off.
        use_cache "UseSharedSpaces": bool = true,
        /// The folder of the start-up cache; by default merapi in the user's cache folder.
        cache_directory "CacheDirectory": Option<String> = None,
        /// The most that the start-up cache takes on disk.
        max_cache_size "MaxCacheSize": Size = Size(512 << 20); 1 << 20..=u64::MAX,
        /// Link ordinary lambdas and string concatenations in the VM, rather than through java.lang.invoke.
        link_common_call_sites "LinkCommonCallSites": bool = true,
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
