//! A [`Server`] as a transport, for a client in the same process.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};

use super::inbound::{Host, Inbound, replies};
use super::{Caller, Server};
use crate::base::limits::Limits;
use crate::ports::{Messages, Outgoing, Runtime, Transport};
use crate::wire::Message;

struct InProcess {
    server: Server,
    host: Arc<Host>,
}

impl Server {
    /// A function that connects a toolkit to this server.
    pub(crate) fn on(
        self,
        runtime: Arc<dyn Runtime>,
        limits: &Limits,
    ) -> Arc<dyn Fn() -> Arc<dyn Transport> + Send + Sync> {
        let host = Host::behind_gate(Some(runtime), limits.clone());
        Arc::new(move || Arc::new(InProcess { server: self.clone(), host: Arc::clone(&host) }))
    }
}

impl Transport for InProcess {
    fn send(&self, outgoing: Outgoing) -> Messages {
        // A cancellation needs no handling: dropping the request's stream has done that already.
        let Message::Request(request) = outgoing.message else { return stream::empty().boxed() };
        let caller = outgoing.caller.unwrap_or_else(Caller::owner);
        let (inbound, notes) = Inbound::new(request, caller, Arc::clone(&self.host));
        let id = inbound.id.clone();
        let server = self.server.clone();
        let work = async move { server.dispatch(&inbound).await };
        replies(id, notes, work.boxed()).map(Ok).boxed()
    }
}

/// For a transport of your own to pass messages on to. The caller is the owner.
impl Transport for Server {
    fn send(&self, outgoing: Outgoing) -> Messages {
        let host = Host::behind_gate(None, Limits::default());
        InProcess { server: self.clone(), host }.send(outgoing)
    }
}
