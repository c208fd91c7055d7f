//! A request from before 2026-07-28, put in modern terms, and its result put back.

use std::sync::{Arc, Mutex};

use async_lock::SemaphoreGuardArc;
use futures::{FutureExt, StreamExt};
use serde_json::value::RawValue;

use super::session::Session;
use super::{Inner, Replies};
use crate::base::json::{self, Object, to_raw};
use crate::base::sync::lock;
use crate::model::{Caller, Change, Checked, Topic};
use crate::ports::{Task, within};
use crate::server::inbound::{Inbound, Outcome, replies};
use crate::server::subscription::{Filter, MOST_URIS};
use crate::wire::{
    Message, Notification, ProtocolVersion, Request, Response, RpcError, meta, method,
};

impl Inner {
    /// The request's id for the access log, and its replies.
    pub(super) fn legacy(
        self: &Arc<Self>,
        session: &Arc<Session>,
        request: Request,
        caller: Caller,
        place: SemaphoreGuardArc,
    ) -> Result<(Option<String>, Replies), RpcError> {
        let (mut inbound, notes) = Inbound::new(request, caller, Arc::clone(&self.host));
        self.vet(&mut inbound)?;
        let mut declared = lock(&session.capabilities);
        if inbound.method == method::INITIALIZE {
            *declared = Some(to_raw(&inbound.params().object("capabilities").unwrap_or_default()));
        }
        inbound.capabilities = match (&*declared, &*inbound.method) {
            (Some(capabilities), _) => capabilities.clone(),
            (None, method::PING) => inbound.capabilities,
            (None, _) => {
                return Err(RpcError::invalid_params(format!(
                    "Send initialize first, or put {} in `_meta`",
                    meta::PROTOCOL_VERSION
                )));
            }
        };
        // No state is signed here, so none is taken from the caller.
        (inbound.state, inbound.view, inbound.tethers) = (None, None, Some(Mutex::default()));
        inbound.notes.log_level = Some(*lock(&session.log_level));
        let (endpoint, shared, id, request_id) = (
            Arc::clone(self),
            Arc::clone(session),
            inbound.id.clone(),
            inbound.watch.as_ref().map(|watch| watch.request_id.clone()),
        );
        let work = async move {
            let outcome = endpoint.answer_legacy(&shared, &mut inbound).await;
            inbound.conclude_with(&outcome);
            drop(place);
            outcome
        };
        Ok((request_id, session.track(&id, replies(id.clone(), notes, work.boxed()))))
    }

    async fn answer_legacy(
        self: &Arc<Self>,
        session: &Arc<Session>,
        inbound: &mut Inbound,
    ) -> Outcome {
        match &*inbound.method {
            method::INITIALIZE => return self.initialize(inbound).await,
            method::PING => {}
            method::SET_LEVEL => {
                *lock(&session.log_level) = inbound
                    .params()
                    .read("level")
                    .ok_or_else(|| RpcError::invalid_params("That is no log level"))?
            }
            method::SUBSCRIBE => {
                self.subscribe(session, &inbound.caller, Some(inbound.required("uri")?)).await?
            }
            method::UNSUBSCRIBE => drop(
                lock(&session.subscriptions).remove(&format!("uri {}", inbound.required("uri")?)),
            ),
            method::LISTEN => return Err(RpcError::no_such_method()),
            _ => {
                return match self.through_rounds(session, inbound).await {
                    Ok(result) => Ok(in_legacy_terms(&inbound.method, &result)),
                    Err(error)
                        if inbound.method == method::READ_RESOURCE
                            && error.code == RpcError::INVALID_PARAMS
                            && error.data.is_some() =>
                    {
                        Err(RpcError { code: RpcError::NO_SUCH_RESOURCE, ..error })
                    }
                    Err(error) => Err(error),
                };
            }
        }
        Ok(to_raw(&Object::default()))
    }

    async fn initialize(&self, inbound: &mut Inbound) -> Outcome {
        let asked = ProtocolVersion::parse(&inbound.required("protocolVersion")?);
        method::DISCOVER.clone_into(&mut inbound.method);
        let discovered = self.service.answer(inbound).await?;
        let discovered = Object::parse(&discovered).unwrap_or_default();
        let marks = discovered.object("_meta").unwrap_or_default();
        let result = Object::default()
            .with(
                "protocolVersion",
                &asked
                    .filter(|version| !version.is_modern())
                    .unwrap_or(ProtocolVersion::V2025_11_25),
            )
            .with_some("capabilities", discovered.get("capabilities"))
            .with_some("serverInfo", marks.get(meta::SERVER_INFO));
        Ok(to_raw(&result))
    }

