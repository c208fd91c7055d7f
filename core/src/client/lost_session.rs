//! Finding out whether a 401 with no `WWW-Authenticate` means that the server has lost our session.
//!
//! Some servers answer an unknown session id that way. But so does a tool that refuses one call, a
//! server whose token has expired, and one that can't check keys for a moment. After those the
//! session must be kept, with all that the server holds in it.

use std::sync::Arc;

use super::exchange::{Deadline, Extras};
use super::handshake::Handshake;
use super::{Client, Connection, Ending};
use crate::base::json::Object;
use crate::wire::method;

impl Client {
    /// Retires `connection` if the server has lost its session, and says whether that was so.
    pub(super) async fn retire_if_session_is_lost(&self, connection: &Connection) -> bool {
        if !connection.has_session() {
            return false;
        }
        // Requests that were refused together need only one of them to find out.
        let _turn = connection.checking_session.lock().await;
        if connection.run().ending() == Some(Ending::SessionExpired) {
            return true;
        }
        // The second ping is for an outage that ended, or a token that was renewed, in between.
        let is_lost = self.refuses_ping(connection).await
            && self.new_session_works().await
            && self.refuses_ping(connection).await;
        if is_lost {
            connection.retire(Ending::SessionExpired);
        }
        is_lost
    }

    /// Tries a session on the side, with the credential as it is, and ends it again.
    async fn new_session_works(&self) -> bool {
        let handshake = Handshake { context: &self.context, endpoint: &self.endpoint };
        let Ok(trial) = handshake.run(self.era()).await else { return false };
        let works = !self.refuses_ping(&trial).await;
        // A link that saw its transport close would report the server as failed.
        let transport = Arc::clone(&trial.link.board.transport);
        drop(trial);
        transport.close().await;
        works
    }

    async fn refuses_ping(&self, connection: &Connection) -> bool {
        let Ok(mut ping) = connection.begin(method::PING, Object::default(), Extras::default())
        else {
            return true;
        };
        let limits = self.context.limits();
        let mut deadline = Deadline::new(limits.timeout, limits.total_timeout);
        ping.result(&mut deadline).await.is_err_and(|failure| failure.refusal().is_some())
    }
}
