//! A server's pin: the tools that it had when it was first listed, or when a change was last accepted.
//!
//! Beside the pin is the latest list that differed from it. So a review shows what a gateway holds
//! back, though the gateway may be on another machine, or fill in the entry differently.

mod form;
mod record;
mod store;

use std::io;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt};

pub(crate) use self::record::Record as PinRecord;
pub(super) use self::store::PinStore;
use super::catalogue::{Marker, Source};
use super::snapshot::PinCheck;
use super::{ServerSpec, Snapshot};
use crate::base::text::digest;
use crate::model::{PinStatus, ToolChange, ToolDefinition};
use crate::ports::{RecordKey, blocking};

const PIN: &str = "pin";
const UNREVIEWED: &str = "unreviewed";

type Tools = Snapshot<ToolDefinition>;

pub(crate) struct Pin {
    store: Arc<PinStore>,
    spec: Arc<ServerSpec>,
}

impl Pin {
    /// `None` for a server in this process, which is the embedder's own, and for one that its gateway pins.
    pub(super) fn of(spec: &Arc<ServerSpec>, store: &Arc<PinStore>) -> Option<Arc<Self>> {
        if spec.own.is_some() || spec.is_behind_gateway {
            return None;
        }
        Some(Arc::new(Self { store: Arc::clone(store), spec: Arc::clone(spec) }))
    }

    /// The list that waits for a review, if there is one, and how it differs from the pin.
    pub(crate) async fn unreviewed(
        &self,
        at_hand: Arc<[ToolDefinition]>,
    ) -> io::Result<Option<(PinRecord, Vec<ToolChange>)>> {
        let Some(list) = self.read(UNREVIEWED).await? else { return Ok(None) };
        let pin = self.read(PIN).await?.unwrap_or_default();
        let compare = move || {
            let list = PinRecord::from_bytes(&list);
            let changes = list.changes_since(&PinRecord::from_bytes(&pin), &at_hand);
            (list.is_readable() && !changes.is_empty()).then_some((list, changes))
        };
        Ok(blocking(&*self.store.runtime, compare).await)
    }

    /// Makes `list` the pin. A later list that waits for a review goes on waiting.
    pub(crate) async fn accept(&self, list: Arc<PinRecord>) -> io::Result<()> {
        let pin_key = self.key(PIN);
        let unreviewed_key = self.key(UNREVIEWED);
        self.store
            .write(move |store| {
                let _lock = store.lock(&pin_key)?;
                let earlier = PinRecord::from_bytes(&store.get(&pin_key)?.unwrap_or_default());
                store.put(&pin_key, &list.accepted_over(earlier).to_bytes())?;
                if let Some(waiting) = store.get(&unreviewed_key)?
                    && PinRecord::from_bytes(&waiting).has_same_tools_as(&list)
                {
                    store.take(&unreviewed_key)?;
                }
                Ok(())
            })
            .await
    }

    async fn compare(&self, list: &Tools, source: Source) -> io::Result<Tools> {
        // In this order, an `accept` in between can't make us put back what it has removed.
        let waiting = self.read(UNREVIEWED).await?;
        let stored = self.read(PIN).await?;
        if source == Source::Earlier
            && waiting.is_some()
            && list.pin_check == PinCheck::Failed(digest(&stored).into())
        {
            return Ok(list.clone());
        }

        let current = self.record_of(list).await;
        let stored = match stored {
            Some(stored) => stored,
            None => match self.create(&current).await {
                Ok(stored) => stored,
                Err(error) => {
                    // It is the first list, so it may be used. The next look tries again.
                    tracing::debug!("{}: can't save the pin yet: {error}", self.spec.name);
                    return Ok(list.marked(PinCheck::NotMade, |_| PinStatus::Pinned));
                }
            },
        };
        let pin_digest = digest([&stored]).into();
        let read =
            move || (PinRecord::from_bytes(&stored), waiting.as_deref().map(PinRecord::from_bytes));
        let (pin, waiting) = blocking(&*self.store.runtime, read).await;

        let is_outdated = source == Source::Earlier && current.is_older_than(&pin);
        let check = match (current.passes(&pin), is_outdated) {
            (true, _) => PinCheck::Passed,
            (false, false) => PinCheck::Failed(pin_digest),
            (false, true) => PinCheck::Outdated,
        };
        let marked = list.marked(check, |tool| current.status_of(tool.name(), &pin));
        // Only the server's own word replaces a list that waits.
        if !is_outdated && (source == Source::Server || waiting.is_none()) {
            self.leave_for_review(current, &pin, waiting).await;
        }
        Ok(marked)
    }

    async fn record_of(&self, list: &Tools) -> PinRecord {
        let list = list.clone();
        let spec = Arc::clone(&self.spec);
        let record = move || PinRecord::new(&list.items, list.listed_at, &spec.secrets);
        blocking(&*self.store.runtime, record).await
    }

    /// Stores `first` as the pin, unless another process has just stored one. Gives the pin.
    async fn create(&self, first: &PinRecord) -> io::Result<Vec<u8>> {
        let key = self.key(PIN);
        let bytes = first.to_bytes();
        self.store
            .write(move |store| {
                let _lock = store.lock(&key)?;
                match store.get(&key)? {
                    Some(theirs) => Ok(theirs),
                    None => store.put(&key, &bytes).map(|()| bytes),
                }
            })
            .await
    }

    /// Makes `list` the one that waits for a review. If it matches the pin, none does.
    async fn leave_for_review(&self, list: PinRecord, pin: &PinRecord, waiting: Option<PinRecord>) {
        let key = self.key(UNREVIEWED);
        let matches_pin = list.matches(pin);
        let written = match waiting {
            None if matches_pin => Ok(()),
            Some(_) if matches_pin => {
                self.store.write(move |store| store.take(&key).map(drop)).await
            }
            Some(waiting) if list.has_same_tools_as(&waiting) => Ok(()),
            _ => self.store.write(move |store| store.put(&key, &list.to_bytes())).await,
        };
        if let Err(error) = written {
            tracing::debug!("{}: can't save its list for a review yet: {error}", self.spec.name);
        }
    }

    async fn read(&self, kind: &str) -> io::Result<Option<Vec<u8>>> {
        self.store.get(self.key(kind)).await
    }

    fn key(&self, kind: &str) -> RecordKey {
        RecordKey::new(kind, self.spec.lasting_identity())
    }
}

impl Marker<ToolDefinition> for Pin {
    fn mark<'a>(&'a self, list: &'a Tools, source: Source) -> BoxFuture<'a, Tools> {
        async move {
            let outcome = self.compare(list, source).await;
            self.store.note(&outcome);
            outcome.unwrap_or_else(|_| match list.pin_check {
                PinCheck::NotMade => list.marked(PinCheck::NotMade, |_| PinStatus::Unknown),
                // What was found before the outage still holds.
                _ => list.clone(),
            })
        }
        .boxed()
    }
}
