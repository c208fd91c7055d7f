//! `subscriptions/listen`: what a caller wants to hear of, and telling them.

use std::pin::pin;

use futures::{Stream, StreamExt, stream};
use serde_json::value::RawValue;

use super::inbound::{Inbound, Outcome};
use super::results;
use crate::base::json::Object;
use crate::model::{Change, Topic};
use crate::wire::{Notification, RpcError, meta, method};

pub(crate) const MAX_URIS: usize = 256;

/// The lists and resources whose changes a caller wants.
pub(crate) struct Filter {
    pub(crate) topics: Vec<Topic>,
    pub(crate) uris: Vec<String>,
}

impl Filter {
    pub(crate) fn of(inbound: &Inbound) -> Result<Self, RpcError> {
        let params = inbound.params();
        let wanted = params
            .object("notifications")
            .ok_or_else(|| RpcError::invalid_params("`notifications` must be an object"))?;
        let uris: Vec<String> = wanted.read("resourceSubscriptions").unwrap_or_default();
        if uris.len() > MAX_URIS {
            return Err(RpcError::invalid_params(format!(
                "A subscription is for {MAX_URIS} resources at most"
            )));
        }
        Ok(Self {
            topics: Topic::ALL.into_iter().filter(|topic| wanted.is_true(&topic.flag())).collect(),
            uris,
        })
    }

    pub(crate) fn to_json(&self) -> Object<'static> {
        let mut filter = Object::default();
        for topic in &self.topics {
            filter = filter.with(&topic.flag(), &true);
        }
        if !self.uris.is_empty() {
            filter = filter.with("resourceSubscriptions", &self.uris);
        }
        filter
    }

    /// Acknowledges, and passes on the wanted `changes` until the request is dropped.
    pub(crate) async fn serve(
        &self,
        inbound: &Inbound,
        changes: impl Stream<Item = Change>,
    ) -> Outcome {
        self.acknowledge(inbound);
        // The subscription stays open even if `changes` ends.
        let mut changes = pin!(changes.chain(stream::pending()));
        while let Some(change) = changes.next().await {
            self.pass_on(inbound, &change);
        }
        Ok(ended(inbound))
    }

    /// Tells the caller what they will hear of.
    pub(crate) fn acknowledge(&self, inbound: &Inbound) {
        let agreed = tagged_with_id(inbound).with("notifications", &self.to_json());
        inbound.notes.send(Notification::new(method::ACKNOWLEDGED, Some(&agreed)));
    }

    /// Tells the caller of `change`, if they want it.
    pub(crate) fn pass_on(&self, inbound: &Inbound, change: &Change) {
        let is_wanted = match change {
            Change::List(topic) => self.topics.contains(topic),
            Change::Resource(uri) => self.uris.contains(uri),
        };
        if is_wanted {
            inbound.notes.send(change.to_notification(tagged_with_id(inbound)));
        }
    }
}

/// The result that ends a subscription in good order.
pub(super) fn ended(inbound: &Inbound) -> Box<RawValue> {
    results::complete(tagged_with_id(inbound))
}

/// An object whose `_meta` says which subscription it belongs to.
fn tagged_with_id(inbound: &Inbound) -> Object<'static> {
    let meta = Object::default().with(meta::SUBSCRIPTION_ID, &inbound.id);
    Object::default().with("_meta", &meta)
}
