//! `-Xlog`, and the older options that stand for it.

use merapi_services::log::LogConfig;

use crate::error::refuse;
use crate::{Result, VmOptions};

impl VmOptions {
    /// Applies `-Xlog`, given what follows the colon.
    pub(crate) fn apply_log(&mut self, text: &str) -> Result<()> {
        if let Err(mistake) = self.log.apply(text) {
            refuse!(
                "Invalid option -Xlog:{text}: {mistake}. The syntax is -Xlog:gc*=info:file=gc.log:uptime:filecount=5"
            );
        }
        Ok(())
    }

    /// What to log: `-Xlog`, with `-Xloggc`, `-verbose:gc` and the `Print` flags translated.
    pub fn log_config(&self) -> Result<LogConfig> {
        let (flags, mut options) = (&self.flags.heap, Self { log: self.log.clone(), ..Self::default() });
        let output = self.gc_log_file.as_ref().map_or("stdout".to_owned(), |file| format!("file=\"{file}\""));
        let selections = [
            (flags.print_gc || self.gc_log_file.is_some(), "gc"),
            (flags.print_gc_details, "gc*"),
            (flags.print_tenuring_distribution, "gc+age=trace"),
        ];
        for (_, selection) in selections.into_iter().filter(|&(wanted, _)| wanted) {
            options.apply_log(&format!("{selection}:{output}"))?;
        }
        Ok(options.log)
    }
}
