//! What is known of a server, as a stored record.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::tool_list::ToolList;
use crate::client::{Context, Era};
use crate::model::{Listed, Origin, ToolDefinition};
use crate::ports::{RecordKey, RecordStore};
use crate::task::blocking;
use crate::text::unix_millis;
use crate::wire::json;

const FORMAT: u32 = 1;

/// What one process tells the next about a server.
#[derive(Default)]
pub(super) struct Knowledge {
    pub(super) era: Option<Era>,
    pub(super) timed_out_at: Option<SystemTime>,
    pub(super) list: Option<ToolList>,
}

/// Times are milliseconds since the Unix epoch.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    format: u32,
    era: Option<Era>,
    timed_out_at: Option<u64>,
    listed_at: Option<u64>,
    ttl_ms: Option<u64>,
    warnings: Vec<String>,
    #[serde(borrow)]
    tools: Vec<&'a RawValue>,
}

/// Where one server entry's record lives. The record is only a cache, so trouble with it is logged
/// and otherwise costs just a fresh listing.
pub(super) struct Shelf {
    pub(super) store: Arc<dyn RecordStore>,
    /// The server's entry, secrets and all. Only its hash is stored.
    pub(super) entry: Vec<u8>,
}

impl Shelf {
    pub(super) async fn load(&self, context: &Arc<Context>, account: &[u8]) -> Option<Knowledge> {
        let (store, key, shared) =
            (Arc::clone(&self.store), self.key(account), Arc::clone(context));
        let read = move || {
            let bytes = store.get(&key);
            let bytes = bytes.inspect_err(|error| {
                tracing::warn!("{}: can't read the saved catalogue: {error}", shared.label)
            });
            decode(&shared.secrets.restore(String::from_utf8(bytes.ok()??).ok()?), &shared.origin)
        };
        blocking(context.runtime(), read).await
    }

    pub(super) async fn save(&self, context: &Context, account: &[u8], knowledge: &Knowledge) {
        let (store, key) = (Arc::clone(&self.store), self.key(account));
        let text = context.secrets.withhold(encode(knowledge));
        if let Err(error) =
            blocking(context.runtime(), move || store.put(&key, text.as_bytes())).await
        {
            tracing::warn!("{}: can't save the catalogue: {error}", context.label);
        }
    }

    fn key(&self, account: &[u8]) -> RecordKey {
        RecordKey::new("catalogue", [&self.entry, account])
    }
}

fn encode(Knowledge { era, timed_out_at, list }: &Knowledge) -> String {
    let millis = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);

    let record = Record {
        format: FORMAT,
        era: *era,
        timed_out_at: timed_out_at.map(unix_millis),
        listed_at: list.as_ref().map(|list| unix_millis(list.listed_at)),
        ttl_ms: list.as_ref().and_then(|list| list.ttl).map(millis),
        warnings: list.iter().flat_map(|list| list.warnings.to_vec()).collect(),
        tools: list.iter().flat_map(|list| list.tools.iter().map(ToolDefinition::raw)).collect(),
    };
    Box::<str>::from(json::to_raw(&record)).into()
}

fn decode(text: &str, origin: &Arc<Origin>) -> Option<Knowledge> {
    let record =
        serde_json::from_str(text).ok().filter(|record: &Record<'_>| record.format == FORMAT)?;
    let time = |millis| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis));
    let tool = |raw| ToolDefinition::read(origin, raw).ok().filter(|_| !json::is_too_deep(raw));
    let tools = record.tools.into_iter().map(tool).collect::<Option<_>>()?;
    let ttl = record.ttl_ms.map(Duration::from_millis);
    let list = |listed_at| ToolList {
        tools,
        warnings: record.warnings.into(),
        listed_at,
        ttl,
        epoch: None,
    };
    Some(Knowledge {
        era: record.era,
        timed_out_at: record.timed_out_at.and_then(time),
        list: record.listed_at.and_then(time).map(list),
    })
}
