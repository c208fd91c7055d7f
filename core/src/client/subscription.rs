//! Hearing that one resource has changed. All who want the same one share a subscription, and
//! hear of it through the context's `changes`.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::channel::oneshot;
use futures::future::{FutureExt, Shared, pending, select};
use serde_json::json;

use super::context::Busy;
use super::watch::{Refused, backoff, listen};
use super::{Client, Connection};
use crate::base::json::Object;
use crate::base::sync::lock;
use crate::ports::{Task, within};
use crate::wire::method;

/// How soon a lost connection is noticed.
const CHECK: Duration = Duration::from_secs(2);

pub(super) type Subscriptions = Mutex<HashMap<String, Weak<Subscription>>>;

/// Lasts until it is dropped, and keeps its server running.
pub(crate) struct Subscription {
    client: Arc<Client>,
    uri: String,
    opened: Shared<oneshot::Receiver<Refused>>,
    _task: Task,
    _busy: Busy,
}

impl Client {
    /// Returns once the server has been told. `None` if it has no subscriptions, or refuses this one.
    pub(crate) async fn subscribe(self: &Arc<Self>, uri: &str) -> Option<Arc<Subscription>> {
        if !self.connect().await.ok()?.declares("subscribe") {
            return None;
        }
        let subscription = self.shared_subscription(uri);
        let answer = within(
            self.context.runtime(),
            self.context.limits().timeout,
            subscription.opened.clone(),
        )
        .await;
        (answer != Some(Ok(Refused))).then_some(subscription)
    }

    /// The subscription to `uri` that someone has already, or else a new one.
    fn shared_subscription(self: &Arc<Self>, uri: &str) -> Arc<Subscription> {
        let mut all = lock(&self.subscriptions);
        if let Some(subscription) = all.get(uri).and_then(Weak::upgrade) {
            return subscription;
        }
        let (ready, opened) = oneshot::channel();
        let subscribing = Arc::clone(self).keep_subscribed(uri.to_owned(), Some(ready));
        let subscription = Arc::new(Subscription {
            client: Arc::clone(self),
            uri: uri.to_owned(),
            opened: opened.shared(),
            _task: Task::spawn(self.context.runtime(), subscribing),
            _busy: self.context.busy(),
        });
        all.retain(|_, subscription| subscription.strong_count() > 0);
        all.insert(uri.to_owned(), Arc::downgrade(&subscription));
        subscription
    }

    async fn keep_subscribed(
        self: Arc<Self>,
        uri: String,
        mut ready: Option<oneshot::Sender<Refused>>,
    ) {
        let runtime = self.context.runtime();
        for attempts in 0.. {
            let ready = ready.take();
            if let Ok(connection) = self.connect().await {
                let lost = async {
                    while connection.is_usable() {
                        runtime.sleep(CHECK).await;
                    }
                };
                select(pin!(lost), pin!(self.stay_subscribed(&connection, &uri, ready))).await;
            }
            runtime.sleep(backoff(attempts)).await;
        }
    }

    async fn stay_subscribed(
        &self,
        connection: &Connection,
        uri: &str,
        ready: Option<oneshot::Sender<Refused>>,
    ) {
        if connection.spoken_version().is_modern() {
            listen(
                Arc::clone(&connection.link),
                connection.spoken_version(),
                json!({ "resourceSubscriptions": [uri] }),
                ready,
            )
            .await;
        } else {
            let answer = self.fetch(method::SUBSCRIBE, Object::default().with("uri", uri)).await;
            let is_refused = answer.is_err_and(|failure| failure.rpc_answer().is_some());
            // Dropping `ready` says that the server has agreed, so it is taken in either case.
            if let Some(ready) = ready
                && is_refused
            {
                ready.send(Refused).ok();
            }
        }
        pending().await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        // A modern subscription ends with its stream.
        if self.client.running().is_none_or(|connection| connection.spoken_version().is_modern()) {
            return;
        }
        let client = Arc::clone(&self.client);
        let params = Object::default().with("uri", &self.uri);
        self.client.context.farewell(async move {
            client.fetch(method::UNSUBSCRIBE, params).await.ok();
        });
    }
}
