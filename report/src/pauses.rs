//! The distribution of pause times.

use std::time::Duration;

use hdrhistogram::Histogram;

/// Any number of pauses, in little memory. A percentile is within 1% of the true one; the rest is exact.
#[derive(Clone)]
pub struct Pauses {
    micros: Histogram<u64>,
    total: Duration,
    longest: Duration,
}

impl Default for Pauses {
    fn default() -> Self {
        let micros = Histogram::new(2).expect("a histogram can keep two digits");
        Self { micros, total: Duration::ZERO, longest: Duration::ZERO }
    }
}

impl Pauses {
    /// The names of [`Self::cells`].
    pub(crate) const HEADINGS: [&str; 6] = ["Pauses", "Total ms", "p50 ms", "p90 ms", "p99 ms", "Max ms"];

    /// Adds a pause.
    pub fn record(&mut self, pause: Duration) {
        self.micros += pause.as_micros() as u64;
        (self.total, self.longest) = (self.total + pause, self.longest.max(pause));
    }

    pub(crate) fn count(&self) -> u64 {
        self.micros.len()
    }

    pub(crate) fn total(&self) -> Duration {
        self.total
    }

    pub(crate) fn percentile(&self, percent: f64) -> Duration {
        Duration::from_micros(self.micros.value_at_percentile(percent)).min(self.longest)
    }

    pub(crate) fn longest(&self) -> Duration {
        self.longest
    }

    /// The figures, for a row of a table.
    pub(crate) fn cells(&self) -> impl Iterator<Item = String> {
        let times = [self.total, self.percentile(50.0), self.percentile(90.0), self.percentile(99.0), self.longest];
        let show = |time| if self.count() == 0 { "-".to_owned() } else { format!("{:.2}", millis(time)) };
        [self.count().to_string()].into_iter().chain(times.map(show))
    }
}

pub(crate) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_one_percent() {
        let mut pauses = Pauses::default();
        (1..=1000).for_each(|length| pauses.record(Duration::from_millis(length)));
        for percent in [50.0, 90.0, 99.0, 100.0] {
            assert!((millis(pauses.percentile(percent)) / (percent * 10.0) - 1.0).abs() < 0.01, "{percent}");
        }
        assert_eq!((pauses.count(), pauses.total()), (1000, Duration::from_millis(500_500)));
    }
}
