//! A decaying average, for policies that predict the next collection from the last few.

/// An average that favours recent samples, and its deviation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Average {
    mean: f64,
    deviation: f64,
    samples: u32,
}

impl Average {
    /// The weight of a new sample, once there are enough to give it no more.
    const WEIGHT: f64 = 0.3;

    /// Takes a sample.
    pub fn add(&mut self, sample: f64) {
        self.samples = self.samples.saturating_add(1);
        let weight = Self::WEIGHT.max(1.0 / f64::from(self.samples));
        self.mean += weight * (sample - self.mean);
        self.deviation += weight * ((sample - self.mean).abs() - self.deviation);
    }

    /// The average, or zero before the first sample.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// A cautious prediction: the average and as many deviations.
    pub fn padded(&self, deviations: f64) -> f64 {
        self.mean + deviations * self.deviation
    }

    /// Whether there has been no sample.
    pub fn is_empty(&self) -> bool {
        self.samples == 0
    }
}