    /// Each question becomes a request of our own, while theirs stays open.
    async fn through_rounds(&self, session: &Session, inbound: &mut Inbound) -> Outcome {
        let limits = &self.host.limits;
        for _ in 0..=limits.input_rounds {
            let result = self.service.answer(inbound).await?;
            let fields = Object::parse(&result).unwrap_or_default();
            if fields.text("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }
            let mut answers = Object::default();
            for (key, question) in
                fields.object("inputRequests").unwrap_or_default().members().collect::<Vec<_>>()
            {
                let question = Object::parse(question).unwrap_or_default();
                let (method, mut params) = (
                    question.text("method").unwrap_or_default(),
                    question.object("params").unwrap_or_default(),
                );
                if params.present("url").is_some() && params.present("elicitationId").is_none() {
                    params = params.with("elicitationId", key);
                }
                let is_for_a_person = method == method::ELICIT;
                let asked = session.ask(&inbound.notes, method, Some(to_raw(&params)));
                answers = match within(&*self.runtime, limits.pending_timeout, asked).await {
                    Some(Ok(answer)) => answers.with(key, &answer),
                    _ if is_for_a_person => answers.with(key, &Checked::bare("cancel").result),
                    _ => {
                        return Err(RpcError::new(
                            RpcError::INTERNAL_ERROR,
                            "The client didn't give what the server asked for",
                        ));
                    }
                };
            }
            inbound.params = to_raw(&inbound.params().with("inputResponses", &answers));
            inbound.state = fields.text("requestState");
        }
        Err(RpcError::new(
            RpcError::INTERNAL_ERROR,
            format!("It asked for input over {} times (limits.input_rounds)", limits.input_rounds),
        ))
    }

    /// Feeds the session's outbox from a subscription to one resource, or else to every list.
    pub(super) async fn subscribe(
        self: &Arc<Self>,
        session: &Arc<Session>,
        caller: &Caller,
        uri: Option<String>,
    ) -> Result<(), RpcError> {
        let key = uri.as_ref().map_or(String::new(), |uri| format!("uri {uri}"));
        let filter = Filter {
            topics: if uri.is_some() { Vec::new() } else { Topic::ALL.into() },
            uris: uri.into_iter().collect(),
        };
        let request = Request {
            id: 0.into(),
            method: method::LISTEN.to_owned(),
            params: Some(to_raw(&Object::default().with("notifications", &filter.to_json()))),
        };
        let (endpoint, (inbound, notes)) =
            (Arc::clone(self), Inbound::new(request, caller.clone(), Arc::clone(&self.host)));
        let mut heard = replies(
            inbound.id.clone(),
            notes,
            async move { endpoint.service.answer(&inbound).await }.boxed(),
        );
        match (heard.next().await, filter.uris.first()) {
            (Some(Message::Response(Response { outcome: Err(error), .. })), _) => {
                return Err(error);
            }
            (Some(Message::Notification(agreed)), Some(uri)) if !names_a_resource(&agreed) => {
                let error = RpcError::new(
                    RpcError::NO_SUCH_RESOURCE,
                    "Resource not found, or it can't be subscribed to",
                );
                return Err(error.with_data(&serde_json::json!({ "uri": uri })));
            }
            _ => {}
        }
        let listener = Arc::downgrade(session);
        let pass_on = async move {
            while let Some(Message::Notification(note)) = heard.next().await {
                if let Some((session, change)) = listener.upgrade().zip(Change::read(&note)) {
                    session.post(Message::Notification(change.to_notification(Object::default())));
                }
            }
        };
        let mut subscriptions = lock(&session.subscriptions);
        if subscriptions.len() > MOST_URIS {
            return Err(RpcError::invalid_params(format!(
                "A session subscribes to {MOST_URIS} resources at most"
            )));
        }
        subscriptions.insert(key, Task::spawn(&*self.runtime, pass_on));
        Ok(())
    }
}

fn names_a_resource(acknowledgement: &Notification) -> bool {
    acknowledgement
        .fields()
        .object("notifications")
        .is_some_and(|agreed| agreed.present("resourceSubscriptions").is_some())
}

/// Older SDKs refuse a whole result whose structured content, or its schema, is no object.
fn in_legacy_terms(method: &str, result: &RawValue) -> Box<RawValue> {
    let mut fields = Object::parse(result)
        .unwrap_or_default()
        .retaining(|name| !matches!(name, "resultType" | "ttlMs" | "cacheScope"));
    if method == method::LIST_TOOLS {
        fields = fields.changing("tools", |tools| {
            Some(to_raw(
                &json::array(tools)?.into_iter().map(without_odd_output_schema).collect::<Vec<_>>(),
            ))
        });
    } else if let Some(odd) = fields
        .get("structuredContent")
        .filter(|content| !content.get().starts_with('{'))
        .map(json::compact)
    {
        let has_blocks = fields.array("content").is_some_and(|blocks| !blocks.is_empty());
        fields = fields.without("structuredContent").with_some(
            "content",
            (!has_blocks).then(|| [serde_json::json!({ "type": "text", "text": odd })]),
        );
    }
    to_raw(&fields)
}

fn without_odd_output_schema(tool: &RawValue) -> Object<'_> {
    let tool = Object::parse(tool).unwrap_or_default();
    let is_object = tool
        .object("outputSchema")
        .is_some_and(|schema| schema.text("type").as_deref() == Some("object"));
    if is_object { tool } else { tool.without("outputSchema") }
}
