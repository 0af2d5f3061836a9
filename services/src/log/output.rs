//! Where log lines go: a standard stream, or a file that rotates.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::time::{Duration, SystemTime};

use super::config::{Decorator, Level, OutputConfig, Target};
use super::{GC, TagSet};
use crate::linux::{self, Calendar};

fn since_epoch() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

struct RotatingFile {
    path: String,
    file: File,
    written: usize,
    /// The number that the file gets when it is full.
    next_archive: usize,
}

impl RotatingFile {
    fn archive_path(path: &str, number: usize, count: usize) -> String {
        format!("{path}.{number:0width$}", width = (count - 1).to_string().len())
    }

    /// Creates the file. With rotation on, an earlier run's takes the place of a missing archive, or of the oldest.
    fn create(pattern: &str, count: usize) -> io::Result<Self> {
        let path = pattern
            .replace("%p", &std::process::id().to_string())
            .replace("%t", &Calendar::at(since_epoch(), false).for_file_name());
        let age = |&number: &usize| {
            fs::metadata(Self::archive_path(&path, number, count)).and_then(|file| file.modified()).ok()
        };
        let mut next_archive = (0..count).min_by_key(age).unwrap_or(0);
        if count > 0 && fs::symlink_metadata(&path).is_ok_and(|file| file.is_file()) {
            fs::rename(&path, Self::archive_path(&path, next_archive, count))?;
            next_archive = (next_archive + 1) % count;
        }
        Ok(Self { file: File::create(&path)?, path, written: 0, next_archive })
    }

    fn write(&mut self, line: &str, config: &OutputConfig) -> io::Result<()> {
        self.file.write_all(line.as_bytes())?;
        self.written += line.len();
        let is_full = config.file_count > 0 && config.file_bytes > 0 && self.written >= config.file_bytes;
        if is_full && fs::symlink_metadata(&self.path)?.is_file() {
            fs::rename(&self.path, Self::archive_path(&self.path, self.next_archive, config.file_count))?;
            (self.file, self.written, self.next_archive) =
                (File::create(&self.path)?, 0, (self.next_archive + 1) % config.file_count);
        }
        Ok(())
    }
}

pub(super) struct Output {
    config: OutputConfig,
    file: Option<RotatingFile>,
    /// The widest that each decoration has been, so that columns line up.
    widths: Vec<usize>,
    has_failed: bool,
}

impl Output {
    pub(super) fn open(config: &OutputConfig) -> Result<Self, String> {
        let file = match &config.target {
            Target::File(pattern) => Some(
                RotatingFile::create(pattern, config.file_count)
                    .map_err(|error| format!("Cannot open the log file {pattern}: {error}"))?,
            ),
            _ => None,
        };
        Ok(Self::new(config.clone(), file))
    }

    fn new(config: OutputConfig, file: Option<RotatingFile>) -> Self {
        Self { widths: vec![0; config.decorators.len()], config, file, has_failed: false }
    }

    pub(super) fn prints_collections(&self) -> bool {
        self.config.target == Target::Stdout && self.config.selects(Level::Info, GC)
    }

    pub(super) fn set_prints_collections(outputs: &mut Vec<Self>, on: bool) {
        let index = outputs.iter().position(|output| output.config.target == Target::Stdout).unwrap_or_else(|| {
            outputs.push(Self::new(OutputConfig::new(Target::Stdout), None));
            outputs.len() - 1
        });
        outputs[index].config.select(GC, if on { Level::Info } else { Level::Off });
    }

    pub(super) fn write(&mut self, level: Level, tags: TagSet, uptime: Duration, message: std::fmt::Arguments<'_>) {
        if !self.config.selects(level, tags) {
            return;
        }
        let mut line = String::with_capacity(128);
        for (&decorator, width) in self.config.decorators.iter().zip(&mut self.widths) {
            let text = decoration(decorator, level, tags, uptime);
            *width = text.len().max(*width);
            _ = write!(line, "[{text:width$}]", width = *width);
        }
        let space = if line.is_empty() { "" } else { " " };
        _ = writeln!(line, "{space}{message}");
        let outcome = match (&mut self.file, &self.config.target) {
            (Some(file), _) => file.write(&line, &self.config),
            (None, Target::Stderr) => io::stderr().write_all(line.as_bytes()),
            (None, _) => io::stdout().write_all(line.as_bytes()),
        };
        // The program matters more than its log, so it goes on.
        if let Err(error) = outcome
            && !std::mem::replace(&mut self.has_failed, true)
        {
            _ = writeln!(io::stderr(), "Merapi warning: cannot write the log: {error}");
        }
    }
}

fn decoration(decorator: Decorator, level: Level, tags: TagSet, uptime: Duration) -> String {
    match decorator {
        Decorator::Time => Calendar::at(since_epoch(), false).iso_8601(),
        Decorator::UtcTime => Calendar::at(since_epoch(), true).iso_8601(),
        Decorator::Uptime => format!("{:.3}s", uptime.as_secs_f64()),
        Decorator::TimeMillis => format!("{}ms", since_epoch().as_millis()),
        Decorator::UptimeMillis => format!("{}ms", uptime.as_millis()),
        Decorator::TimeNanos => format!("{}ns", since_epoch().as_nanos()),
        Decorator::UptimeNanos => format!("{}ns", uptime.as_nanos()),
        Decorator::Hostname => linux::host_name(),
        Decorator::Pid => std::process::id().to_string(),
        Decorator::Tid => linux::thread_id().to_string(),
        Decorator::Level => level.name().to_owned(),
        Decorator::Tags => tags.join(","),
    }
}

#[cfg(test)]
mod tests {
    use super::super::{GC_HEAP, LogConfig};
    use super::*;

    #[test]
    fn a_full_file_becomes_the_next_archive_and_the_oldest_is_overwritten() {
        let folder = std::env::temp_dir().join(format!("merapi-log-{}", std::process::id()));
        fs::create_dir_all(&folder).unwrap();
        let mut config = LogConfig::default();
        config.apply(&format!("gc:file={}/gc.log::filecount=2,filesize=40", folder.display())).unwrap();
        let mut output = Output::open(config.outputs().next().unwrap()).unwrap();
        for number in 0..7 {
            output.write(Level::Info, GC, Duration::from_millis(1500), format_args!("{number}"));
            output.write(Level::Info, GC_HEAP, Duration::ZERO, format_args!("not selected"));
        }
        let files = ["gc.log.1", "gc.log.0", "gc.log"].map(|name| fs::read_to_string(folder.join(name)).unwrap());
        fs::remove_dir_all(&folder).unwrap();
        assert_eq!(files.concat(), (2..7).map(|number| format!("[1.500s][info][gc] {number}\n")).collect::<String>());
    }
}
