//! What is known of a server, as a stored record.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Snapshot;
use super::cache_store::CacheStore;
use super::recent_failure::{Cause, RecentFailure};
use super::snapshot::PinCheck;
use crate::base::json;
use crate::base::text::{from_unix_millis, millis, unix_millis};
use crate::client::{Context, Era, List};
use crate::model::{FailureKind, Listed, Origin};
use crate::ports::RecordKey;

const FORMAT: u32 = 1;

/// What one process tells the next about one list of a server.
pub(super) struct Saved<T> {
    pub(super) era: Option<Era>,
    pub(super) recent_failure: Option<RecentFailure>,
    pub(super) snapshot: Option<Snapshot<T>>,
}

impl<T> Default for Saved<T> {
    fn default() -> Self {
        Self { era: None, recent_failure: None, snapshot: None }
    }
}

/// Times are milliseconds since the Unix epoch.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    format: u32,
    era: Option<Era>,
    timed_out_at: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failed_start: Option<FailedStart>,
    listed_at: Option<u64>,
    ttl_ms: Option<u64>,
    warnings: Vec<String>,
    declared: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    instructions: Option<String>,
    /// None of its tools needed a review, so a search need not read the pin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_as_pinned: bool,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

#[derive(Serialize, Deserialize)]
struct FailedStart {
    at: u64,
    kind: String,
    message: String,
}

/// Where one entry's lists are saved. Trouble with a record is logged, and costs only a new listing.
#[derive(Clone)]
pub(super) struct CatalogueCache {
    pub(super) store: CacheStore,
    /// The server's entry, secrets and all. Only its hash is stored.
    pub(super) entry: Arc<[u8]>,
}

impl CatalogueCache {
    pub(super) async fn load<T: Listed>(
        &self,
        list: List,
        context: &Arc<Context>,
        account: &[u8],
    ) -> Option<Saved<T>> {
        let shared_context = Arc::clone(context);
        let read = move |bytes| {
            let context = shared_context;
            let text = String::from_utf8(bytes).ok()?;
            decode(context.secrets.restore(text), &context.origin)
        };
        self.store.get_decoded(self.key(list, account), read).await.unwrap_or_else(|error| {
            tracing::warn!("{}: can't read the saved catalogue: {error}", context.label);
            None
        })
    }

    pub(super) async fn save<T: Listed>(
        &self,
        list: List,
        context: &Context,
        account: &[u8],
        saved: &Saved<T>,
    ) {
        if let Err(error) = self.try_save(list, context, account, saved).await {
            tracing::warn!("{}: can't save the catalogue: {error}", context.label);
        }
    }

    pub(super) async fn try_save<T: Listed>(
        &self,
        list: List,
        context: &Context,
        account: &[u8],
        saved: &Saved<T>,
    ) -> io::Result<()> {
        let text = context.secrets.withhold(encode(saved));
        self.store.put(self.key(list, account), text.into_bytes()).await
    }

    fn key(&self, list: List, account: &[u8]) -> RecordKey {
        RecordKey::new("catalogue", [&*self.entry, account, list.method.as_bytes()])
    }
}

fn encode<T: Listed>(saved: &Saved<T>) -> String {
    let mut record = Record { format: FORMAT, era: saved.era, ..Record::default() };
    if let Some(recent_failure) = &saved.recent_failure {
        let at = unix_millis(recent_failure.at);
        match &recent_failure.cause {
            Cause::TimedOut => record.timed_out_at = Some(at),
            Cause::CouldNotStart { kind, message } => {
                let kind = kind.as_str().to_owned();
                record.failed_start = Some(FailedStart { at, kind, message: message.clone() });
            }
        }
    }
    if let Some(snapshot) = &saved.snapshot {
        record.listed_at = Some(unix_millis(snapshot.listed_at));
        record.ttl_ms = snapshot.ttl.map(millis);
        record.warnings = snapshot.warnings.to_vec();
        record.declared = snapshot.declared.to_vec();
        record.instructions = snapshot.instructions.as_deref().map(str::to_owned);
        record.is_as_pinned = snapshot.pin_check == PinCheck::Passed;
        record.items = snapshot.items.iter().map(T::as_sent).collect();
    }
    Box::<str>::from(json::to_raw(&record)).into()
}

