//! `subscriptions/listen`: what a caller wants to hear of, and telling them.

use std::pin::pin;

use futures::{Stream, StreamExt};

use super::inbound::{Inbound, Outcome};
use crate::base::json::Object;
use crate::model::{Change, Topic};
use crate::wire::{Notification, RpcError, meta, method};

pub(crate) const MOST_URIS: usize = 256;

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
        if uris.len() > MOST_URIS {
            return Err(RpcError::invalid_params(format!(
                "A subscription is for {MOST_URIS} resources at most"
            )));
        }
        Ok(Self {
            topics: Topic::ALL.into_iter().filter(|topic| wanted.is_true(&topic.flag())).collect(),
            uris,
        })
    }

    pub(crate) fn to_json(&self) -> Object<'static> {
        let lists = self
            .topics
            .iter()
            .fold(Object::default(), |lists, topic| lists.with(&topic.flag(), &true));
        lists.with_some("resourceSubscriptions", Some(&self.uris).filter(|uris| !uris.is_empty()))
    }

    /// Acknowledges, and passes on the wanted `changes` until the request is dropped.
    pub(crate) async fn serve(
        &self,
        inbound: &Inbound,
        changes: impl Stream<Item = Change>,
    ) -> Outcome {
        let tagged = Object::default()
            .with("_meta", &Object::default().with(meta::SUBSCRIPTION_ID, &inbound.id));
        inbound.notes.send(Notification::new(
            method::ACKNOWLEDGED,
            Some(&tagged.clone().with("notifications", &self.to_json())),
        ));
        let mut changes = pin!(changes.chain(futures::stream::pending()));
        while let Some(change) = changes.next().await {
            let is_wanted = match &change {
                Change::List(topic) => self.topics.contains(topic),
                Change::Resource(uri) => self.uris.contains(uri),
            };
            if is_wanted {
                inbound.notes.send(change.to_notification(tagged.clone()));
            }
        }
        Ok(ended(inbound))
    }
}

/// The result that ends a subscription in good order.
pub(super) fn ended(inbound: &Inbound) -> Box<serde_json::value::RawValue> {
    super::results::complete(
        Object::default()
            .with("_meta", &Object::default().with(meta::SUBSCRIPTION_ID, &inbound.id)),
    )
}
