//! Bearer tokens for a gateway's callers. Only a token's digest is stored.

use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fmt, io};

use futures::future::{BoxFuture, FutureExt};
use serde::{Deserialize, Serialize};

use crate::base::json::to_raw;
use crate::base::text::{one_line, unix_millis};
use crate::model::Caller;
use crate::ports::{Authenticator, RecordKey, RecordStore, Runtime, blocking, random_id};

const KIND: &str = "token";
const FORMAT: u32 = 1;
/// That of a read-only token. A version that knows no such tokens would let it reach every tool.
const READ_ONLY_FORMAT: u32 = 2;
const KEY_HEADER: &str = "pegboard-signing-key 1\n";

/// The tokens in a store. It is read for every request, so a revoked token stops working at once.
#[derive(Clone)]
pub struct Tokens {
    store: Arc<dyn RecordStore>,
    runtime: Arc<dyn Runtime>,
}

/// A token, without its secret.
#[derive(Debug, Clone)]
pub struct Token(Record);

/// Times are milliseconds since the Unix epoch.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format: u32,
    name: String,
    grants: Vec<String>,
    created_at: u64,
    expires_at: Option<u64>,
}

impl Record {
    fn is_read_only(&self) -> bool {
        self.format == READ_ONLY_FORMAT
    }

    fn is_valid_at(&self, now: u64) -> bool {
        self.expires_at.is_none_or(|end| now < end)
    }

    /// The caller that it stands for. `id` is that of its key.
    fn into_caller(self, id: &str) -> Caller {
        let is_read_only = self.is_read_only();
        let caller = Caller::new(self.name, self.grants).with_credential(id);
        if is_read_only { caller.read_only() } else { caller }
    }
}

/// A token can't be made, listed or revoked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TokenError {
    /// The name can't be a principal's.
    #[error(
        "a token's name is up to 64 letters, digits, `-`, `_`, `.` and `@`, and is not `owner`"
    )]
    Name,
    /// This grant can't match any permission that a gateway has.
    #[error("{}", super::grants::advice(.grant, .meant))]
    #[non_exhaustive]
    Grant {
        /// The grant as it was given.
        grant: String,
        /// What was probably meant.
        meant: String,
    },
    /// A token has this name already.
    #[error("there is a token named `{0}` already. Revoke it first, or choose another name.")]
    Taken(String),
    /// No token has this name.
    #[error("there is no token named `{}`", one_line(.0, 200))]
    Unknown(String),
    /// The store failed.
    #[error("can't use the store of tokens: {0}")]
    Store(#[from] io::Error),
}

impl Token {
    /// The principal's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Its globs over permissions.
    pub fn grants(&self) -> &[String] {
        &self.0.grants
    }

    /// Whether it reaches only [read-only](Caller::read_only) tools.
    pub fn is_read_only(&self) -> bool {
        self.0.is_read_only()
    }

    /// When it was made.
    pub fn created_at(&self) -> SystemTime {
        time(self.0.created_at)
    }

    /// When it stops working, if it does.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.0.expires_at.map(time)
    }
}

fn time(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH
        .checked_add(Duration::from_millis(millis))
        .unwrap_or(SystemTime::UNIX_EPOCH)
}

fn read(store: &dyn RecordStore, key: &RecordKey) -> io::Result<Option<Record>> {
    Ok(store
        .get(key)?
        .and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok())
        .filter(|record| matches!(record.format, FORMAT | READ_ONLY_FORMAT)))
}

fn read_all(store: &dyn RecordStore) -> io::Result<Vec<(RecordKey, Record)>> {
    store
        .list(KIND)?
        .into_iter()
        .filter_map(|key| read(store, &key).map(|record| Some((key, record?))).transpose())
        .collect()
}

