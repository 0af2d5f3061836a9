//! Runs of one program under several collectors, side by side.

use std::time::Duration;

use crate::html::Page;
use crate::pauses::millis;
use crate::{MIB, Pauses, chart};

/// One run.
pub struct Trial {
    /// The options that chose the collector.
    pub options: String,
    /// How the run ended, unless it succeeded.
    pub failure: Option<String>,
    /// From the process's start to its end.
    pub wall_time: Duration,
    /// The most memory that the process had resident.
    pub peak_bytes: usize,
    /// Its pauses.
    pub pauses: Pauses,
}

/// The runs of one program.
pub struct Comparison {
    /// The options and the program.
    pub command: String,
    /// The runs.
    pub trials: Vec<Trial>,
}

type Measure = fn(&Trial) -> f64;

const MEASURES: [(&str, Measure); 4] = [
    ("Wall time, s", |trial| trial.wall_time.as_secs_f64()),
    ("Peak memory, MiB", |trial| trial.peak_bytes as f64 / MIB),
    ("99th percentile pause, ms", |trial| millis(trial.pauses.percentile(99.0))),
    ("Longest pause, ms", |trial| millis(trial.pauses.longest())),
];

impl Comparison {
    /// The headings, and a row for each run. One that failed has no figures, since it did less work than the rest.
    fn rows(&self) -> Vec<Vec<String>> {
        let headings = [&["Collector", "Wall s"][..], &Pauses::HEADINGS, &["Peak MiB"]].concat();
        let row = |trial: &Trial| {
            let mut row = vec![trial.options.clone()];
            if trial.failure.is_some() {
                row.push("failed".to_owned());
                row.resize(headings.len(), "-".to_owned());
            } else {
                row.push(format!("{:.2}", trial.wall_time.as_secs_f64()));
                row.extend(trial.pauses.cells());
                row.push(format!("{:.0}", trial.peak_bytes as f64 / MIB));
            }
            row
        };
        let first = headings.iter().map(|heading| heading.to_string()).collect();
        [first].into_iter().chain(self.trials.iter().map(row)).collect()
    }

    /// The table, for a terminal.
    pub fn text(&self) -> String {
        let rows = self.rows();
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let cell = |(column, text): (usize, &String)| match column {
            0 => format!("{text:<0$}", width(column)),
            _ => format!("  {text:>0$}", width(column)),
        };
        rows.iter().map(|row| row.iter().enumerate().map(cell).collect::<String>() + "\n").collect()
    }

    /// The table and its charts, as HTML.
    pub fn page(&self) -> String {
        let mut page = Page::new("Collectors compared", &self.command);
        page.group("wide", |page| page.table(&self.rows()));
        for trial in &self.trials {
            if let Some(failure) = &trial.failure {
                page.group("finding", |page| page.element("p", &format!("{}: {failure}", trial.options)));
            }
        }
        let succeeded: Vec<&Trial> = self.trials.iter().filter(|trial| trial.failure.is_none()).collect();
        page.group("columns", |page| {
            for (caption, measure) in MEASURES.into_iter().filter(|_| !succeeded.is_empty()) {
                let values: Vec<_> = succeeded.iter().map(|trial| (&*trial.options, measure(trial))).collect();
                page.figure(caption, &[("least", chart::GREEN)], chart::bars(&values));
            }
        });
        page.element("small", "Each collector ran once, so a difference of a few percent may be chance.");
        page.finish()
    }
}
