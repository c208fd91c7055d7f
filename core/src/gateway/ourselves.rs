//! Remembering that an entry is this very gateway. It never has a saved catalogue, so `auto` would
//! otherwise take its tools to be unknown at every start.

use std::sync::Arc;

use crate::ports::{RecordKey, RecordStore, blocking};
use crate::toolkit::Upstream;

pub(super) async fn remember(upstream: &Upstream) {
    with_record(upstream, |store, key| store.put(key, br#"{"format":1}"#).ok()).await;
}

pub(super) async fn is_remembered(upstream: &Upstream) -> bool {
    with_record(upstream, |store, key| store.get(key).ok()?.map(drop)).await.is_some()
}

/// Among other entries, the same one would be a server like any other.
async fn with_record(
    upstream: &Upstream,
    work: fn(&dyn RecordStore, &RecordKey) -> Option<()>,
) -> Option<()> {
    let context = &upstream.client().ok()?.context;
    let store = Arc::clone(&upstream.shelf.as_ref()?.store);
    let key = RecordKey::new("itself", [&*context.signature(), &upstream.fingerprint]);
    blocking(context.runtime(), move || work(&*store, &key)).await
}
