//! Answering a request from before 2026-07-28 with a service that knows only that revision.

use std::sync::{Arc, Mutex};

use futures::FutureExt;
use serde_json::value::RawValue;

use super::legacy_results::{legacy_capabilities, legacy_error, legacy_result};
use super::session::{Greeting, Session, Subscription};
use super::{Accepted, Inner, Permit};
use crate::base::json::{Object, to_raw};
use crate::base::sync::lock;
use crate::model::{Caller, Checked};
use crate::ports::within;
use crate::server::inbound::{Inbound, Outcome, replies};
use crate::wire::{ProtocolVersion, Request, RpcError, meta, method};

impl Inner {
    /// An error is a refusal before dispatch.
    pub(super) fn accept_legacy(
        self: &Arc<Self>,
        session: &Arc<Session>,
        request: Request,
        caller: Caller,
        permit: Permit,
    ) -> Result<Accepted, RpcError> {
        let (mut inbound, notes) = self.checked_inbound(request, caller)?;
        apply_session(&mut inbound, session)?;

        let id = inbound.id.clone();
        let request_id = inbound.request_id();
        let arrival = Arc::clone(&inbound.arrival);
        let endpoint = Arc::clone(self);
        let own_session = Arc::clone(session);
        let work = async move {
            let answer = endpoint.answer_legacy(&own_session, &mut inbound);
            let outcome = endpoint.shutdown.run(answer).await;
            inbound.conclude_with(&outcome);
            outcome
        };
        let replies = self.replies(replies(id.clone(), notes, work.boxed()), permit, arrival);
        Ok(Accepted { replies: session.track(&id, replies), id, request_id })
    }

    /// The methods that 2026-07-28 no longer has are answered here, and the rest by the service.
    async fn answer_legacy(
        self: &Arc<Self>,
        session: &Arc<Session>,
        inbound: &mut Inbound,
    ) -> Outcome {
        let empty_result = || Ok(to_raw(&Object::default()));
        match &*inbound.method {
            method::INITIALIZE => self.initialize(inbound).await,
            method::PING => empty_result(),
            method::SET_LEVEL => {
                let Some(level) = inbound.params().read("level") else {
                    return Err(RpcError::invalid_params("That is no log level"));
                };
                *lock(&session.log_level) = level;
                empty_result()
            }
            method::SUBSCRIBE => {
                let subscription = Subscription::Resource(inbound.required("uri")?);
                self.subscribe(session, &inbound.caller, subscription).await?;
                empty_result()
            }
            method::UNSUBSCRIBE => {
                let subscription = Subscription::Resource(inbound.required("uri")?);
                lock(&session.subscriptions).remove(&subscription);
                empty_result()
            }
            method::LISTEN => Err(RpcError::no_such_method()),
            _ if self.is_about_tasks(session, inbound) => {
                Box::pin(self.answer_about_tasks(session, inbound)).await
            }
            _ => match self.run_rounds(session, inbound).await {
                Ok(result) => Ok(legacy_result(&inbound.method, &result)),
                Err(error) => Err(legacy_error(&inbound.method, error)),
            },
        }
    }

    /// Answers `initialize` from the service's `server/discover`.
    async fn initialize(&self, inbound: &mut Inbound) -> Outcome {
        let version = agreed_version(&inbound.required("protocolVersion")?);
        method::DISCOVER.clone_into(&mut inbound.method);
        let discovered = self.service.answer(inbound).await?;
        let discovered = Object::parse(&discovered).unwrap_or_default();
        let meta = discovered.object("_meta").unwrap_or_default();
        let capabilities = discovered.object("capabilities");
        let capabilities = capabilities.map(|declared| legacy_capabilities(declared, version));
        let result = Object::default()
            .with("protocolVersion", &version)
            .with_some("capabilities", capabilities)
            .with_some("serverInfo", meta.get(meta::SERVER_INFO))
            .with_some("instructions", discovered.get("instructions"));
        Ok(to_raw(&result))
    }

