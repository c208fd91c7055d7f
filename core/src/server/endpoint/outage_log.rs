//! One warning for an outage of the store or the issuer, however many requests meet it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use crate::base::sync::lock;

/// Like failures that are closer together than this are one outage.
const GAP: Duration = Duration::from_secs(60);
/// An authenticator may word each failure differently.
const MAX_OUTAGES: usize = 16;

/// When each warning was last called for.
#[derive(Default)]
pub(super) struct OutageLog(Mutex<HashMap<String, Duration>>);

impl OutageLog {
    /// Gives whether `warning` was news, and so was logged.
    pub(super) fn record(&self, warning: String, now: Duration) -> bool {
        let mut outages = lock(&self.0);
        outages.retain(|_, last| now.saturating_sub(*last) < GAP);
        if let Some(last) = outages.get_mut(&warning) {
            *last = now;
            return false;
        }
        if outages.len() == MAX_OUTAGES {
            return false;
        }
        tracing::warn!("{warning}");
        outages.insert(warning, now);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_outage_does_not_hide_another() {
        let log = OutageLog::default();
        let logged = [("issuer", 0), ("store", 1), ("issuer", 50), ("issuer", 100), ("store", 100)]
            .map(|(cause, second)| log.record(cause.to_owned(), Duration::from_secs(second)));
        assert_eq!(logged, [true, true, false, false, true]);
    }
}
