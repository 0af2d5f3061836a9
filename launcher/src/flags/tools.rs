//! Flags for the JDK's tools, for dumps and reports, and for logs as JDK 8 asked for them.

use super::{Size, flag_group};

flag_group! {
    /// Flags for the JDK's tools, for dumps and reports, and for logs as JDK 8 asked for them.
    ToolFlags {
        /// Publish counters for jps and jstat.
        use_perf_data "UsePerfData": bool = true,
        /// Publish no counters, as -XX:-UsePerfData.
        disable_shared_counters "PerfDisableSharedMem": bool = false,
        /// Let no tool attach.
        disable_attach "DisableAttachMechanism": bool = false,
        /// Listen for tools without waiting for their SIGQUIT.
        start_attach_listener "StartAttachListener": bool = false,
        /// Let a tool that attaches load Java agents.
        dynamic_agent_loading "EnableDynamicAgentLoading": bool = true,
        /// Write the heap to a file when memory first runs out.
        heap_dump_on_out_of_memory "HeapDumpOnOutOfMemoryError": bool = false,
        /// That file, or the folder for java_pid%p.hprof. %p is the process's id.
        heap_dump_path "HeapDumpPath": String = String::new(),
        /// Shell commands to run when memory first runs out. %p is the process's id.
        on_out_of_memory "OnOutOfMemoryError": String = String::new(),
        /// Abort when memory runs out, rather than throw.
        crash_on_out_of_memory "CrashOnOutOfMemoryError": bool = false,
        /// At exit, write a page about the collections to this HTML file. %p is the process's id.
        gc_report "GCReport": String = String::new(),

        /// Put the date and time before each line of -Xloggc and the Print flags.
        print_date_stamps "PrintGCDateStamps": bool = false,
        /// Log the spaces at each collection, as -Xlog:gc+heap.
        print_heap_at_gc "PrintHeapAtGC": bool = false,
        /// Log each stop of the world, as -Xlog:safepoint.
        print_stopped_time "PrintGCApplicationStoppedTime": bool = false,
        /// How many full files of -Xloggc are kept, as -Xlog's filecount.
        log_file_count "NumberOfGCLogFiles": Option<usize> = None,
        /// The size at which a file of -Xloggc is full, as -Xlog's filesize.
        log_file_size "GCLogFileSize": Option<Size> = None,
    }
}
