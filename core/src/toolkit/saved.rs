//! A server's catalogue as a stored record.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::client::{Client, Era};
use crate::ports::{RecordKey, RecordStore};
use crate::task::blocking;
use crate::wire::json;

const FORMAT: u32 = 1;

/// Times are milliseconds since the Unix epoch.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Record {
    pub(super) era: Option<Era>,
    pub(super) timed_out_at: Option<u64>,
    pub(super) list: Option<SavedList>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SavedList {
    pub(super) listed_at: u64,
    pub(super) ttl_ms: Option<u64>,
    pub(super) warnings: Vec<String>,
    pub(super) tools: Vec<Box<RawValue>>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format: u32,
    catalogue: T,
}

/// Where one server entry's record lives. The record is only a cache, so trouble with it is logged
/// and otherwise costs just a fresh listing.
pub(super) struct Shelf {
    pub(super) store: Arc<dyn RecordStore>,
    /// The server's entry, secrets and all. Only its hash is stored.
    pub(super) entry: Vec<u8>,
}

impl Shelf {
    pub(super) async fn load(&self, client: &Client, account: &[u8]) -> Option<Record> {
        let (store, key, context) = (Arc::clone(&self.store), self.key(account), &client.context);
        let bytes = blocking(context.runtime(), move || store.get(&key)).await;
        let bytes = bytes.inspect_err(|error| {
            tracing::warn!("{}: can't read the saved catalogue: {error}", context.label)
        });
        let text = context.secrets.restore(String::from_utf8(bytes.ok()??).ok()?);
        let Versioned::<Record> { format, catalogue } = serde_json::from_str(&text).ok()?;
        let mut tools = catalogue.list.iter().flat_map(|list| &list.tools);
        (format == FORMAT && !tools.any(|tool| json::is_too_deep(tool))).then_some(catalogue)
    }

    pub(super) async fn save(&self, client: &Client, account: &[u8], record: &Record) {
        let (store, key, context) = (Arc::clone(&self.store), self.key(account), &client.context);
        let text = Box::<str>::from(json::to_raw(&Versioned { format: FORMAT, catalogue: record }));
        let text = context.secrets.withhold(text.into());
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
