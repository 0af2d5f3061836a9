//! The older options that stand for `-Xlog`.

use crate::services::{LogConfig, apply_log};
use crate::{Result, VmOptions};

impl VmOptions {
    /// What to log: `-Xlog`, with `-Xloggc`, `-verbose:gc` and the `Print` flags translated.
    pub fn log_config(&self) -> Result<LogConfig> {
        let (flags, mut log) = (&self.flags.heap, self.log.clone());
        let output = self.gc_log_file.as_ref().map_or("stdout".to_owned(), |file| format!("file=\"{file}\""));
        let selections = [
            (flags.print_gc || self.gc_log_file.is_some(), "gc"),
            (flags.print_gc_details, "gc*"),
            (flags.print_tenuring_distribution, "gc+age=trace"),
        ];
        for (_, selection) in selections.into_iter().filter(|&(wanted, _)| wanted) {
            apply_log(&mut log, &format!("{selection}:{output}"))?;
        }
        Ok(log)
    }
}
