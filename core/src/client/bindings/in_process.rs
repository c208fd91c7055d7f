//! A server in this process, reached by function calls.

use futures::{StreamExt, stream};

use crate::ports::{Messages, Outgoing, Transport};
use crate::server::Server;
use crate::wire::Message;

impl Transport for Server {
    fn send(&self, outgoing: Outgoing) -> Messages {
        match outgoing.message {
            Message::Request(request) => self.respond(request).map(Ok).boxed(),
            // Dropping a request's stream has cancelled it already.
            Message::Notification(_) | Message::Response(_) => stream::empty().boxed(),
        }
    }
}
