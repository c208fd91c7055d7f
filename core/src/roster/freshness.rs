//! How current a list must be, and how long a copy of it stays so.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use super::Snapshot;
use super::snapshot::PinCheck;
use crate::client::{Client, ListHints};
use crate::model::Topic;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub(super) const MINUTE: Duration = Duration::from_secs(60);

/// How current a list must be. The stricter compares greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// Whatever is in memory or in the store. The server is not contacted.
    Saved,
    /// A saved copy will do, unless the server is running or the copy is too old.
    Recent,
    /// From the running server, since a call is about to go to it.
    Running,
    /// Listed just now.
    Renewed,
}

impl Need {
    /// What a listing or a search needs.
    pub(crate) fn for_listing(refresh: bool) -> Self {
        if refresh { Self::Renewed } else { Self::Recent }
    }
}

/// One request's need for lists.
#[derive(Clone, Copy)]
pub(crate) struct Demand {
    pub(crate) need: Need,
    /// The request names the server, rather than going to all. So the server is tried even if it
    /// failed lately, waits behind no other start, and has a day-old list renewed.
    pub(super) is_named: bool,
    /// A renewal that ended after this serves the request, whatever it needs.
    pub(super) since: Moment,
}

impl Demand {
    pub(crate) fn new(need: Need, is_named: bool) -> Self {
        Self { need, is_named, since: Moment::now() }
    }

    /// For a request that names its server.
    pub(crate) fn named(need: Need) -> Self {
        Self::new(need, true)
    }

    /// For a request that goes to all servers.
    pub(crate) fn of_all(need: Need) -> Self {
        Self::new(need, false)
    }

    pub(super) fn hints(self) -> ListHints {
        ListHints { is_named: self.is_named, is_renewal: self.need == Need::Renewed }
    }

    /// A later step of the same request.
    pub(crate) fn needing(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// A later step of the same request, which goes to all servers.
    pub(crate) fn widened(self, need: Need) -> Self {
        Self { need, is_named: false, ..self }
    }
}

/// A point in this process's order of events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(u64);

impl Moment {
    pub(super) fn now() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// Whether `then` is less than `limit` ago. A time in the future is not to be trusted.
pub(super) fn is_younger(then: SystemTime, limit: Duration, now: SystemTime) -> bool {
    limit == Duration::MAX || now.duration_since(then).is_ok_and(|age| age < limit)
}

/// For how long after it was listed `snapshot` meets `demand`.
pub(super) fn lifetime<T>(
    snapshot: &Snapshot<T>,
    topic: Topic,
    client: &Client,
    demand: Demand,
) -> Duration {
    let context = &client.context;
    let is_of_this_epoch = snapshot.epoch == Some(context.epoch(topic));
    let list_age = context.limits().list_age;
    let lifetime = match (demand.need, client.running()) {
        (Need::Saved, _) => return Duration::MAX,
        _ if snapshot.pin_check == PinCheck::Outdated => return Duration::ZERO,
        (Need::Recent | Need::Running, Some(connection)) if is_of_this_epoch => {
            let hears_of_changes = connection.announces(topic) && context.watch;
            let ttl = snapshot.ttl.unwrap_or(if hears_of_changes { DAY } else { MINUTE });
            if demand.need == Need::Running {
                // Listing before each call would double the cost of all of them.
                return ttl.max(MINUTE);
            }
            ttl
        }
        (Need::Recent, None) if is_of_this_epoch || snapshot.epoch.is_none() => {
            let max_age = if demand.is_named { DAY } else { list_age };
            max_age.max(snapshot.ttl.unwrap_or_default())
        }
        _ => return Duration::ZERO,
    };
    if list_age < DAY { lifetime.min(list_age) } else { lifetime }
}
