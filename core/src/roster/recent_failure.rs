//! Leaving a server alone for a while after it has failed, so that it holds up only one search.

use std::time::{Duration, SystemTime};

use super::freshness::is_younger;
use crate::client::Client;
use crate::model::{Failure, FailureKind, Phase};

const PAUSE: Duration = Duration::from_secs(5 * 60);

/// A failure that would probably take as long if it were tried again.
#[derive(Clone)]
pub(super) struct RecentFailure {
    pub(super) at: SystemTime,
    pub(super) cause: Cause,
}

#[derive(Clone)]
pub(super) enum Cause {
    TimedOut,
    CouldNotStart { kind: FailureKind, message: String },
}

impl RecentFailure {
    /// `None` for a failure that is quick to repeat, such as a remote server's refusal.
    pub(super) fn from_failure(failure: &Failure, client: &Client) -> Option<Self> {
        // Each gateway has to find out for itself that an entry is that gateway.
        let could_not_start = failure.phase() == Phase::Start
            && client.is_process()
            && !client.context.is_ourselves()
            && !client.context.is_retired();
        let cause = if failure.kind() == FailureKind::Timeout {
            Cause::TimedOut
        } else if could_not_start {
            Cause::CouldNotStart { kind: failure.kind(), message: failure.message().to_owned() }
        } else {
            return None;
        };
        Some(Self { at: client.context.runtime().wall_time(), cause })
    }

    pub(super) fn is_recent(&self, now: SystemTime) -> bool {
        is_younger(self.at, PAUSE, now)
    }

    /// The one-line note that stands for the failure meanwhile.
    pub(super) fn note(&self, client: &Client) -> Failure {
        const RETRY: &str = "in the last five minutes, so lists and searches leave it alone. Naming it tries it again";
        let (phase, failure) = match &self.cause {
            Cause::TimedOut => {
                (Phase::List, Failure::new(FailureKind::Timeout, format!("it timed out {RETRY}")))
            }
            Cause::CouldNotStart { kind, message } => {
                (Phase::Start, Failure::new(*kind, format!("it failed {RETRY} ({message})")))
            }
        };
        client.context.blame(phase, failure.explained())
    }
}
