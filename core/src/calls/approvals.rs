//! Approvals that a host couldn't get. A person gives one in another process, and then the same
//! call runs, once.

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Admitted;
use super::waiting::check_room;
use crate::base::json::{SortedKeys, to_raw};
use crate::base::text::{digest, from_unix_millis, millis, one_line, unix_millis};
use crate::model::{Caller, Error, Pending, Question};
use crate::ports::{RecordKey, RecordStore, blocking, random_id};
use crate::roster::Registry;

const KIND: &str = "approval";
const FORMAT: u32 = 1;
/// Starts each id, so that `resume` can tell them from its own.
const ID_PREFIX: &str = "approval-";

/// Whose call an approval is for, and which.
pub(crate) struct Binding<'a> {
    pub(crate) caller: &'a Caller,
    /// What the caller's host calls itself.
    pub(crate) host: &'a str,
    pub(crate) call: &'a Admitted,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format: u32,
    id: String,
    /// Milliseconds since the Unix epoch.
    expires_at: u64,
    is_given: bool,
    /// A digest of the caller's identity.
    caller: String,
    /// Who is asking, for the person to read.
    asker: String,
    server: String,
    tool: String,
    arguments: Box<RawValue>,
}

impl Record {
    fn to_pending(&self) -> Pending {
        Pending {
            id: self.id.clone(),
            question: Question::approval_for(
                &self.asker,
                &self.server,
                &self.tool,
                &self.arguments,
            ),
            expires_at: from_unix_millis(self.expires_at).unwrap_or(SystemTime::UNIX_EPOCH),
            is_stored: true,
            has_begun: false,
            is_settled: false,
        }
    }
}

pub(crate) struct Approvals {
    registry: Arc<Registry>,
    store: Arc<dyn RecordStore>,
}

impl Approvals {
    pub(super) fn new(registry: &Arc<Registry>) -> Option<Self> {
        Some(Self { registry: Arc::clone(registry), store: registry.adapters().store.clone()? })
    }

    pub(crate) fn is_id(id: &str) -> bool {
        id.starts_with(ID_PREFIX)
    }

    /// Spends the approval of this call, and says whether there was one.
    pub(crate) async fn spend(&self, binding: &Binding<'_>) -> Result<bool, Error> {
        let key = self.key(binding);
        self.locked(move |records| {
            let is_given = records.get(&key)?.is_some_and(|record| record.is_given);
            Ok(is_given && records.store.take(&key)?.is_some())
        })
        .await
    }

    /// Removes the request for this call, which has been approved in some other way.
    pub(crate) async fn withdraw(&self, binding: &Binding<'_>) -> Result<(), Error> {
        let key = self.key(binding);
        self.locked(move |records| Ok(records.store.take(&key).map(drop)?)).await
    }

    /// Asks for an approval of this call, and gives its id. Asking again gives the same one.
    pub(crate) async fn request(&self, binding: &Binding<'_>) -> Result<String, Error> {
        let runtime = self.registry.runtime();
        let limits = Arc::clone(&self.registry.roster().servers.limits);
        let key = self.key(binding);
        let caller = binding.caller.clone();
        let record = Record {
            format: FORMAT,
            id: format!("{ID_PREFIX}{}", random_id(runtime)?),
            expires_at: unix_millis(runtime.wall_time())
                .saturating_add(millis(limits.pending_timeout)),
            is_given: false,
            caller: digest([caller.identity()]),
            asker: self.asker(binding),
            server: binding.call.tool().server().to_owned(),
            tool: binding.call.tool().full_name(),
            arguments: RawValue::to_owned(binding.call.arguments()),
        };
        self.locked(move |records| {
            if let Some(earlier) = records.get(&key)? {
                return Ok(earlier.id);
            }
            let all = records.all()?;
            let theirs = all.iter().filter(|(_, other)| other.caller == record.caller).count();
            check_room(limits.pending, all.len(), &caller, theirs)?;
            records.put(&key, &record)?;
            Ok(record.id)
        })
        .await
    }

