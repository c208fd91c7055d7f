//! The HTTP+SSE transport of 2024-11-05: one GET stream brings every reply, and says where to POST.

use std::sync::{Arc, Mutex};

use futures::channel::oneshot;
use futures::future::{BoxFuture, FutureExt, Shared, TryFutureExt};
use futures::stream::{self, AbortHandle, StreamExt};
use http::{HeaderMap, StatusCode};
use url::Url;

use super::delivery;
use super::events::{Events, StreamItem};
use super::http_peer::HttpPeer;
use crate::base::sync::lock;
use crate::client::context::Context;
use crate::client::{Remote, request_headers};
use crate::model::{Failure, Refusal};
use crate::ports::{Messages, Outgoing, Transport};

pub(in crate::client) struct LegacySse {
    peer: Arc<HttpPeer>,
    /// Where to POST, once the stream has said so.
    endpoint: Shared<oneshot::Receiver<Url>>,
    /// Where the handshake's POST ended up, which a redirect may have changed.
    final_endpoint: Arc<Mutex<Option<Url>>>,
    incoming: Mutex<Option<Messages>>,
    abort_stream: AbortHandle,
}

impl LegacySse {
    pub(in crate::client) fn new(context: &Arc<Context>, remote: &Remote) -> Result<Self, Failure> {
        let peer = Arc::new(HttpPeer::new(context, remote)?);
        let (announce, endpoint) = oneshot::channel();
        let (incoming, abort_stream) =
            stream::abortable(open(Arc::clone(&peer), announce).try_flatten_stream());
        Ok(Self {
            peer,
            endpoint: endpoint.shared(),
            final_endpoint: Arc::default(),
            incoming: Mutex::new(Some(incoming.boxed())),
            abort_stream,
        })
    }
}

/// Opens the GET stream, sends the endpoint that it names to `announce`, and gives its messages.
async fn open(peer: Arc<HttpPeer>, announce: oneshot::Sender<Url>) -> Result<Messages, Failure> {
    let mut url = peer.remote.url.clone();
    let body = peer.get_events(&mut url, HeaderMap::new()).await?;
    let mut events = Events::shared(body, peer.context.limits().message_bytes);
    let endpoint = loop {
        match events.next(&peer).await {
            StreamItem::Endpoint(endpoint) => {
                break peer.on_this_server(&url, endpoint.trim());
            }
            StreamItem::Message(_) => {}
            StreamItem::Closed(failure) | StreamItem::Unreadable(failure) => return Err(failure),
        }
    };
    let endpoint = endpoint
        .ok_or_else(|| Failure::malformed("its event stream names an endpoint on another host"))?;
    announce.send(endpoint).ok();
    let messages = stream::unfold((peer, events), async |(peer, mut events)| {
        let next = loop {
            match events.next(&peer).await {
                StreamItem::Message(message) => break Ok(message),
                StreamItem::Endpoint(_) => {}
                StreamItem::Closed(failure) | StreamItem::Unreadable(failure) => {
                    break Err(failure);
                }
            }
        };
        Some((next, (peer, events)))
    });
    Ok(messages.boxed())
}

impl Transport for LegacySse {
    fn send(&self, outgoing: Outgoing) -> Messages {
        let peer = Arc::clone(&self.peer);
        let endpoint = self.endpoint.clone();
        let final_endpoint = Arc::clone(&self.final_endpoint);
        delivery(async move {
            // If the stream never opened, its own failure is the one that the request gets.
            let Ok(endpoint) = endpoint.await else { return Ok(()) };
            let url = lock(&final_endpoint).clone().unwrap_or(endpoint);
            let on_move = |to| *lock(&final_endpoint) = Some(to);
            let sent = peer.post(url, request_headers(&outgoing), outgoing, on_move).await;
            match sent.map_err(Failure::from) {
                Ok(_) => Ok(()),
                Err(failure) if failure.status() == Some(StatusCode::NOT_FOUND) => {
                    Err(failure.refused(Refusal::SessionExpired))
                }
                Err(failure) => Err(failure),
            }
        })
    }

    fn incoming(&self) -> Messages {
        lock(&self.incoming).take().unwrap_or_else(|| stream::empty().boxed())
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        async { self.abort_stream.abort() }.boxed()
    }
}
