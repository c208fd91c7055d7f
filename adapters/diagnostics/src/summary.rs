//! `access_summary`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use pegboard_core::server::ToolError;
use pegboard_core::text::one_line;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Inner;
use crate::formats::{Entry, Level};
use crate::histogram::{Histogram, Timings};
use crate::search::{Reading, an_hour};
use crate::time::{self, MINUTE};

pub(crate) const DESCRIPTION: &str = "Summarise an access log: requests by status and by minute, the top paths or tools and their failures, timings, and bursts from one peer.";
const TOP: usize = 10;
/// A log may have as many paths and peers as lines.
const MOST_KEYS: usize = 20_000;
const MOST_STATUSES: usize = 100;
const KEY_BYTES: usize = 300;
/// This many requests from one peer in one minute are a burst.
const BURST: u64 = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Input {
    /// `access` for tool calls, or an access log that server_describe names.
    source: String,
    /// How far back to look.
    #[serde(default = "an_hour")]
    #[schemars(range(min = 1, max = 1440))]
    last_minutes: u16,
    /// Show addresses instead of stand-ins. It needs the permission diagnostics.logs.peers.read.
    #[serde(default)]
    include_peer_addresses: bool,
}

/// All is null where the source is not available.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Output {
    requests: Option<u64>,
    /// From HTTP status, or a call's outcome, to count.
    statuses: Option<BTreeMap<String, u64>>,
    /// The minutes that had requests.
    by_minute: Option<Vec<Minute>>,
    /// The paths or tools with the most requests.
    top: Option<Vec<Target>>,
    /// Those with the most failures.
    top_failing: Option<Vec<Target>>,
    /// Null where the log has none.
    timings_ms: Option<Timings>,
    /// The most requests from one peer or principal in one minute, where that is 20 or more.
    bursts: Option<Vec<Burst>>,
    /// False if there were too many paths or peers to count each. The newest are counted.
    tops_are_exact: Option<bool>,
    #[serde(flatten)]
    reading: Reading,
}

#[derive(Serialize, JsonSchema)]
struct Minute {
    minute: String,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Serialize, JsonSchema)]
struct Target {
    name: String,
    #[serde(flatten)]
    counts: Counts,
}

#[derive(Clone, Copy, Default, Serialize, JsonSchema)]
struct Counts {
    requests: u64,
    /// Statuses of 400 and up, or calls that failed.
    failures: u64,
}

#[derive(Serialize, JsonSchema)]
struct Burst {
    peer: String,
    minute: String,
    requests: u64,
}

#[derive(Default)]
struct Tally {
    statuses: HashMap<String, Counts>,
    minutes: BTreeMap<i64, Counts>,
    targets: HashMap<String, Counts>,
    /// The minutes that lines are still coming for.
    peers: BTreeMap<i64, HashMap<String, Counts>>,
    bursts: Vec<(u64, i64, String)>,
    by_principal: bool,
    timings: Histogram,
    has_overflowed: bool,
    has_lines: bool,
}

impl Counts {
    fn add(&mut self, is_failure: bool) {
        self.requests += 1;
        self.failures += u64::from(is_failure);
    }
}

/// False if there is no room for `key`.
fn count(counts: &mut HashMap<String, Counts>, most: usize, key: &str, is_failure: bool) -> bool {
    let key = &key[..key.floor_char_boundary(KEY_BYTES)];
    let has_room = counts.len() < most;
    match counts.get_mut(key) {
        Some(counts) => counts.add(is_failure),
        None if has_room => counts.entry(key.to_owned()).or_default().add(is_failure),
        None => return false,
    }
    true
}

