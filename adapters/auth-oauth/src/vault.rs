//! One server's sign-in, as a stored record that tasks and processes share.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use futures::channel::oneshot;
use pegboard_core::OAuthSettings;
use pegboard_core::ports::{AuthError, RecordKey, RecordStore, Runtime, blocking};
use serde::{Deserialize, Serialize};

use crate::authority::Authority;
use crate::sign_in::Unfinished;
use crate::token::Tokens;

const FORMAT: u32 = 1;
/// For tokens with a key. A reader of the first format would send and refresh them with no proof.
const FORMAT_WITH_KEY: u32 = 2;
/// How long another process's login or logout may go unnoticed.
const TRUSTED_FOR: Duration = Duration::from_secs(5);
/// Between looks at a store that is down, or at a record that is about to change.
pub(crate) const POLL: Duration = Duration::from_millis(200);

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
    /// A nonce, from before the refresh token is sent until what came of that is saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) refreshing: Option<String>,
}

impl Record {
    pub(crate) fn new(authority: Authority, account: String, tokens: Option<Tokens>) -> Self {
        Self { format: FORMAT, authority, account, tokens, unfinished: None, refreshing: None }
    }

    fn to_bytes(&self) -> io::Result<Vec<u8>> {
        let has_key = self.tokens.as_ref().is_some_and(|tokens| tokens.dpop_key.is_some());
        let format = if has_key { FORMAT_WITH_KEY } else { FORMAT };
        Ok(serde_json::to_vec(&Self { format, ..self.clone() })?)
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
    turn: Arc<async_lock::Mutex<()>>,
    unsaved: Mutex<Option<Unsaved>>,
}

/// What a refresh gave, and the store could not take. The refresh token there may be spent.
#[derive(Clone)]
struct Unsaved {
    /// The stored record's [`Record::refreshing`]. A sign-in or a sign-out since has removed it.
    nonce: String,
    record: Record,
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
            turn: Arc::default(),
            unsaved: Mutex::default(),
        }
    }

    /// The record as it was a moment ago. Every request asks, and few need the store.
    ///
    /// While that is down, it is the last one seen. With none, a server that needs no sign-in still
    /// works, and one that does refuses, which leads to a [`read`](Self::read) and its error.
    pub(crate) async fn recent(&self) -> Result<Saved, AuthError> {
        let seen = guard(&self.seen).clone();
        if let Some((then, saved)) = &seen
            && self.runtime.now() < *then + TRUSTED_FOR
        {
            return Ok(saved.clone());
        }
        match self.latest().await {
            Err(error) if error.kind() == io::ErrorKind::NotConnected => {
                Ok(seen.and_then(|(_, saved)| saved))
            }
            outcome => outcome.map_err(unusable),
        }
    }

    pub(crate) async fn read(&self) -> Result<Saved, AuthError> {
        self.latest().await.map_err(unusable)
    }

    async fn latest(&self) -> io::Result<Saved> {
        let unsaved = guard(&self.unsaved).clone();
        match unsaved {
            Some(unsaved) => Ok(self.remember(self.runtime.now(), Some(unsaved.record))),
            None => self.load().await,
        }
    }

    /// A damaged record is as good as none: the next sign-in replaces it.
    async fn load(&self) -> io::Result<Saved> {
        let store = Arc::clone(&self.store);
        let key = self.key.clone();
        let began = self.runtime.now();
        let bytes = blocking(&*self.runtime, move || store.get(&key)).await?;
        let record = bytes.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
        let without_outdated_tokens = |record: Record| Record {
            tokens: record.tokens.filter(|tokens| {
                record.authority.suits(&self.settings) && tokens.suit(self.settings.dpop)
            }),
            ..record
        };
        Ok(self.remember(
            began,
            record
                .filter(|record| matches!(record.format, FORMAT | FORMAT_WITH_KEY))
                .map(without_outdated_tokens),
        ))
    }

    /// Hold the [`lock`](Self::lock), and read after taking it.
    pub(crate) async fn write(&self, record: Option<Record>) -> Result<Saved, AuthError> {
        let store = Arc::clone(&self.store);
        let key = self.key.clone();
        let copy = record.clone();
        let save = move || match copy {
            Some(record) => store.put(&key, &record.to_bytes()?),
            None => store.take(&key).map(drop),
        };
        blocking(&*self.runtime, save).await.map_err(unusable)?;
        Ok(self.remember(self.runtime.now(), record))
    }

    /// Writes the outcome of the refresh that `nonce` marks, or else keeps it until that can be done.
    pub(crate) async fn write_refreshed(&self, record: Record, nonce: String) -> Saved {
        self.write(Some(record.clone())).await.unwrap_or_else(|error| {
            tracing::warn!("a renewed sign-in is only in memory for now: {error}");
            *guard(&self.unsaved) = Some(Unsaved { nonce, record: record.clone() });
            self.remember(self.runtime.now(), Some(record))
        })
    }

    /// Returns once nothing is unsaved, and no one here holds the lock.
    pub(crate) async fn settle(&self) {
        loop {
            let turn = self.turn.lock().await;
            if guard(&self.unsaved).is_none() {
                return;
            }
            drop(turn);
            if self.lock().await.is_err() {
                self.runtime.sleep(POLL).await;
            }
        }
    }

    /// Also saves what is unsaved, so that its holder finds the latest record in the store.
    pub(crate) async fn lock(&self) -> Result<impl Send + use<>, AuthError> {
        let turn = self.turn.lock_arc().await;
        let store = Arc::clone(&self.store);
        let key = self.key.clone();
        let (locked, outcome) = oneshot::channel();
        let (holder, until_dropped) = mpsc::channel();
        let hold = move || match store.lock(&key) {
            Ok(lock) => {
                locked.send(Ok(())).ok();
                // This waits until `holder` is dropped. Releasing the lock may block, so the turn is
                // given up after it: `settle` then keeps the process from ending too soon.
                let turn: Vec<_> = until_dropped.iter().collect();
                drop(lock);
                drop(turn);
            }
            Err(error) => drop(locked.send(Err(error))),
        };
        // Waiters in the runtime's blocking pool could leave none of it for the holder's write.
        std::thread::Builder::new().spawn(hold).map_err(unusable)?;
        outcome.await.map_err(io::Error::other).flatten().map_err(unusable)?;
        holder.send(turn).ok();

        let unsaved = guard(&self.unsaved).clone();
        if let Some(Unsaved { nonce, record }) = unsaved {
            let stored = self.load().await.map_err(unusable)?;
            if stored.is_some_and(|stored| stored.refreshing == Some(nonce)) {
                self.write(Some(record)).await?;
            }
            *guard(&self.unsaved) = None;
        }
        Ok(holder)
    }

    /// A slow read must not replace what was written meanwhile.
    fn remember(&self, as_of: Duration, record: Option<Record>) -> Saved {
        let saved = record.map(Arc::new);
        let mut seen = guard(&self.seen);
        if seen.as_ref().is_none_or(|(then, _)| *then <= as_of) {
            *seen = Some((as_of, saved.clone()));
        }
        saved
    }
}

pub(crate) fn guard<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn unusable(error: io::Error) -> AuthError {
    AuthError::new("can't use the store that keeps its tokens").with_private_cause(error)
}
