//! The older options that stand for `-Xlog`.

use crate::services::{LogConfig, apply_log};
use crate::{Result, VmOptions};

impl VmOptions {
    /// What to log: `-Xlog`, with `-Xloggc`, `-verbose:gc` and the `Print` flags translated.
    pub fn log_config(&self) -> Result<LogConfig> {
        let (flags, tools, mut log) = (&self.flags.heap, &self.flags.tools, self.log.clone());
        let output = self.gc_log_file.as_ref().map_or("stdout".to_owned(), |file| format!("file=\"{file}\""));
        let selections = [
            (flags.print_gc || self.gc_log_file.is_some(), "gc"),
            (flags.print_gc_details, "gc*"),
            (flags.print_tenuring_distribution, "gc+age=trace"),
            (tools.print_heap_at_gc, "gc+heap"),
            (tools.print_stopped_time, "safepoint"),
        ];
        let decorators = if tools.print_date_stamps { "time,uptime,level,tags" } else { "" };
        let rotation = [("filecount", tools.log_file_count), ("filesize", tools.log_file_size.map(|size| size.0))];
        let rotation: Vec<_> =
            rotation.iter().filter_map(|&(name, value)| Some(format!("{name}={}", value?))).collect();
        for (_, selection) in selections.into_iter().filter(|&(wanted, _)| wanted) {
            apply_log(&mut log, &format!("{selection}:{output}:{decorators}:{}", rotation.join(",")))?;
        }
        Ok(log)
    }
}
