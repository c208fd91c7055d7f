//! The sizes and times past which Pegboard refuses to go on.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

/// Bounds on what a server or a caller can make Pegboard hold or wait for.
///
/// The field names are the keys of `[limits]` in `pegboard.toml`, where times are milliseconds.
///
/// ```
/// let mut limits = pegboard_core::Limits::default();
/// limits.timeout = std::time::Duration::from_secs(5);
/// assert_eq!(limits.starts, 8);
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// One message, in either direction.
    pub message_bytes: usize,
    /// The pages of one listing.
    pub list_pages: usize,
    /// The items of one listing.
    pub list_items: usize,
    /// All pages of one listing together.
    pub list_bytes: usize,
    /// The age at which a saved list is renewed before it is used. A server's longer `ttlMs` holds
    /// too, unless this is under a day.
    #[serde(
        serialize_with = "millis::serialize",
        deserialize_with = "millis::deserialize_or_zero"
    )]
    pub list_age: Duration,
    /// The processes that listing starts at one time.
    pub starts: usize,
    /// A server's start. It is long because a first `npx` downloads the server.
    #[serde(with = "millis")]
    pub start_timeout: Duration,
    /// How long a request may go without progress, and a caller without reading its reply.
    #[serde(with = "millis")]
    pub timeout: Duration,
    /// How long a tool call may go without progress. With `None`, `timeout` applies. A server's own
    /// [`timeout`](crate::ServerSpec::timeout) comes before both.
    #[serde(with = "optional_millis", skip_serializing_if = "Option::is_none")]
    pub call_timeout: Option<Duration>,
    /// How long a request may take in all, not counting the time a person takes to answer.
    #[serde(with = "millis")]
    pub total_timeout: Duration,
    /// How often one request may stop to ask for input.
    pub input_rounds: usize,
    /// The requests that may wait for a person at one time.
    pub pending: usize,
    /// How long a request waits for a person.
    #[serde(with = "millis")]
    pub pending_timeout: Duration,
    /// The tasks and background calls that are kept, running or ended.
    pub tasks: usize,
    /// The results that are kept of those, all together.
    pub task_bytes: usize,
    /// How long each is kept after it was last heard of. One that is kept for a caller is stopped and
    /// forgotten this long after its start.
    #[serde(with = "millis")]
    pub task_timeout: Duration,
    /// The requests that a server or gateway has in flight. It keeps as many subscriptions open besides.
    pub requests: usize,
    /// The tool calls that each HTTP caller may make in a minute, at all endpoints on one
    /// [store](crate::server::EndpointBuilder::store) together.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "optional_above_zero")]
    pub calls_per_minute: Option<NonZeroU64>,
    /// The replies that its callers have yet to read, all together. Past this, a large result waits,
    /// and a caller who isn't reading is dropped.
    pub reply_bytes: usize,
    /// The legacy sessions that it keeps.
    pub sessions: usize,
    /// How long a gateway keeps a server running that no one uses. Zero is for ever.
    #[serde(
        serialize_with = "millis::serialize",
        deserialize_with = "millis::deserialize_or_zero"
    )]
    pub idle_timeout: Duration,
    /// The files of one skill.
    pub skill_files: usize,
    /// All files of one skill together.
    pub skill_bytes: usize,
    /// The characters of one search query.
    pub query_chars: usize,
    /// The hits of one search.
    pub hits: usize,
    /// The long results that a gateway keeps for `read_result`, all together.
    pub result_bytes: usize,
    /// How long it keeps each.
    #[serde(with = "millis")]
    pub result_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            message_bytes: 64 << 20,
            list_pages: 10_000,
            list_items: 200_000,
            list_bytes: 256 << 20,
            list_age: Duration::from_secs(24 * 3600),
            starts: 8,
            start_timeout: Duration::from_secs(120),
            timeout: Duration::from_secs(30),
            call_timeout: None,
            total_timeout: Duration::from_secs(3600),
            input_rounds: 8,
            pending: 1000,
            pending_timeout: Duration::from_secs(3600),
            tasks: 1000,
            task_bytes: 256 << 20,
            task_timeout: Duration::from_secs(24 * 3600),
            requests: 1024,
            calls_per_minute: None,
            reply_bytes: 64 << 20,
            sessions: 1000,
            idle_timeout: Duration::from_secs(600),
            skill_files: 512,
            skill_bytes: 16 << 20,
            query_chars: 4096,
            hits: 100,
            result_bytes: 64 << 20,
            result_timeout: Duration::from_secs(3600),
        }
    }
}

fn above_zero<E: serde::de::Error>(number: u64) -> Result<NonZeroU64, E> {
    NonZeroU64::new(number)
        .ok_or_else(|| E::custom("it must be 1 or more. Leave it out for the default"))
}

fn optional_above_zero<'de, D: Deserializer<'de>>(from: D) -> Result<Option<NonZeroU64>, D::Error> {
    Option::<u64>::deserialize(from)?.map(above_zero).transpose()
}

mod millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub(super) fn serialize<S: Serializer>(time: &Duration, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_u64(crate::base::text::millis(*time))
    }

    pub(super) fn deserialize_or_zero<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Duration, D::Error> {
        u64::deserialize(from).map(Duration::from_millis)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
        Ok(Duration::from_millis(super::above_zero(u64::deserialize(from)?)?.get()))
    }
}

mod optional_millis {
    use std::time::Duration;

    use serde::{Deserializer, Serialize, Serializer};

    pub(super) fn serialize<S: Serializer>(
        time: &Option<Duration>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        time.map(crate::base::text::millis).serialize(to)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        from: D,
    ) -> Result<Option<Duration>, D::Error> {
        super::millis::deserialize(from).map(Some)
    }
}