    /// Those that wait for a person.
    pub(crate) async fn waiting(&self) -> Result<Vec<Pending>, Error> {
        // With none to read, no lock is needed, which a read-only store couldn't give.
        let store = Arc::clone(&self.store);
        if blocking(self.registry.runtime(), move || store.list(KIND)).await?.is_empty() {
            return Ok(Vec::new());
        }
        let all = self.locked(|records| Ok(records.all()?)).await?;
        Ok(all
            .iter()
            .filter(|(_, record)| !record.is_given)
            .map(|(_, record)| record.to_pending())
            .collect())
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Pending, Error> {
        self.with_record(id, |_, _, record| Ok(not_yet_given(record)?.to_pending())).await
    }

    pub(crate) async fn give(&self, id: &str) -> Result<(), Error> {
        self.with_record(id, |records, key, record| {
            Ok(records.put(key, &Record { is_given: true, ..not_yet_given(record)? })?)
        })
        .await
    }

    /// Removes it, whether or not it has been given.
    pub(crate) async fn remove(&self, id: &str) -> Result<(), Error> {
        self.with_record(id, |records, key, _| Ok(records.store.take(key).map(drop)?)).await
    }

    fn key(&self, binding: &Binding<'_>) -> RecordKey {
        let Binding { caller, host, call } = binding;
        // A token says who its caller is. The owner may be any host, in any project.
        let (host, project) =
            if caller.is_owner() { (*host, &*self.registry.adapters().project) } else { ("", "") };
        // A model may write the same arguments in another order.
        let arguments = to_raw(&SortedKeys(call.arguments()));
        let tool = call.tool().full_name();
        RecordKey::new(
            KIND,
            [
                caller.identity(),
                host,
                project,
                &call.instance().fingerprint,
                &tool,
                arguments.get(),
            ],
        )
    }

    fn asker(&self, binding: &Binding<'_>) -> String {
        if !binding.caller.is_owner() {
            return format!("the token {}", binding.caller.name());
        }
        let host =
            if binding.host.is_empty() { "a host".to_owned() } else { one_line(binding.host, 60) };
        match &*self.registry.adapters().project {
            "" => host,
            project => format!("{host} in {project}"),
        }
    }

    async fn with_record<T: Send + 'static>(
        &self,
        id: &str,
        work: fn(&Records<'_>, &RecordKey, Record) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if !Self::is_id(id) {
            return Err(Error::NotPending {
                reason: "it is no host's approval. `pegboard resume` answers the other ids.",
            });
        }
        let id = id.to_owned();
        self.locked(move |records| {
            match records.all()?.into_iter().find(|(_, record)| record.id == id) {
                Some((key, record)) => work(records, &key, record),
                None => Err(Error::NotPending { reason: "it is unknown, used or expired." }),
            }
        })
        .await
    }

    /// One lock covers all the records, so that giving an approval can't bring back a spent one.
    async fn locked<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Records<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let runtime = self.registry.runtime();
        let store = Arc::clone(&self.store);
        let now = unix_millis(runtime.wall_time());
        blocking(runtime, move || {
            let _lock = store.lock(&RecordKey::new(KIND, ["all"]))?;
            work(&Records { store: &*store, now })
        })
        .await
    }
}

fn not_yet_given(record: Record) -> Result<Record, Error> {
    if record.is_given {
        return Err(Error::NotPending {
            reason: "it is approved already, and waits for the host to make the call again.",
        });
    }
    Ok(record)
}

/// The store, while its lock is held.
struct Records<'a> {
    store: &'a dyn RecordStore,
    now: u64,
}

impl Records<'_> {
    /// A record that has expired is removed, since it holds arguments.
    fn get(&self, key: &RecordKey) -> io::Result<Option<Record>> {
        let Some(bytes) = self.store.get(key)? else { return Ok(None) };
        match serde_json::from_slice::<Record>(&bytes) {
            Ok(record) if record.expires_at <= self.now => self.store.take(key).map(|_| None),
            Ok(record) if record.format == FORMAT => Ok(Some(record)),
            _ => Ok(None),
        }
    }

    fn put(&self, key: &RecordKey, record: &Record) -> io::Result<()> {
        self.store.put(key, to_raw(record).get().as_bytes())
    }

    fn all(&self) -> io::Result<Vec<(RecordKey, Record)>> {
        let mut all = Vec::new();
        for key in self.store.list(KIND)? {
            if let Some(record) = self.get(&key)? {
                all.push((key, record));
            }
        }
        Ok(all)
    }
}
