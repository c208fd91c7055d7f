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
        self.connect().await.ok().filter(|connection| connection.declares("subscribe"))?;
        let subscription = {
            let mut all = lock(&self.subscriptions);
            all.retain(|_, subscription| subscription.strong_count() > 0);
            let subscription = all.get(uri).and_then(Weak::upgrade).unwrap_or_else(|| {
                let (ready, opened) = oneshot::channel();
                let task = Task::spawn(
                    self.context.runtime(),
                    Arc::clone(self).keep_subscribed(uri.to_owned(), Some(ready)),
                );
                Arc::new(Subscription {
                    client: Arc::clone(self),
                    uri: uri.to_owned(),
                    opened: opened.shared(),
                    _task: task,
                    _busy: self.context.busy(),
                })
            });
            all.insert(uri.to_owned(), Arc::downgrade(&subscription));
            subscription
        };
        let answer = within(
            self.context.runtime(),
            self.context.limits().timeout,
            subscription.opened.clone(),
        )
        .await;
        (answer != Some(Ok(Refused))).then_some(subscription)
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
        if connection.version.is_modern() {
            listen(
                Arc::clone(&connection.link),
                connection.version,
                json!({ "resourceSubscriptions": [uri] }),
                ready,
            )
            .await;
        } else {
            let answer = self.fetch(method::SUBSCRIBE, Object::default().with("uri", uri)).await;
            let is_refused = answer.is_err_and(|failure| failure.rpc_answer().is_some());
            if let Some(ready) = ready.filter(|_| is_refused) {
                ready.send(Refused).ok();
            }
        }
        pending().await
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let (client, params) = (Arc::clone(&self.client), Object::default().with("uri", &self.uri));
        if client.running().is_some_and(|connection| !connection.version.is_modern()) {
            self.client
                .context
                .farewell(async move { drop(client.fetch(method::UNSUBSCRIBE, params).await) });
        }
    }
}