/// `None` if the record is damaged, or from a later version.
fn decode<T: Listed>(text: String, origin: &Arc<Origin>) -> Option<Saved<T>> {
    // The items are nearly all of it, so they are read where they are, and the rest without them.
    let text = Arc::new(text);
    let start = start_of_items(&text)?;
    let (items, end) = read_items(&text, start, origin)?;
    let rest = [&text[..start], &text[end..]].concat();
    let record: Record<'_> = serde_json::from_str(&rest).ok()?;
    if record.format != FORMAT {
        return None;
    }
    let mut saved = Saved { era: record.era, ..Saved::default() };
    if let Some(at) = record.timed_out_at {
        saved.recent_failure =
            Some(RecentFailure { at: from_unix_millis(at)?, cause: Cause::TimedOut });
    }
    if let Some(FailedStart { at, kind, message }) = record.failed_start {
        let cause = Cause::CouldNotStart { kind: FailureKind::named(&kind), message };
        saved.recent_failure = Some(RecentFailure { at: from_unix_millis(at)?, cause });
    }
    if let Some(listed_at) = record.listed_at {
        saved.snapshot = Some(Snapshot {
            items: items.into(),
            declared: record.declared.into(),
            instructions: record.instructions.map(Arc::from),
            warnings: record.warnings.into(),
            listed_at: from_unix_millis(listed_at)?,
            ttl: record.ttl_ms.map(Duration::from_millis),
            epoch: None,
            pin_check: if record.is_as_pinned { PinCheck::Passed } else { PinCheck::NotMade },
        });
    }
    Some(saved)
}

/// Just past the `[` of `items`. No string can pass for that name, since its quotes are escaped.
fn start_of_items(text: &str) -> Option<usize> {
    text.match_indices(r#""items""#).find_map(|(at, name)| {
        let value = text[at + name.len()..].trim_ascii_start().strip_prefix(':')?;
        let items = value.trim_ascii_start().strip_prefix('[')?;
        Some(text.len() - items.len())
    })
}

/// The items from `start` on, and where the `]` after them is.
fn read_items<T: Listed>(
    text: &Arc<String>,
    start: usize,
    origin: &Arc<Origin>,
) -> Option<(Vec<T>, usize)> {
    let mut items = Vec::new();
    let mut rest = text[start..].trim_ascii_start();
    while !rest.starts_with(']') {
        if !items.is_empty() {
            rest = rest.strip_prefix(',')?.trim_ascii_start();
        }
        let (item, length) = T::read_saved(origin, text, text.len() - rest.len())?;
        let (json, after) = rest.split_at_checked(length)?;
        if json::is_text_too_deep(json) {
            return None;
        }
        items.push(item);
        rest = after.trim_ascii_start();
    }
    Some((items, text.len() - rest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ToolDefinition;

    fn tools_in(items: &str) -> Option<Vec<String>> {
        let origin = Arc::new(Origin { label: "s".into(), description: String::new() });
        let text = format!(
            r#"{{"format":1,"warnings":["\"items\":[","items"],"items" : [{items}],"declared":[],"listedAt":1}}"#
        );
        let snapshot = decode::<ToolDefinition>(text, &origin)?.snapshot?;
        Some(snapshot.items.iter().map(|tool| tool.raw().get().to_owned()).collect())
    }

    #[test]
    fn each_saved_tool_is_as_it_was_sent() {
        let sent = [r#"{ "name":"a", "items":[1.10] }"#, r#"{"name":"é","\n":"]"}"#];
        assert_eq!(tools_in(&sent.join(" ,\n")).unwrap(), sent);
        assert!(tools_in(" ").unwrap().is_empty());
    }

    #[test]
    fn a_record_with_a_damaged_item_is_not_used() {
        let deep = format!(r#"{{"name":"a","b":{}{}}}"#, "[".repeat(128), "]".repeat(128));
        for items in [
            r#"{"name":"a"},"#,
            r#"{"name":"a"}{"name":"b"}"#,
            r#"{"name":"a""#,
            "{\"name\":\"a\",\"\0\":1}",
            "{}",
            "1",
            &deep,
        ] {
            assert_eq!(tools_in(items), None, "{items}");
        }
    }
}
