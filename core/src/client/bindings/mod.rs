//! The transports that core builds from its lower ports.

mod child;
mod cookies;
mod events;
mod http_peer;
mod launch;
mod legacy_sse;
mod outbox;
mod socket;
mod stdio;
mod streamable_http;

pub(super) use legacy_sse::LegacySse;
pub(super) use socket::Socket;
pub(super) use stdio::Stdio;
pub(super) use streamable_http::StreamableHttp;

use futures::{StreamExt, TryFutureExt, stream};

use crate::model::Failure;
use crate::ports::Messages;

/// The replies to a message that has none of its own: nothing, or why it wasn't delivered.
fn delivery(sent: impl Future<Output = Result<(), Failure>> + Send + 'static) -> Messages {
    sent.map_ok(|()| stream::empty()).try_flatten_stream().boxed()
}
