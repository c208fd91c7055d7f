//! A 2026-07-28 request, which stands alone.

use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{Either, select};
use http::{HeaderMap, HeaderName};
use serde_json::json;

use super::{Accepted, Inner, Permit, call_rate};
use crate::base::json::{Object, to_raw};
use crate::base::text::unix_millis;
use crate::model::Caller;
use crate::server::inbound::{Inbound, Outcome, replies};
use crate::server::tasking::TaskOffer;
use crate::server::{results, subscription};
use crate::wire::{self, ProtocolVersion, Request, RpcError, meta, method, single_header};

/// Whether its body says that it is modern. On HTTP a header may say so too.
pub(super) fn is_modern(request: &Request) -> bool {
    let params = request.params.as_deref().and_then(Object::parse).unwrap_or_default();
    request.method == method::DISCOVER
        || params.object("_meta").is_some_and(|meta| meta.get(meta::PROTOCOL_VERSION).is_some())
}

impl Inner {
    /// An error is a refusal before dispatch.
    pub(super) fn accept_modern(
        self: &Arc<Self>,
        request: Request,
        caller: Caller,
        headers: Option<HeaderMap>,
        permit: Permit,
    ) -> Result<Accepted, RpcError> {
        let (mut inbound, notes) = self.checked_inbound(request, caller)?;
        inbound.headers = headers;
        inbound.tasking.offer = TaskOffer::IfDeclared;
        if let Err(error) = check_envelope(&inbound) {
            inbound.conclude("rpc-error");
            return Err(error);
        }

        let id = inbound.id.clone();
        let request_id = inbound.request_id();
        let arrival = Arc::clone(&inbound.arrival);
        let endpoint = Arc::clone(self);
        let work = async move {
            let outcome = endpoint.shutdown.run(endpoint.answer_modern(&mut inbound)).await;
            inbound.conclude_with(&outcome);
            outcome
        };
        let replies = self.replies(replies(id.clone(), notes, work.boxed()), permit, arrival);
        Ok(Accepted { id, request_id, replies })
    }

    /// Asks the service. `requestState` is verified on its way in, and signed on its way out.
    async fn answer_modern(self: &Arc<Self>, inbound: &mut Inbound) -> Outcome {
        let now = || unix_millis(self.runtime.wall_time());
        if let Some(signed) = &inbound.state {
            inbound.state = call_rate::without_nonce(self.seal.verify(inbound, signed, now())?);
        }
        if self.is_task_method(&inbound.method) {
            return Box::pin(self.answer_task_method(inbound)).await;
        }
        if inbound.method == method::LISTEN {
            self.check_listening_to_tasks(inbound)?;
            return match select(self.service.answer(inbound), pin!(self.shutdown.wait())).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right(_) => Ok(subscription::ended(inbound)),
            };
        }
        let mut result = self.service.answer(inbound).await?;
        if let Some(continuation) = inbound.tasking.take_continuation() {
            result = Box::pin(self.answer_with_task(inbound, continuation)).await?;
        }
        if !results::is_input_required(&result) {
            return Ok(result);
        }
        let fields = Object::parse(&result).unwrap_or_default();
        let state = match fields.text("requestState") {
            state if self.call_rate.is_some() => call_rate::with_nonce(state, &*self.runtime),
            Some(state) => state,
            None => return Ok(result),
        };
        Ok(to_raw(&fields.with("requestState", &self.seal.sign(inbound, &state, now()))))
    }
}

/// Checks what a modern request must have in its `_meta`, and that its headers say the same.
fn check_envelope(inbound: &Inbound) -> Result<(), RpcError> {
    let envelope = &inbound.envelope;
    let lacks = |key| RpcError::invalid_params(format!("`_meta` must have {key}"));
    let Some(version) = &envelope.version else {
        return Err(lacks(meta::PROTOCOL_VERSION));
    };
    if !envelope.has_capabilities {
        return Err(lacks(meta::CLIENT_CAPABILITIES));
    }
    check_header(inbound, &wire::PROTOCOL_VERSION, version)?;
    if !ProtocolVersion::parse(version).is_some_and(ProtocolVersion::is_modern) {
        let data = json!({ "supported": ProtocolVersion::ALL, "requested": version });
        let error = RpcError::new(RpcError::UNSUPPORTED_VERSION, "Unsupported protocol version");
        return Err(error.with_data(&data));
    }
    check_header(inbound, &wire::METHOD, &inbound.method)?;
    if let Some(name) = wire::name_in(&inbound.method, &inbound.params()) {
        check_header(inbound, &wire::NAME, &name)?;
    }
    if envelope.has_log_level && inbound.notes.log_level.is_none() {
        return Err(RpcError::invalid_params("That is no log level"));
    }
    Ok(())
}

/// A request on stdio has no headers, and passes.
fn check_header(inbound: &Inbound, header: &HeaderName, expected: &str) -> Result<(), RpcError> {
    if let Some(headers) = &inbound.headers
        && single_header(headers, header).as_deref() != Some(expected)
    {
        let message = format!("The header {header} is missing, or doesn't match the body");
        return Err(RpcError::new(RpcError::HEADER_MISMATCH, message));
    }
    Ok(())
}
