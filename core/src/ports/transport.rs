//! Carrying JSON-RPC messages to one server and back.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::{self, BoxFuture, FutureExt};
use futures::stream::{self, BoxStream, StreamExt};
use http::HeaderMap;

use crate::base::reply_budget::Charge;
use crate::model::{Caller, Failure};
use crate::wire::{Message, ProtocolVersion};

/// Messages from a server. A failure is the last item.
pub type Messages = BoxStream<'static, Result<Message, Failure>>;

/// A connection to one server. Core brings stdio, HTTP and in-process ones; plug in another with
/// [`ServerSpec::custom`](crate::ServerSpec::custom).
///
/// A transport only moves messages. Matching replies to requests, timeouts and versions are the
/// client's work. Replies may come on either of two streams: the request's own, as with HTTP, or
/// one that all requests share, as with stdio.
///
/// ```
/// use futures::{StreamExt, executor::block_on, stream};
/// use pegboard_core::ports::{Messages, Outgoing, Transport};
/// use pegboard_core::wire::{Message, Response, RpcError};
///
/// /// A server that knows no method.
/// struct Refusing;
///
/// impl Transport for Refusing {
///     fn send(&self, outgoing: Outgoing) -> Messages {
///         let Message::Request(request) = outgoing.message else {
///             return stream::empty().boxed();
///         };
///         let error = RpcError::new(RpcError::METHOD_NOT_FOUND, "Method not found");
///         let response = Response { id: Some(request.id), outcome: Err(error) };
///         stream::iter([Ok(Message::Response(response))]).boxed()
///     }
/// }
///
/// let ping = Message::parse(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#).remove(0);
/// let reply = block_on(Refusing.send(Outgoing::new(ping, None)).next());
/// assert!(matches!(reply, Some(Ok(Message::Response(_)))));
/// ```
pub trait Transport: Send + Sync + 'static {
    /// Sends one message, once, when the stream is first polled, and gives what answers it.
    ///
    /// The stream ends empty if the message was delivered and needs no reply, or if its replies
    /// will come through [`incoming`](Self::incoming). Dropping it abandons the message.
    fn send(&self, outgoing: Outgoing) -> Messages;

    /// The stream that all requests share. It is asked for once, and its end closes the connection.
    fn incoming(&self) -> Messages {
        stream::pending().boxed()
    }

    /// The last lines that the server logged, to explain a failure.
    fn last_words(&self) -> Vec<String> {
        Vec::new()
    }

    /// The id of the server's process, if this transport started one.
    fn process_id(&self) -> Option<u32> {
        None
    }

    /// Whether the server keeps state for this connection, which is lost when it ends.
    fn has_session(&self) -> bool {
        false
    }

    /// Ends the connection in good order, within a few seconds. It may be called again.
    fn close(&self) -> BoxFuture<'_, ()> {
        future::ready(()).boxed()
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: Transport + ?Sized> Transport for Arc<T> {
    fn send(&self, outgoing: Outgoing) -> Messages {
        (**self).send(outgoing)
    }

    fn incoming(&self) -> Messages {
        (**self).incoming()
    }

    fn last_words(&self) -> Vec<String> {
        (**self).last_words()
    }

    fn process_id(&self) -> Option<u32> {
        (**self).process_id()
    }

    fn has_session(&self) -> bool {
        (**self).has_session()
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        (**self).close()
    }
}

/// A message on its way to a server.
#[derive(Debug)]
#[non_exhaustive]
pub struct Outgoing {
    /// The message.
    pub message: Message,
    /// The revision that it is written in. `initialize` has none, since it is what agrees on one.
    pub version: Option<ProtocolVersion>,
    /// The `Mcp-Param-*` headers of a tool call.
    pub param_headers: HeaderMap,
    /// Counts a large result that comes on the request's own stream.
    pub(crate) arrival: Option<Arc<Charge>>,
    /// Who a gateway sends it for. Only a server in this process is told.
    pub(crate) caller: Option<Caller>,
    pub(crate) departure: Departure,
    /// The tool, prompt or resource that the message names.
    pub(crate) name: Option<String>,
}

impl Outgoing {
    /// A message with no parameter headers.
    pub fn new(message: Message, version: Option<ProtocolVersion>) -> Self {
        let departure = Departure::default();
        Self {
            message,
            version,
            param_headers: HeaderMap::new(),
            arrival: None,
            caller: None,
            departure,
            name: None,
        }
    }
}

/// How a transport tells a message's sender that no byte of it has left yet. With a transport that
/// says nothing, the message counts as sent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Departure {
    is_held: Arc<AtomicBool>,
}

impl Departure {
    pub(crate) fn hold(&self) {
        self.is_held.store(true, Ordering::Release);
    }

    pub(crate) fn release(&self) {
        self.is_held.store(false, Ordering::Release);
    }

    /// This is final once the stream that [`Transport::send`] gave has been dropped.
    pub(crate) fn is_held(&self) -> bool {
        self.is_held.load(Ordering::Acquire)
    }
}
