//! Percentiles to within two percent, in a few bytes for each distinct size of duration.

use std::collections::BTreeMap;

use serde::Serialize;

const STEP: f64 = 1.04;

#[derive(Clone, Default)]
pub(crate) struct Histogram {
    /// By the power of `STEP` that is nearest to the microseconds.
    counts: BTreeMap<u16, u64>,
    pub(crate) count: u64,
    pub(crate) sum_ms: f64,
    max_ms: f64,
}

/// In milliseconds.
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub(crate) struct Timings {
    /// How many were timed.
    count: u64,
    pub(crate) p50: f64,
    pub(crate) p95: f64,
    pub(crate) p99: f64,
    max: f64,
}

impl Histogram {
    pub(crate) fn add(&mut self, millis: f64) {
        if (0.0..1e12).contains(&millis) {
            *self.counts.entry((millis * 1e3).log(STEP).round() as u16).or_default() += 1;
            (self.count, self.sum_ms, self.max_ms) =
                (self.count + 1, self.sum_ms + millis, self.max_ms.max(millis));
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other
            .counts
            .iter()
            .for_each(|(step, count)| *self.counts.entry(*step).or_default() += count);
        (self.count, self.sum_ms, self.max_ms) =
            (self.count + other.count, self.sum_ms + other.sum_ms, self.max_ms.max(other.max_ms));
    }

    pub(crate) fn timings(&self) -> Option<Timings> {
        let rounded = |millis: f64| (millis * 1e3).round() / 1e3;
        let percentile = |percent: u64| {
            let mut seen = 0;
            let (step, _) = self.counts.iter().find(|(_, count)| {
                seen += *count;
                seen * 100 >= self.count * percent
            })?;
            Some(rounded(if *step == 0 {
                0.0
            } else {
                (STEP.powi((*step).into()) / 1e3).min(self.max_ms)
            }))
        };
        Some(Timings {
            count: self.count,
            p50: percentile(50)?,
            p95: percentile(95)?,
            p99: percentile(99)?,
            max: rounded(self.max_ms),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_two_percent_and_none_without_samples() {
        let mut histogram = Histogram::default();
        assert!(histogram.timings().is_none());
        (1..=1000).map(f64::from).chain([f64::NAN, -1.0]).for_each(|millis| histogram.add(millis));
        let timings = histogram.timings().unwrap();
        for (found, exact) in [
            (timings.p50, 500.0),
            (timings.p95, 950.0),
            (timings.p99, 990.0),
            (timings.max, 1000.0),
        ] {
            assert!((found / exact - 1.0_f64).abs() <= 0.02, "{timings:?}");
        }
    }
}
