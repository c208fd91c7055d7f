//! One server's sign-in, as a stored record that tasks and processes share.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::channel::oneshot;
use pegboard_core::OAuthSettings;
use pegboard_core::ports::{AuthError, RecordKey, RecordStore, Runtime, blocking};
use serde::{Deserialize, Serialize};

use crate::sign_in::Unfinished;
use crate::token::{Authority, Tokens};

const FORMAT: u32 = 1;
/// How long another process's login or logout may go unnoticed.
const TRUSTED_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Record {
    format: u32,
    pub(crate) authority: Authority,
    /// Changes with each sign-in, and not with a refresh.
    pub(crate) account: String,
    /// Without them the record still says which issuer the client belongs to.
    pub(crate) tokens: Option<Tokens>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) unfinished: Option<Unfinished>,
}

impl Record {
    pub(crate) fn new(authority: Authority, account: String, tokens: Option<Tokens>) -> Self {
        Self { format: FORMAT, authority, account, tokens, unfinished: None }
    }
}

pub(crate) type Saved = Option<Arc<Record>>;

pub(crate) struct Vault {
    store: Arc<dyn RecordStore>,
    runtime: Arc<dyn Runtime>,
    key: RecordKey,
    seen: Mutex<Option<(Duration, Saved)>>,
    settings: OAuthSettings,
    /// Held, in this process, by whoever is changing the record.
    pub(crate) turn: async_lock::Mutex<()>,
}

impl Vault {
    pub(crate) fn new(
        store: Arc<dyn RecordStore>,
        runtime: Arc<dyn Runtime>,
        key: RecordKey,
        settings: OAuthSettings,
    ) -> Self {
        Self {
            store,
            runtime,
            key,
            settings,
            seen: Mutex::default(),
            turn: async_lock::Mutex::new(()),
        }
    }

    /// The record as it was a moment ago. Every request asks, and few need the disk.
    pub(crate) async fn recent(&self) -> Result<Saved, AuthError> {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        match seen {
            Some((then, saved)) if self.runtime.now() < then + TRUSTED_FOR => Ok(saved),
            _ => self.read().await,
        }
    }

    /// A damaged record is as good as none: the next sign-in replaces it.
    pub(crate) async fn read(&self) -> Result<Saved, AuthError> {
        let (store, key, began) = (Arc::clone(&self.store), self.key.clone(), self.runtime.now());
        let bytes = blocking(&*self.runtime, move || store.get(&key)).await.map_err(unusable)?;
        let record = bytes.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        let without_outdated_tokens = |record: Record| Record {
            tokens: record.tokens.filter(|_| record.authority.suits(&self.settings)),
            ..record
        };
        Ok(self.remember(
            began,
            record.filter(|record| record.format == FORMAT).map(without_outdated_tokens),
        ))
    }

    /// Hold the [`lock`](Self::lock), and read after taking it.
    pub(crate) async fn write(&self, record: Option<Record>) -> Result<Saved, AuthError> {
        let (store, key, copy) = (Arc::clone(&self.store), self.key.clone(), record.clone());
        let save = move || match copy {
            Some(record) => store.put(&key, &serde_json::to_vec(&record)?),
            None => store.take(&key).map(drop),
        };
        blocking(&*self.runtime, save).await.map_err(unusable)?;
        Ok(self.remember(self.runtime.now(), record))
    }

    pub(crate) async fn lock(&self) -> Result<impl Send + '_, AuthError> {
        let turn = self.turn.lock().await;
        let (store, key, (locked, lock)) =
            (Arc::clone(&self.store), self.key.clone(), oneshot::channel());
        // Waiters in the runtime's blocking pool could leave none of it for the holder's write.
        std::thread::Builder::new()
            .spawn(move || drop(locked.send(store.lock(&key))))
            .map_err(unusable)?;
        Ok((lock.await.map_err(io::Error::other).flatten().map_err(unusable)?, turn))
    }

    /// A slow read must not replace what was written meanwhile.
    fn remember(&self, as_of: Duration, record: Option<Record>) -> Saved {
        let (saved, mut seen) =
            (record.map(Arc::new), self.seen.lock().unwrap_or_else(PoisonError::into_inner));
        if seen.as_ref().is_none_or(|(then, _)| *then <= as_of) {
            *seen = Some((as_of, saved.clone()));
        }
        saved
    }
}

fn unusable(error: io::Error) -> AuthError {
    AuthError::new(format!("can't use the store that keeps its tokens: {error}"))
}
