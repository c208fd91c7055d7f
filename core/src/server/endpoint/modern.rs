//! A 2026-07-28 request, which stands alone.

use std::pin::pin;
use std::sync::Arc;

use async_lock::SemaphoreGuardArc;
use futures::FutureExt;
use futures::future::{Either, select};
use http::HeaderMap;
use serde_json::json;

use super::{Inner, Replies};
use crate::base::json::{self, Object, to_raw};
use crate::base::text::unix_millis;
use crate::model::Caller;
use crate::server::inbound::{Inbound, Outcome, replies};
use crate::server::subscription;
use crate::wire::{self, ProtocolVersion, Request, RpcError, meta, method, single_header};

/// Whether its body says that it is modern. On HTTP a header may say so too.
pub(super) fn is_modern(request: &Request) -> bool {
    let params = request.params.as_deref().and_then(Object::parse).unwrap_or_default();
    request.method == method::DISCOVER
        || params.object("_meta").is_some_and(|marks| marks.get(meta::PROTOCOL_VERSION).is_some())
}

impl Inner {
    /// The request's id for the access log, and its replies. An error is a refusal before dispatch.
    pub(super) fn modern(
        self: &Arc<Self>,
        request: Request,
        caller: Caller,
        headers: Option<HeaderMap>,
        place: SemaphoreGuardArc,
    ) -> Result<(Option<String>, Replies), RpcError> {
        let (mut inbound, notes) = Inbound::new(request, caller, Arc::clone(&self.host));
        inbound.headers = headers;
        self.vet(&mut inbound)?;
        check_envelope(&inbound).inspect_err(|_| inbound.conclude("rpc-error"))?;
        let (endpoint, id, request_id) = (
            Arc::clone(self),
            inbound.id.clone(),
            inbound.watch.as_ref().map(|watch| watch.request_id.clone()),
        );
        let work = async move {
            let outcome = endpoint.answer_sealed(&mut inbound).await;
            inbound.conclude_with(&outcome);
            drop(place);
            outcome
        };
        Ok((request_id, replies(id, notes, work.boxed())))
    }

    async fn answer_sealed(&self, inbound: &mut Inbound) -> Outcome {
        let now = || unix_millis(self.runtime.wall_time());
        inbound.state = inbound
            .state
            .as_ref()
            .map(|sealed| self.seal.open(inbound, sealed, now()))
            .transpose()?;
        let inbound = &*inbound;
        if inbound.method == method::LISTEN {
            return match select(self.service.answer(inbound), pin!(self.closing.1.recv())).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right(_) => Ok(subscription::ended(inbound)),
            };
        }
        let result = self.service.answer(inbound).await?;
        // Services write `resultType` first in this one kind of result, which spares parsing the others.
        if !result.get().starts_with(r#"{"resultType":"input_required""#) {
            return Ok(result);
        }
        let seal = |state: &_| Some(to_raw(&self.seal.close(inbound, &json::text(state)?, now())));
        Ok(to_raw(&Object::parse(&result).unwrap_or_default().changing("requestState", seal)))
    }
}

fn check_envelope(inbound: &Inbound) -> Result<(), RpcError> {
    let params = inbound.params();
    let marks = params.object("_meta").unwrap_or_default();
    let lacks = |key| RpcError::invalid_params(format!("`_meta` must have {key}"));
    let version =
        marks.text(meta::PROTOCOL_VERSION).ok_or_else(|| lacks(meta::PROTOCOL_VERSION))?;
    marks.object(meta::CLIENT_CAPABILITIES).ok_or_else(|| lacks(meta::CLIENT_CAPABILITIES))?;
    let agrees = |header, expected: &str| match &inbound.headers {
        Some(headers) if single_header(headers, &header).as_deref() != Some(expected) => {
            Err(RpcError::new(
                RpcError::HEADER_MISMATCH,
                format!("The header {header} is missing, or doesn't match the body"),
            ))
        }
        _ => Ok(()),
    };
    agrees(wire::PROTOCOL_VERSION, &version)?;
    if !ProtocolVersion::parse(&version).is_some_and(ProtocolVersion::is_modern) {
        let error = RpcError::new(RpcError::UNSUPPORTED_VERSION, "Unsupported protocol version");
        return Err(
            error.with_data(&json!({ "supported": ProtocolVersion::ALL, "requested": version }))
        );
    }
    agrees(wire::METHOD, &inbound.method)?;
    wire::name_in(&inbound.method, &params).map_or(Ok(()), |name| agrees(wire::NAME, &name))?;
    if marks.present(meta::LOG_LEVEL).is_some() && inbound.notes.log_level.is_none() {
        return Err(RpcError::invalid_params("That is no log level"));
    }
    Ok(())
}
