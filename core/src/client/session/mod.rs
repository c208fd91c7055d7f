//! A server that a session runs for this process.
//!
//! The session has a [`Client`] of its own for it, which keeps the timers and decides what is sent
//! again. This side only passes requests on, and gets back what that client got.

mod reply;

use std::sync::{Arc, LazyLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub(crate) use reply::{PackedFailure, pack};

use super::bindings::Socket;
use super::exchange::{Deadline, Exchange, Extras, OnNotice, Received, Relay};
use super::link::Link;
use super::{Client, Connection, Context, Era};
use crate::base::json::Object;
use crate::model::{Failure, Listed, ToolDefinition};
use crate::ports::{ServerEntry, Sessions};
use crate::wire::{ProtocolVersion, method};

/// Where to ask whether a session runs this server.
pub(crate) struct SessionAccess {
    pub(crate) sessions: Arc<dyn Sessions>,
    /// Worked out on first use, since a command starts few of its servers.
    pub(crate) entry: LazyLock<ServerEntry, Box<dyn FnOnce() -> ServerEntry + Send>>,
}

/// How the server greeted the session.
#[derive(Serialize, Deserialize)]
pub(crate) struct ServerGreeting {
    result: Box<RawValue>,
    version: String,
    is_sse: bool,
    has_session: bool,
    era: Option<Era>,
}

/// A whole list, as the session has read it.
#[derive(Serialize, Deserialize)]
pub(crate) struct WholeList<Item> {
    pub(crate) items: Vec<Item>,
    pub(crate) warnings: Vec<String>,
    pub(crate) ttl: Option<std::time::Duration>,
}

/// Connects through a session. `None` if the server is to run in this process.
pub(super) async fn join(context: &Arc<Context>) -> Option<Result<Connection, Failure>> {
    let SessionAccess { sessions, entry } = context.session.as_ref()?;
    let streams = sessions.connect(entry).await?;
    let link = Link::to_session(context, Arc::new(Socket::new(context.runtime(), streams)));
    let greeting = ask(&link, method::DISCOVER, Object::default(), None, None).await;
    Some(greeting.map(|greeting| greeted(link, &greeting)))
}

fn greeted(link: Arc<Link>, greeting: &ServerGreeting) -> Connection {
    let version = ProtocolVersion::parse(&greeting.version).unwrap_or(ProtocolVersion::V2026_07_28);
    let era = if greeting.is_sse { Era::LegacySse } else { Era::Modern };
    let mut connection =
        Connection::new(link, era, version, &greeting.result).remembered_as(greeting.era);
    connection.server_has_session = greeting.has_session;
    connection
}

impl Connection {
    pub(crate) fn is_in_session(&self) -> bool {
        self.link.leads_to_session
    }

    /// What a session tells those who join it.
    pub(crate) fn greeting_to_pass_on(&self) -> ServerGreeting {
        ServerGreeting {
            result: self.greeting.clone(),
            version: self.version.to_string(),
            is_sse: self.is_sse,
            has_session: self.has_session(),
            era: self.era,
        }
    }

    /// Sends a request to the session, once.
    pub(crate) async fn ask_session<T: DeserializeOwned>(
        &self,
        method: &str,
        params: Object<'_>,
        relay: Option<&Relay>,
        on_notice: Option<&OnNotice<'_>>,
    ) -> Result<T, Failure> {
        ask(&self.link, method, params, relay, on_notice).await
    }

    /// Has the session cancel the call that it holds under `id`, when the guard is dropped.
    pub(crate) fn release_guard(&self, id: &str) -> ReleaseGuard {
        ReleaseGuard { link: Some(Arc::clone(&self.link)), id: id.to_owned() }
    }
}

async fn ask<T: DeserializeOwned>(
    link: &Arc<Link>,
    method: &str,
    params: Object<'_>,
    relay: Option<&Relay>,
    on_notice: Option<&OnNotice<'_>>,
) -> Result<T, Failure> {
    let extras = Extras { relay, ..Extras::default() };
    let version = Some(ProtocolVersion::V2026_07_28);
    let mut exchange = Exchange::begin(link, version, method, params, extras)?;
    // The session's own timers end the request. This one is for a session that hangs.
    let limits = link.board.context.limits();
    let longest = limits.total_timeout.saturating_add(limits.start_timeout);
    match exchange.wait(&mut Deadline::new(longest, longest), on_notice).await? {
        Received::Result(result) => reply::unpack(&result),
        Received::Asked(_) => Err(Failure::malformed("its session sent a request of its own")),
    }
}

pub(crate) struct ReleaseGuard {
    link: Option<Arc<Link>>,
    id: String,
}

impl ReleaseGuard {
    /// The call goes on, so there is nothing to cancel.
    pub(crate) fn disarm(mut self) {
        self.link = None;
    }
}

impl Drop for ReleaseGuard {
    fn drop(&mut self) {
        let Some(link) = self.link.take() else { return };
        let params = Object::default().with("id", &self.id);
        Arc::clone(&link.board.context).farewell(async move {
            ask::<()>(&link, method::SESSION_RELEASE, params, None, None).await.ok();
        });
    }
}

impl Client {
    /// The connection, if it leads to a session. It starts the server if that is the only way to know.
    pub(crate) async fn session(&self) -> Result<Option<Arc<Connection>>, Failure> {
        if self.context.session.is_none() {
            return Ok(None);
        }
        let connection = self.connect().await?;
        Ok(connection.is_in_session().then_some(connection))
    }

    /// The tool `name`, if a session runs this server now, and has a current list with it.
    pub(crate) async fn tool_from_session(
        &self,
        name: &str,
    ) -> Result<Option<ToolDefinition>, Failure> {
        let Some(SessionAccess { sessions, entry }) = &self.context.session else {
            return Ok(None);
        };
        if !sessions.is_warm(entry).await {
            return Ok(None);
        }
        let Some(session) = self.session().await? else { return Ok(None) };
        let params = Object::default().with("name", name);
        let sent =
            session.ask_session::<Option<Box<RawValue>>>(method::SESSION_TOOL, params, None, None);
        let Ok(Some(sent)) = sent.await else { return Ok(None) };
        Ok(ToolDefinition::read(&self.context.origin, &sent).ok())
    }

    pub(crate) fn is_running_in_session(&self) -> bool {
        self.context.session.is_some()
            && self.running().is_some_and(|connection| connection.is_in_session())
    }

    /// Reports that a call, a read or a prompt is about to be sent.
    pub(crate) fn note_use(&self) {
        if let Some(SessionAccess { sessions, entry }) = &self.context.session
            && (self.is_process() || self.running().is_some_and(|running| running.has_session()))
        {
            sessions.note_use(entry);
        }
    }
}
