//! Listening to a modern server for changes to its lists and resources.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use serde_json::Value;

use super::connection::Connection;
use super::exchange::{Exchange, Extras};
use super::link::Link;
use crate::base::json::Object;
use crate::model::Topic;
use crate::ports::{Task, within};
use crate::wire::{Message, Notification, ProtocolVersion, method};

/// A listing made before the server acknowledges could miss a change, so the start waits this long.
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_secs(1);

/// The pause before a lost notification stream is opened again: longer after each failure in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.min(8))
}

impl Connection {
    /// Keeps a `subscriptions/listen` request open for as long as this connection lives.
    pub(super) async fn watch_lists(&mut self) {
        let context = &self.link.board.context;
        let flags: Vec<_> = Topic::ALL
            .into_iter()
            // A session also says when a restart has changed a list.
            .filter(|topic| self.announces(*topic) || self.is_in_session())
            .map(|topic| (topic.flag(), true))
            .collect();
        if !context.watch || flags.is_empty() {
            return;
        }
        let filter = Value::from_iter(flags);
        let (ready, acknowledged) = oneshot::channel();
        let listening = listen(Arc::clone(&self.link), self.spoken_version(), filter, Some(ready));
        self.watcher = Some(Task::spawn(context.runtime(), listening));
        within(context.runtime(), ACKNOWLEDGEMENT_WAIT, acknowledged).await;
    }
}

/// The server won't tell us of what we asked about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Refused;

/// Keeps a `subscriptions/listen` request for `filter` open, until the link ends or the server refuses.
///
/// A refusal is sent to `ready`. Otherwise that is dropped at the first acknowledgement.
pub(super) async fn listen(
    link: Arc<Link>,
    version: ProtocolVersion,
    filter: Value,
    mut ready: Option<oneshot::Sender<Refused>>,
) {
    let router = &link.board;
    let mut failures = 0;
    let params = Object::default().with("notifications", &filter);
    'listening: while let Ok(mut exchange) =
        Exchange::begin(&link, Some(version), method::LISTEN, params.clone(), Extras::default())
    {
        loop {
            match exchange.next().await {
                Ok(Message::Notification(note)) if note.method == method::ACKNOWLEDGED => {
                    failures = 0;
                    // Anything may have changed while no stream was open.
                    router.context.invalidate_lists();
                    if let Some(ready) = ready.take()
                        && leaves_out_resources(&filter, &note)
                    {
                        ready.send(Refused).ok();
                    }
                }
                Ok(Message::Notification(note)) => router.handle_notification(&note),
                Ok(Message::Request(request)) => router.answer_unattended(request),
                Ok(Message::Response(response)) if response.outcome.is_err() => break 'listening,
                Err(failure) if failure.rpc_answer().is_some() => break 'listening,
                Ok(Message::Response(_)) | Err(_) => break,
            }
        }
        // Neither the request nor whoever waits on `ready` should be held through the pause.
        drop(exchange);
        ready = None;
        router.context.runtime().sleep(backoff(failures)).await;
        failures += 1;
    }
    if let Some(ready) = ready {
        ready.send(Refused).ok();
    }
}

/// Whether `filter` asked for resources, and the server agreed to none.
fn leaves_out_resources(filter: &Value, acknowledgement: &Notification) -> bool {
    const URIS: &str = "resourceSubscriptions";
    if filter.get(URIS).is_none() {
        return false;
    }
    let fields = acknowledgement.fields();
    let Some(agreed) = fields.object("notifications") else { return false };
    agreed.array(URIS).unwrap_or_default().is_empty()
}