impl Tally {
    fn add(&mut self, entry: &Entry<'_>, has_outcomes: bool) {
        self.has_lines = true;
        let Some(status) = &entry.status else { return };
        let minute = entry.time / MINUTE;
        let is_failure = match status.parse::<u16>() {
            Ok(code) => code >= 400,
            Err(_) if has_outcomes => crate::stats::is_failure(status),
            Err(_) => Level::named(status) == Some(Level::Error) || status.starts_with("fail"),
        };
        self.minutes.entry(minute).or_default().add(is_failure);
        if let Some(millis) = entry.duration_ms {
            self.timings.add(millis);
        }
        if !count(&mut self.statuses, MOST_STATUSES, status, is_failure) {
            count(&mut self.statuses, usize::MAX, "(other)", is_failure);
        }
        if let Some(target) = &entry.target {
            self.has_overflowed |= !count(&mut self.targets, MOST_KEYS, target, is_failure);
        }
        if let Some(who) = entry.peer.as_ref().or(entry.principal.as_ref()) {
            self.by_principal =
                entry.peer.is_none() && (self.by_principal || self.peers.is_empty());
            self.has_overflowed |=
                !count(self.peers.entry(minute).or_default(), MOST_KEYS, who, is_failure);
            self.close_minutes(4);
        }
    }

    /// Turns all but the oldest `open` minutes into bursts. A log is read backwards, so only the
    /// oldest can still get lines.
    fn close_minutes(&mut self, open: usize) {
        while self.peers.len() > open
            && let Some((minute, peers)) = self.peers.pop_last()
        {
            self.bursts.extend(
                peers
                    .into_iter()
                    .filter(|(_, counts)| counts.requests >= BURST)
                    .map(|(peer, counts)| (counts.requests, minute, peer)),
            );
            self.bursts.sort_unstable_by(|left, right| right.cmp(left));
            self.bursts.truncate(TOP);
        }
    }
}

impl Inner {
    pub(crate) fn summarise(
        &self,
        input: &Input,
        may_see_peers: bool,
    ) -> Result<Output, ToolError> {
        let mut tally = Tally::default();
        let shows_peers = may_see_peers && input.include_peer_addresses;
        let mut reading =
            self.read(&input.source, input.last_minutes, shows_peers, &mut |entry, _| {
                tally.add(entry, input.source == crate::source::ACCESS);
                None
            })?;
        tally.close_minutes(0);
        if tally.has_lines && tally.minutes.is_empty() {
            reading.reason =
                Some("no line in the window has a status, so this is no access log".to_owned());
        }
        let known = reading.reason.is_none();
        let clean = |text: &str| one_line(&self.redactor.clean(text, shows_peers), KEY_BYTES);
        let top = |by: fn(&Counts) -> u64| {
            let mut targets: Vec<_> =
                tally.targets.iter().filter(|(_, counts)| by(counts) > 0).collect();
            targets.sort_unstable_by_key(|(name, counts)| (Reverse(by(counts)), *name));
            known.then(|| {
                targets
                    .into_iter()
                    .take(TOP)
                    .map(|(name, counts)| Target { name: clean(name), counts: *counts })
                    .collect()
            })
        };
        let burst = |(requests, minute, who): &(u64, i64, String)| Burst {
            peer: self.redactor.peer(who, shows_peers || tally.by_principal),
            minute: time::show(minute * MINUTE),
            requests: *requests,
        };
        Ok(Output {
            requests: known.then(|| tally.minutes.values().map(|counts| counts.requests).sum()),
            statuses: known.then(|| {
                tally
                    .statuses
                    .iter()
                    .map(|(status, counts)| (clean(status), counts.requests))
                    .collect()
            }),
            by_minute: known.then(|| {
                tally
                    .minutes
                    .iter()
                    .map(|(minute, counts)| Minute {
                        minute: time::show(minute * MINUTE),
                        counts: *counts,
                    })
                    .collect()
            }),
            top: top(|counts| counts.requests),
            top_failing: top(|counts| counts.failures),
            timings_ms: tally.timings.timings(),
            bursts: known.then(|| tally.bursts.iter().map(burst).collect()),
            tops_are_exact: known.then_some(!tally.has_overflowed),
            reading,
        })
    }
}
