//! Approvals that a host couldn't get. A person gives one in another process, and then the same
//! call runs, once.
//!
//! A request's record never changes. Giving it writes a mark beside it, which means nothing once the
//! record is gone. So no late or repeated `give` can bring back an approval that is spent.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::shared::{APPROVAL, APPROVED, MARK, SharedId, SharedRecords};
use super::{Admitted, Spent};
use crate::base::json::{SortedKeys, to_raw};
use crate::base::text::{digest, one_line};
use crate::model::{Caller, Error, Pending, Question};
use crate::roster::Registry;

const FORMAT: u32 = 1;
/// Starts each id, so that `resume` can tell them from its own.
const ID_PREFIX: &str = "approval-";
const GONE: Error = Error::NotPending { reason: "it is unknown, used or expired." };

/// Whose call an approval is for, and which.
pub(crate) struct Binding {
    caller: Caller,
    /// A digest of what the caller knows of the call. Its id shows a part of this.
    outline: String,
    /// A digest of all that the approval is bound to.
    digest: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    format: u32,
    /// The digest of its [`Binding`].
    binding: String,
    /// Who is asking, for the person to read.
    asker: String,
    server: String,
    tool: String,
    arguments: Box<RawValue>,
}

impl Record {
    fn to_pending(&self, id: &SharedId) -> Pending {
        Pending {
            id: public_id(id),
            question: Question::approval_for(
                &self.asker,
                &self.server,
                &self.tool,
                &self.arguments,
            ),
            expires_at: id.expires_at(),
            is_stored: true,
            has_begun: false,
            is_settled: false,
        }
    }
}

/// An approval that a person has given, and that was not yet spent when it was found.
pub(crate) struct Given(SharedId);

pub(crate) struct Approvals {
    registry: Arc<Registry>,
    records: SharedRecords,
}

impl Approvals {
    pub(super) fn new(registry: &Arc<Registry>) -> Option<Self> {
        Some(Self { registry: Arc::clone(registry), records: SharedRecords::new(registry)? })
    }

    pub(crate) fn is_id(id: &str) -> bool {
        id.starts_with(ID_PREFIX)
    }

    /// `host` is what the caller's host calls itself.
    pub(crate) fn binding(&self, caller: &Caller, host: &str, call: &Admitted) -> Binding {
        // A token says who its caller is. The owner may be any host, in any project.
        let (host, project) =
            if caller.is_owner() { (host, &*self.registry.adapters().project) } else { ("", "") };
        // A model may write the same arguments in another order.
        let arguments = to_raw(&SortedKeys(call.arguments()));
        let outline = digest([caller.identity(), host, &call.tool().full_name(), arguments.get()]);
        let digest = digest([&*outline, project, call.instance().portable_fingerprint()]);
        Binding { caller: caller.clone(), outline, digest }
    }

    /// The approval of this call, if a person has given one.
    pub(crate) async fn given(&self, binding: &Binding) -> Result<Option<Given>, Error> {
        Ok(self.records.promptly(self.find(APPROVED, binding)).await?.map(Given))
    }

    /// `None` if another request was first.
    pub(crate) async fn spend(&self, Given(id): Given) -> Result<Option<Spent>, Error> {
        let mut spent = self.records.spend(APPROVAL, &id).await?;
        if let Some(spent) = &mut spent
            && !spent.removed.is_empty()
        {
            self.records.discard(id.key(APPROVED)).await;
            spent.removed.push((id.key(APPROVED), MARK.to_vec()));
        }
        Ok(spent)
    }

    /// Removes the request for this call, which has been approved in some other way.
    pub(crate) async fn withdraw(&self, binding: &Binding) -> Result<(), Error> {
        let withdraw = async {
            if let Some(id) = self.find(APPROVAL, binding).await? {
                self.delete(&id).await?;
            }
            Ok(())
        };
        self.records.promptly(withdraw).await
    }

