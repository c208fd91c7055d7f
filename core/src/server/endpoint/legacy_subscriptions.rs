//! A legacy session's subscriptions. Each is a `subscriptions/listen` request that we make for it.

use std::sync::{Arc, Weak};

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use serde_json::json;

use super::Inner;
use super::session::{Session, Subscription};
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::model::{Caller, Change, Topic};
use crate::ports::Task;
use crate::server::inbound::{Inbound, replies};
use crate::server::subscription::{Filter, MAX_URIS};
use crate::wire::{Message, Notification, Request, Response, RpcError, method};

impl Inner {
    /// Feeds the session's outbox with the changes that `subscription` is for.
    pub(super) async fn subscribe(
        self: &Arc<Self>,
        session: &Arc<Session>,
        caller: &Caller,
        subscription: Subscription,
    ) -> Result<(), RpcError> {
        let mut changes = self.listen(caller, &subscription);
        let first = changes.next().await;
        if let Some(Message::Response(Response { outcome: Err(error), .. })) = first {
            return Err(error);
        }
        if let Subscription::Resource(uri) = &subscription
            && let Some(Message::Notification(acknowledgement)) = &first
            && !names_a_resource(acknowledgement)
        {
            let message = "Resource not found, or it can't be subscribed to";
            let error = RpcError::new(RpcError::NO_SUCH_RESOURCE, message);
            return Err(error.with_data(&json!({ "uri": uri })));
        }

        let mut subscriptions = lock(&session.subscriptions);
        if subscriptions.len() > MAX_URIS {
            let message = format!("A session subscribes to {MAX_URIS} resources at most");
            return Err(RpcError::invalid_params(message));
        }
        if let Some(latest) = &*lock(&session.caller)
            && !latest.keeps_grants_of(caller)
        {
            changes = self.listen(latest, &subscription);
        }
        let task = Task::spawn(&*self.runtime, pass_on(changes, Arc::downgrade(session)));
        subscriptions.insert(subscription, task);
        Ok(())
    }

    /// Puts the session under the grants that `caller` has now, and says whether those are new.
    pub(super) fn follow_grants(self: &Arc<Self>, session: &Arc<Session>, caller: &Caller) -> bool {
        let mut subscriptions = lock(&session.subscriptions);
        let Some(earlier) = lock(&session.caller).replace(caller.clone()) else { return false };
        if caller.keeps_grants_of(&earlier) && earlier.keeps_grants_of(caller) {
            return false;
        }
        for (subscription, task) in subscriptions.iter_mut() {
            let changes = self.listen(caller, subscription);
            *task = Task::spawn(&*self.runtime, pass_on(changes, Arc::downgrade(session)));
        }
        session.clear_outbox();
        if subscriptions.contains_key(&Subscription::Lists) {
            for topic in Topic::ALL {
                let change = Change::List(topic).to_notification(Object::default());
                session.post(Message::Notification(change));
            }
        }
        true
    }

    /// The service's replies to `subscriptions/listen`: an acknowledgement, and then the changes.
    fn listen(
        self: &Arc<Self>,
        caller: &Caller,
        subscription: &Subscription,
    ) -> BoxStream<'static, Message> {
        let filter = match subscription {
            Subscription::Lists => Filter { topics: Topic::ALL.into(), uris: Vec::new() },
            Subscription::Resource(uri) => Filter { topics: Vec::new(), uris: vec![uri.clone()] },
        };
        let request = Request {
            id: 0.into(),
            method: method::LISTEN.to_owned(),
            params: Some(to_raw(&Object::default().with("notifications", &filter.to_json()))),
        };
        let (inbound, notes) = Inbound::new(request, caller.clone(), Arc::clone(&self.host));
        let id = inbound.id.clone();
        let endpoint = Arc::clone(self);
        let work = async move { endpoint.service.answer(&inbound).await };
        replies(id, notes, work.boxed())
    }
}

/// The session owns this task, so the task holds it only weakly.
async fn pass_on(mut changes: BoxStream<'static, Message>, session: Weak<Session>) {
    while let Some(Message::Notification(note)) = changes.next().await {
        if let Some(session) = session.upgrade()
            && let Some(change) = Change::read(&note)
        {
            session.post(Message::Notification(change.to_notification(Object::default())));
        }
    }
}

fn names_a_resource(acknowledgement: &Notification) -> bool {
    acknowledgement
        .fields()
        .object("notifications")
        .is_some_and(|agreed| agreed.present("resourceSubscriptions").is_some())
}
