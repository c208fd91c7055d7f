//! Hearing from a modern server that its tools have changed.

use std::sync::Arc;
use std::time::Duration;

use futures::channel::oneshot;
use http::HeaderMap;
use serde_json::json;

use super::connection::Connection;
use super::exchange::Exchange;
use super::link::Link;
use crate::task::{Task, within};
use crate::wire::json::Object;
use crate::wire::{Message, ProtocolVersion};

/// A listing made before the server acknowledges could miss a change, so the start waits this long.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(1);

/// The pause before a lost notification stream is opened again: longer after each failure in a row.
pub(super) fn backoff(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.min(8))
}

impl Connection {
    /// Keeps a `subscriptions/listen` request open for as long as this connection lives.
    pub(super) async fn watch_tools(&mut self) {
        let context = &self.link.board.context;
        if context.watch && self.version.is_modern() && self.announces_tool_changes {
            let (ready, acknowledged) = oneshot::channel();
            self.watcher = Some(Task::spawn(
                context.runtime(),
                listen(Arc::clone(&self.link), self.version, ready),
            ));
            within(context.runtime(), ACKNOWLEDGEMENT, acknowledged).await;
        }
    }
}

async fn listen(link: Arc<Link>, version: ProtocolVersion, ready: oneshot::Sender<()>) {
    let (board, mut ready, mut failures) = (&link.board, Some(ready), 0);
    let params = Object::default().with("notifications", &json!({ "toolsListChanged": true }));
    while let Ok(mut exchange) = Exchange::begin(
        &link,
        Some(version),
        "subscriptions/listen",
        params.clone(),
        HeaderMap::new(),
    ) {
        loop {
            match exchange.next().await {
                Ok(Message::Notification(note))
                    if note.method == "notifications/subscriptions/acknowledged" =>
                {
                    failures = 0;
                    // Anything may have changed while no stream was open.
                    board.context.tools_changed();
                    ready = None;
                }
                Ok(Message::Notification(note)) => board.notice(&note),
                Ok(Message::Request(request)) => board.answer_unattended(request),
                Ok(Message::Response(response)) if response.outcome.is_err() => return,
                Err(failure) if failure.rpc_answer().is_some() => return,
                Ok(Message::Response(_)) | Err(_) => break,
            }
        }
        drop((exchange, ready.take()));
        board.context.runtime().sleep(backoff(failures)).await;
        failures += 1;
    }
}