    /// Asks the service until it has a final result. Each of its questions becomes a request of our
    /// own to the caller, while theirs stays open.
    pub(super) async fn run_rounds(&self, session: &Session, inbound: &mut Inbound) -> Outcome {
        let limit = self.host.limits.input_rounds;
        for _ in 0..=limit {
            let result = self.service.answer(inbound).await?;
            let fields = Object::parse(&result).unwrap_or_default();
            if fields.text("resultType").as_deref() != Some("input_required") {
                return Ok(result);
            }
            // No other result should wait for a person to answer.
            inbound.arrival.clear();
            let questions = fields.object("inputRequests").unwrap_or_default();
            let questions: Vec<_> = questions.members().collect();
            let mut answers = Object::default();
            for (key, question) in questions {
                let answer = match self.ask_caller(session, inbound, key, question).await {
                    Some(answer) => answer,
                    None => in_place_of_an_answer(question)?,
                };
                answers = answers.with(key, &answer);
            }
            inbound.begin_round(&to_raw(&answers), fields.text("requestState"));
            // The answers may have come with a token that grants less.
            if let Some(latest) = &*lock(&session.caller) {
                inbound.caller = latest.clone();
            }
        }
        let message = format!("It asked for input over {limit} times (limits.input_rounds)");
        Err(RpcError::new(RpcError::INTERNAL_ERROR, message))
    }

    /// `None` if they give an error, or nothing in time.
    pub(super) async fn ask_caller(
        &self,
        session: &Session,
        inbound: &Inbound,
        key: &str,
        question: &RawValue,
    ) -> Option<Box<RawValue>> {
        let question = Object::parse(question).unwrap_or_default();
        let method = question.text("method").unwrap_or_default();
        let mut params = question.object("params").unwrap_or_default();
        // 2025-11-25 requires an id on a request to visit a URL.
        if params.present("url").is_some() && params.present("elicitationId").is_none() {
            params = params.with("elicitationId", key);
        }
        let asked = session.ask(&inbound.notes.sender, method, Some(to_raw(&params)));
        within(&*self.runtime, self.host.limits.pending_timeout, asked).await?.ok()
    }
}

/// A question for a person that gets no answer counts as cancelled. Any other fails the request.
pub(super) fn in_place_of_an_answer(question: &RawValue) -> Outcome {
    let asked = Object::parse(question).and_then(|question| question.text("method"));
    if asked.as_deref() == Some(method::ELICIT) {
        return Ok(Checked::bare("cancel").result);
    }
    Err(RpcError::new(RpcError::INTERNAL_ERROR, "The client didn't give what the server asked for"))
}

fn agreed_version(asked: &str) -> ProtocolVersion {
    match ProtocolVersion::parse(asked) {
        Some(asked) if !asked.is_modern() => asked,
        _ => ProtocolVersion::V2025_11_25,
    }
}

/// Fills in from the session what a modern request says in its own `_meta`. Before `initialize`,
/// only a ping is allowed.
fn apply_session(inbound: &mut Inbound, session: &Session) -> Result<(), RpcError> {
    let mut greeting = lock(&session.greeting);
    if inbound.method == method::INITIALIZE {
        let params = inbound.params();
        *greeting = Some(Greeting {
            version: agreed_version(&params.text("protocolVersion").unwrap_or_default()),
            capabilities: to_raw(&params.object("capabilities").unwrap_or_default()),
            client_name: params
                .object("clientInfo")
                .and_then(|info| info.text("name"))
                .map(Arc::from),
        });
    }
    if let Some(greeting) = &*greeting {
        inbound.capabilities = greeting.capabilities.clone();
        inbound.client_name = greeting.client_name.clone();
    } else if inbound.method != method::PING {
        let key = meta::PROTOCOL_VERSION;
        let message = format!("Send initialize first, or put {key} in `_meta`");
        return Err(RpcError::invalid_params(message));
    }
    // No state is signed here, so none is taken from the caller.
    inbound.state = None;
    inbound.only_server = None;
    let version = greeting.as_ref().map(|greeting| greeting.version);
    inbound.legacy_version = Some(version.unwrap_or(ProtocolVersion::V2025_11_25));
    inbound.guards = Some(Mutex::default());
    inbound.notes.log_level = Some(*lock(&session.log_level));
    Ok(())
}
