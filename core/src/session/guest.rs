//! One connection to a session, and the answers to its requests.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use futures::future::{BoxFuture, FutureExt};
use serde_json::value::RawValue;

use super::Session;
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::calls::CancelGuard;
use crate::client::{ListHints, WholeList, pack};
use crate::model::{Caller, Error, Failure, Listed, ToolDefinition};
use crate::roster::{Demand, Instance, Need};
use crate::server::{Inbound, Outcome, Service};
use crate::wire::{RpcError, method};

/// Who is at the other end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GuestKind {
    /// All of a session's commands are one caller.
    Command,
    /// Each gateway is a caller of its own.
    Gateway,
}

pub(super) struct Guest {
    pub(super) session: Session,
    pub(super) label: String,
    pub(super) fingerprint: String,
    pub(super) caller: Caller,
    /// Its parked calls, which end with its connection.
    pub(super) held: Mutex<HashMap<String, CancelGuard>>,
}

impl Guest {
    pub(super) fn new(
        session: Session,
        label: String,
        fingerprint: String,
        kind: GuestKind,
    ) -> Self {
        static GATEWAYS: AtomicU64 = AtomicU64::new(0);
        let caller = match kind {
            GuestKind::Command => Caller::owner(),
            GuestKind::Gateway => {
                Caller::new(format!("gateway {}", GATEWAYS.fetch_add(1, Ordering::Relaxed)), ["*"])
            }
        };
        Self { session, label, fingerprint, caller, held: Mutex::default() }
    }

    /// The guest's server, unless a new config has changed its entry.
    pub(super) fn server(&self) -> Result<Arc<Instance>, Failure> {
        let roster = self.session.engine.registry.roster();
        match roster.servers.named(&self.label).and_then(|upstream| upstream.shared()) {
            Ok(server) if server.fingerprint() == self.fingerprint => Ok(Arc::clone(server)),
            Ok(_) => Err(Failure::transport("its entry has just changed").not_run().explained()),
            Err(error) => Err(as_failure(error)),
        }
    }

    async fn greet(&self) -> Result<impl serde::Serialize, Failure> {
        let server = self.server()?;
        server.stop_if_edited().await;
        Ok(server.client.connect().await?.greeting_to_pass_on())
    }

    /// The tools come from the catalogue, so that a call doesn't wait for its server to list them.
    async fn list_tools(&self, inbound: &Inbound) -> Result<Box<RawValue>, Failure> {
        let hints = inbound.params().read::<ListHints>("hints");
        let is_renewal = hints.is_some_and(|hints| hints.is_renewal);
        let need = if is_renewal { Need::Renewed } else { Need::Running };
        let served = self.server()?.tools(Demand::named(need)).await;
        let list = match (served.snapshot, served.failure) {
            (_, Some(failure)) => return Err(failure),
            (Some(list), None) => list,
            (None, None) => return Err(Failure::transport("its session has no list of its tools")),
        };
        let items: Vec<_> = list.items.iter().map(Listed::as_sent).collect();
        Ok(pack(Ok(WholeList { items, warnings: list.warnings.to_vec(), ttl: list.ttl })))
    }

    /// One tool, if that takes no listing, and the guest need not compare it with the pin.
    pub(super) async fn current_tool(&self, name: &str) -> Option<ToolDefinition> {
        let server = self.server().ok()?;
        // Its list is about to be another.
        if server.client.has_old_code() {
            return None;
        }
        let tools = server.current_tools().await?.items;
        tools.iter().find(|tool| tool.name() == name && !tool.needs_review()).cloned()
    }

    /// Sends on a request that changes nothing, such as one for a page of prompts.
    async fn fetch(&self, inbound: &Inbound) -> Result<Box<RawValue>, Failure> {
        self.server()?.client.fetch(&inbound.method, inbound.params().without("_meta")).await
    }

    /// The guest polls as it would a modern server, whatever this one's era.
    async fn ask_about_task(&self, inbound: &Inbound) -> Result<Box<RawValue>, Failure> {
        let client = &self.server()?.client;
        let params = inbound.params();
        let id = params.text("taskId").unwrap_or_default();
        match &*inbound.method {
            method::GET_TASK => return Ok(to_raw(&client.get_task(&id, None).await?)),
            method::CANCEL_TASK => client.cancel_task(&id, None).await?,
            _ => {
                let answers = params.get("inputResponses").unwrap_or(RawValue::NULL);
                client.update_task(&id, answers, None).await?;
            }
        }
        Ok(to_raw(&Object::default()))
    }

    fn release(&self, inbound: &Inbound) -> Result<Box<RawValue>, RpcError> {
        let _cancelled = lock(&self.held).remove(&inbound.required("id")?);
        Ok(pack(Ok(())))
    }

    async fn dispatch(&self, inbound: &Inbound) -> Outcome {
        match &*inbound.method {
            method::SESSION_RUN => Ok(pack(Ok(self.run(inbound).await?))),
            method::SESSION_TOOL => {
                let name = inbound.required("name")?;
                Ok(pack(Ok(self.current_tool(&name).await)))
            }
            method::SESSION_RELEASE => self.release(inbound),
            method::GET_TASK | method::UPDATE_TASK | method::CANCEL_TASK => {
                Ok(pack(self.ask_about_task(inbound).await))
            }
            method::DISCOVER => Ok(pack(self.greet().await)),
            method::LIST_TOOLS => Ok(self
                .list_tools(inbound)
                .await
                .unwrap_or_else(|failure| pack::<()>(Err(failure)))),
            method::LISTEN => self.session.gateway.answer(inbound).await,
            // Only a job is admitted.
            other if method::runs_something(other) => Err(RpcError::no_such_method()),
            _ => Ok(pack(self.fetch(inbound).await)),
        }
    }
}

impl Service for Guest {
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome> {
        self.dispatch(inbound).boxed()
    }
}

/// The guest has made the same checks, so any other error comes of a change in the meantime.
pub(super) fn as_failure(error: Error) -> Failure {
    match error {
        Error::Server(failure) => failure,
        Error::Unfinished { cause } => Failure::transport(format!("its session says: {cause}")),
        other => Failure::transport(format!("its session says: {other}")).not_run().explained(),
    }
}
