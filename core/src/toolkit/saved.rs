//! What is known of a server, as a stored record.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::edition::Edition;
use crate::base::json;
use crate::base::text::unix_millis;
use crate::client::{Context, Era, List};
use crate::model::{Listed, Origin};
use crate::ports::{RecordKey, RecordStore, blocking};

const FORMAT: u32 = 1;

/// What one process tells the next about a server.
pub(super) struct Knowledge<T> {
    pub(super) era: Option<Era>,
    pub(super) timed_out_at: Option<SystemTime>,
    pub(super) list: Option<Edition<T>>,
}

impl<T> Default for Knowledge<T> {
    fn default() -> Self {
        Self { era: None, timed_out_at: None, list: None }
    }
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
    declared: Vec<String>,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// Where one server entry's record lives. The record is only a cache, so trouble with it is logged
/// and otherwise costs just a fresh listing.
#[derive(Clone)]
pub(crate) struct Shelf {
    pub(crate) store: Arc<dyn RecordStore>,
    /// The server's entry, secrets and all. Only its hash is stored.
    pub(super) entry: Arc<[u8]>,
}

impl Shelf {
    pub(super) async fn load<T: Listed>(
        &self,
        list: List,
        context: &Arc<Context>,
        account: &[u8],
    ) -> Option<Knowledge<T>> {
        let (store, key, shared) =
            (Arc::clone(&self.store), self.key(list, account), Arc::clone(context));
        let read = move || {
            let bytes = store.get(&key);
            let bytes = bytes.inspect_err(|error| {
                tracing::warn!("{}: can't read the saved catalogue: {error}", shared.label)
            });
            decode(&shared.secrets.restore(String::from_utf8(bytes.ok()??).ok()?), &shared.origin)
        };
        blocking(context.runtime(), read).await
    }

    pub(super) async fn save<T: Listed>(
        &self,
        list: List,
        context: &Context,
        account: &[u8],
        knowledge: &Knowledge<T>,
    ) {
        let (store, key) = (Arc::clone(&self.store), self.key(list, account));
        let text = context.secrets.withhold(encode(knowledge));
        if let Err(error) =
            blocking(context.runtime(), move || store.put(&key, text.as_bytes())).await
        {
            tracing::warn!("{}: can't save the catalogue: {error}", context.label);
        }
    }

    fn key(&self, list: List, account: &[u8]) -> RecordKey {
        RecordKey::new("catalogue", [&*self.entry, account, list.method.as_bytes()])
    }
}

fn encode<T: Listed>(Knowledge { era, timed_out_at, list }: &Knowledge<T>) -> String {
    let millis = |time: Duration| u64::try_from(time.as_millis()).unwrap_or(u64::MAX);

    let record = Record {
        format: FORMAT,
        era: *era,
        timed_out_at: timed_out_at.map(unix_millis),
        listed_at: list.as_ref().map(|list| unix_millis(list.listed_at)),
        ttl_ms: list.as_ref().and_then(|list| list.ttl).map(millis),
        warnings: list.iter().flat_map(|list| list.warnings.to_vec()).collect(),
        declared: list.iter().flat_map(|list| list.declared.to_vec()).collect(),
        items: list.iter().flat_map(|list| list.items.iter().map(T::as_sent)).collect(),
    };
    Box::<str>::from(json::to_raw(&record)).into()
}

fn decode<T: Listed>(text: &str, origin: &Arc<Origin>) -> Option<Knowledge<T>> {
    let record =
        serde_json::from_str(text).ok().filter(|record: &Record<'_>| record.format == FORMAT)?;
    let time = |millis| SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis));
    let item = |raw| T::read(origin, raw).ok().filter(|_| !json::is_too_deep(raw));
    let items = record.items.into_iter().map(item).collect::<Option<_>>()?;
    let ttl = record.ttl_ms.map(Duration::from_millis);
    let list = |listed_at| Edition {
        items,
        declared: record.declared.into(),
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