/// It reads no further than the second, however many tokens there are.
fn has_two_unexpired(store: &dyn RecordStore, now: u64) -> io::Result<bool> {
    let mut unexpired = 0;
    for key in store.list(KIND)? {
        if read(store, &key)?.is_some_and(|record| record.is_valid_at(now)) {
            unexpired += 1;
        }
        if unexpired == 2 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// `None` if it is missing or damaged.
fn read_signing_key(
    store: &dyn RecordStore,
    key: &RecordKey,
    length: usize,
) -> io::Result<Option<String>> {
    let record = String::from_utf8(store.get(key)?.unwrap_or_default()).unwrap_or_default();
    Ok(record.strip_prefix(KEY_HEADER).filter(|saved| saved.len() == length).map(str::to_owned))
}

impl Tokens {
    /// The tokens in `store`.
    pub fn new(store: impl RecordStore, runtime: impl Runtime) -> Self {
        Self { store: Arc::new(store), runtime: Arc::new(runtime) }
    }

    /// Makes a token for the principal `name`, and gives its secret, which can't be had again.
    pub async fn create(
        &self,
        name: &str,
        grants: &[String],
        lifetime: Option<Duration>,
    ) -> Result<String, TokenError> {
        self.create_in(FORMAT, name, grants, lifetime).await
    }

    /// Like [`create`](Self::create), for a token that reaches only [read-only](Caller::read_only) tools.
    pub async fn create_read_only(
        &self,
        name: &str,
        grants: &[String],
        lifetime: Option<Duration>,
    ) -> Result<String, TokenError> {
        self.create_in(READ_ONLY_FORMAT, name, grants, lifetime).await
    }

    async fn create_in(
        &self,
        format: u32,
        name: &str,
        grants: &[String],
        lifetime: Option<Duration>,
    ) -> Result<String, TokenError> {
        if !(1..=64).contains(&name.len())
            || name == Caller::OWNER
            || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte))
        {
            return Err(TokenError::Name);
        }
        for grant in grants {
            if let Some(meant) = super::grants::correction(grant) {
                return Err(TokenError::Grant { grant: grant.clone(), meant });
            }
        }
        let (secret, created_at) = (
            format!("pgb_{}{}", random_id(&*self.runtime)?, random_id(&*self.runtime)?),
            unix_millis(self.runtime.wall_time()),
        );
        let expires_at = lifetime.map(|lifetime| {
            created_at.saturating_add(lifetime.as_millis().try_into().unwrap_or(u64::MAX))
        });
        let (key, record) = (
            RecordKey::new(KIND, [&secret]),
            Record {
                format,
                name: name.to_owned(),
                grants: grants.to_vec(),
                created_at,
                expires_at,
            },
        );
        let save = move |store: &dyn RecordStore| {
            let _names = store.lock(&RecordKey::new(KIND, ["names"]))?;
            if read_all(store)?.iter().any(|(_, other)| other.name == record.name) {
                return Err(TokenError::Taken(record.name));
            }
            Ok(store.put(&key, to_raw(&record).get().as_bytes())?)
        };
        self.with(save).await.map(|()| secret)
    }

    /// Every token by name, the expired ones too.
    pub async fn list(&self) -> Result<Vec<Token>, TokenError> {
        let mut tokens: Vec<_> =
            self.with(read_all).await?.into_iter().map(|(_, record)| Token(record)).collect();
        tokens.sort_by(|left, right| left.name().cmp(right.name()));
        Ok(tokens)
    }

    /// Deletes the token of the principal `name`.
    pub async fn revoke(&self, name: &str) -> Result<(), TokenError> {
        let name = name.to_owned();
        self.with(move |store| {
            // A version that can't see a read-only token may have given its name to another.
            let mut named = read_all(store)?;
            named.retain(|(_, record)| record.name == name);
            if named.is_empty() {
                return Err(TokenError::Unknown(name));
            }
            for (key, _) in named {
                store.take(&key)?;
            }
            Ok(())
        })
        .await
    }

    /// The key that gateways on this store sign with. It is made on first use.
    pub async fn signing_key(&self) -> Result<String, TokenError> {
        let key = RecordKey::new("key", ["signing"]);
        let fresh = random_id(&*self.runtime)? + &random_id(&*self.runtime)?;
        self.with(move |store| {
            // A store that is read-only or full may have no lock to give.
            if let Some(saved) = read_signing_key(store, &key, fresh.len())? {
                return Ok(saved);
            }
            let _only_one = store.lock(&key)?;
            if let Some(saved) = read_signing_key(store, &key, fresh.len())? {
                return Ok(saved);
            }
            store.put(&key, [KEY_HEADER, &fresh].concat().as_bytes())?;
            Ok(fresh)
        })
        .await
    }

    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn RecordStore) -> T + Send + 'static,
    ) -> T {
        let store = Arc::clone(&self.store);
        blocking(&*self.runtime, move || work(&*store)).await
    }
}

impl Authenticator for Tokens {
    fn authenticate<'a>(
        &'a self,
        token: Option<&'a str>,
    ) -> BoxFuture<'a, io::Result<Option<Caller>>> {
        async move {
            let Some(key) = token.map(|token| RecordKey::new(KIND, [token])) else {
                return Ok(None);
            };
            let id = key.id().to_owned();
            let (record, now) = (
                self.with(move |store| read(store, &key)).await?,
                unix_millis(self.runtime.wall_time()),
            );
            Ok(record
                .filter(|record| record.is_valid_at(now))
                .map(|record| record.into_caller(&id)))
        }
        .boxed()
    }

    fn has_several_callers(&self) -> BoxFuture<'_, io::Result<bool>> {
        let now = unix_millis(self.runtime.wall_time());
        self.with(move |store| has_two_unexpired(store, now)).boxed()
    }
}

impl fmt::Debug for Tokens {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tokens").finish_non_exhaustive()
    }
}
