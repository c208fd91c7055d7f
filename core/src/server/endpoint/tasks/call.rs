//! A task's request, written out so that it can be answered apart from the one that began it.

use std::sync::{Arc, Mutex};

use async_channel::Receiver;
use serde_json::value::RawValue;

use super::id::TaskId;
use super::store::{Data, TaskStore};
use crate::base::json::{Object, to_raw};
use crate::model::Caller;
use crate::server::inbound::{Host, Inbound};
use crate::server::tasking::TaskOffer;
use crate::wire::{Message, Request, meta, method};

/// The `params` of a 2026-07-28 request that says what `inbound` says, less its answers.
pub(super) fn params_of(inbound: &Inbound) -> Box<RawValue> {
    let params = inbound.params();
    let client = inbound.client_name().map(|name| Object::default().with("name", name));
    let meta = params
        .object("_meta")
        .unwrap_or_default()
        .with_raw(meta::CLIENT_CAPABILITIES, &inbound.capabilities)
        .with_some(meta::CLIENT_INFO, client)
        .without(meta::VIEW)
        .with_some(meta::VIEW, inbound.only_server.as_ref())
        // Progress becomes the task's status message.
        .with("progressToken", &0);
    let meta = to_raw(&meta);
    let arguments = inbound.arguments();
    let params = params
        .retaining(|name| !matches!(name, "task" | "inputResponses" | "requestState"))
        .with_raw("arguments", &arguments)
        .with_raw("_meta", &meta)
        .with_some("requestState", inbound.state.as_ref());
    to_raw(&params)
}

/// The request that a task runs, and its notifications.
pub(super) fn inbound_of(
    params: Box<RawValue>,
    caller: &Caller,
    host: &Arc<Host>,
) -> (Inbound, Receiver<Message>) {
    let request =
        Request { id: 0.into(), method: method::CALL_TOOL.to_owned(), params: Some(params) };
    let (mut inbound, notes) = Inbound::new(request, caller.clone(), Arc::clone(host));
    inbound.tasking.offer = TaskOffer::Running;
    inbound.guards = Some(Mutex::default());
    (inbound, notes)
}

/// Stores the request for other replicas, and gives its size. Without that the task only can't move.
pub(super) async fn save(store: &TaskStore, id: &TaskId, inbound: &Inbound) -> Option<u64> {
    let params = params_of(inbound).get().into();
    store.put_data(id, Data::Call, params, &inbound.caller).await.ok()
}