    /// Asks for an approval of this call, and gives its id. Asking again gives the same one.
    pub(crate) async fn request(
        &self,
        binding: &Binding,
        host: &str,
        call: &Admitted,
    ) -> Result<String, Error> {
        let limits = Arc::clone(&self.registry.roster().servers.limits);
        let caller = &binding.caller;
        let request = async {
            if let Some(earlier) = self.find(APPROVAL, binding).await? {
                return Ok(public_id(&earlier));
            }
            let record = to_raw(&Record {
                format: FORMAT,
                binding: binding.digest.clone(),
                asker: self.asker(caller, host),
                server: call.tool().server().to_owned(),
                tool: call.tool().full_name(),
                arguments: RawValue::to_owned(call.arguments()),
            });
            let id = self.records.new_id(caller, &binding.outline, limits.pending_timeout)?;
            self.records
                .add(APPROVAL, &id, record.get().as_bytes(), caller, limits.pending)
                .await?;
            Ok(public_id(&id))
        };
        self.records.promptly(request).await
    }

    /// Those that wait for a person.
    pub(crate) async fn waiting(&self) -> Result<Vec<Pending>, Error> {
        self.records.prune_all().await?;
        let given = self.records.ids(APPROVED).await?;
        let mut waiting = Vec::new();
        for id in self.records.ids(APPROVAL).await? {
            if !given.contains(&id)
                && let Some(record) = self.read(&id).await?
            {
                waiting.push(record.to_pending(&id));
            }
        }
        Ok(waiting)
    }

    pub(crate) async fn get(&self, id: &str) -> Result<Pending, Error> {
        let id = parse_id(id)?;
        Ok(self.not_yet_given(&id).await?.to_pending(&id))
    }

    pub(crate) async fn give(&self, id: &str) -> Result<(), Error> {
        let id = parse_id(id)?;
        self.not_yet_given(&id).await?;
        Ok(self.records.put(id.key(APPROVED), MARK).await?)
    }

    /// Removes it, whether or not it has been given.
    pub(crate) async fn remove(&self, id: &str) -> Result<(), Error> {
        let id = parse_id(id)?;
        if self.delete(&id).await? && !self.records.has_expired(&id) { Ok(()) } else { Err(GONE) }
    }

    /// Says whether there was such a request.
    async fn delete(&self, id: &SharedId) -> Result<bool, Error> {
        let was_there = self.records.take(id.key(APPROVAL)).await?.is_some();
        self.records.discard(id.key(APPROVED)).await;
        Ok(was_there)
    }

    /// The request for this call, among the ids of `kind`. It reads no other call's record.
    async fn find(&self, kind: &'static str, binding: &Binding) -> Result<Option<SharedId>, Error> {
        for id in self.records.ids(kind).await? {
            if id.may_be_for(&binding.outline)
                && self.read(&id).await?.is_some_and(|record| record.binding == binding.digest)
            {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    async fn not_yet_given(&self, id: &SharedId) -> Result<Record, Error> {
        let record = self.read(id).await?.ok_or(GONE)?;
        if self.records.read(APPROVED, id).await?.is_some() {
            return Err(Error::NotPending {
                reason: "it is approved already, and waits for the host to make the call again.",
            });
        }
        Ok(record)
    }

    async fn read(&self, id: &SharedId) -> Result<Option<Record>, Error> {
        let Some(bytes) = self.records.read(APPROVAL, id).await? else { return Ok(None) };
        Ok(serde_json::from_slice::<Record>(&bytes).ok().filter(|record| record.format == FORMAT))
    }

    fn asker(&self, caller: &Caller, host: &str) -> String {
        if !caller.is_owner() {
            return match caller.get_description() {
                Some(description) => {
                    format!("the token {} ({})", caller.name(), one_line(description, 100))
                }
                None => format!("the token {}", caller.name()),
            };
        }
        let host = if host.is_empty() { "a host".to_owned() } else { one_line(host, 60) };
        match &*self.registry.adapters().project {
            "" => host,
            project => format!("{host} in {project}"),
        }
    }
}

fn public_id(id: &SharedId) -> String {
    format!("{ID_PREFIX}{}", id.as_str())
}

fn parse_id(id: &str) -> Result<SharedId, Error> {
    let Some(id) = id.strip_prefix(ID_PREFIX) else {
        return Err(Error::NotPending {
            reason: "an approval's id starts with `approval-`. `pegboard resume` answers other questions, and `pegboard pending` lists the ids.",
        });
    };
    SharedId::parse(id).ok_or(GONE)
}
