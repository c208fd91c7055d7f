//! The arithmetic of [`RecordStore::increment`](super::RecordStore::increment), for our own stores.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{Count, RecordKey};
use crate::base::json::to_raw;
use crate::base::text::{millis, unix_millis};

const FORMAT: u32 = 1;

/// The record of a count. The default is one whose window has ended.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Counter {
    format: u32,
    count: u64,
    /// Milliseconds since the Unix epoch.
    ends_at: u64,
}

impl Counter {
    /// The length of every record, so that one can be written over another.
    pub const BYTES: usize = 80;

    /// A record that is damaged starts again.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        serde_json::from_slice(bytes).unwrap_or_default()
    }

    /// JSON, and spaces after it.
    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{:1$}", to_raw(self).get(), Self::BYTES).into_bytes()
    }

    /// Whether its window is over.
    pub fn has_ended(&self, now: SystemTime) -> bool {
        self.ends_at <= unix_millis(now)
    }

    /// Adds one, in a new window if the last is over.
    pub fn add(&mut self, window: Duration, now: SystemTime) -> Count {
        let now = unix_millis(now);
        let length = millis(window);
        // A clock that was set back would otherwise keep the window open until it caught up.
        if self.ends_at <= now || self.ends_at - now > length.saturating_mul(2) {
            *self = Self { format: FORMAT, count: 0, ends_at: now.saturating_add(length) };
        }
        self.count = self.count.saturating_add(1);
        Count::new(self.count, window.min(Duration::from_millis(self.ends_at - now)))
    }
}

/// Counts in memory.
#[derive(Debug, Default)]
pub struct Counters {
    by_key: HashMap<RecordKey, Counter>,
    /// Those that have ended are removed once there are this many.
    prune_at: usize,
}

impl Counters {
    /// Adds one to the count at `key`.
    pub fn increment(&mut self, key: &RecordKey, window: Duration, now: SystemTime) -> Count {
        if self.by_key.len() > self.prune_at {
            self.by_key.retain(|_, counter| !counter.has_ended(now));
            self.prune_at = self.by_key.len() * 2;
        }
        self.by_key.entry(key.clone()).or_default().add(window, now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    fn at(seconds: u64) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn a_clock_that_is_set_back_starts_a_new_window_and_one_that_lags_does_not() {
        let mut counter = Counter::default();
        counter.add(MINUTE, at(5000));
        assert_eq!(counter.add(MINUTE, at(4990)), Count::new(2, MINUTE));
        assert_eq!(counter.add(MINUTE, at(1400)), Count::new(1, MINUTE));
    }

    #[test]
    fn counts_that_have_ended_do_not_pile_up() {
        let mut counters = Counters::default();
        for second in 0..10_000_u64 {
            counters.increment(&RecordKey::new("count", [second.to_string()]), MINUTE, at(second));
        }
        assert!((60..=121).contains(&counters.by_key.len()), "{}", counters.by_key.len());
    }
}
