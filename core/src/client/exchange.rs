//! One request in flight: its timers, its progress and its cancellation.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use http::HeaderMap;
use serde_json::value::RawValue;

use super::context::{Busy, Context};
use super::link::{Link, Role, Router};
use crate::base::json::{self, MAX_DEPTH, Object, to_raw};
use crate::base::reply_budget::Charge;
use crate::model::{Caller, Checked, Failure, FailureKind, LogLevel};
use crate::ports::{Departure, Messages, Outgoing, within};
use crate::wire::{
    Id, Message, Notification, ProtocolVersion, Request, meta, method, name_in, task,
};

/// What a frame adds around its method and parameters, at most.
const FRAME_BYTES: usize = 64;

/// Is called with each progress or log notification of one request.
pub(crate) type OnNotice<'a> = dyn Fn(&Notification) + Send + Sync + 'a;

/// The caller for whom a gateway sends a request.
#[derive(Clone)]
pub(crate) struct Relay {
    pub(crate) caller: Caller,
    pub(crate) capabilities: Box<RawValue>,
    pub(crate) log_level: Option<LogLevel>,
    /// A large result is read only as this finds room for it.
    pub(crate) arrival: Arc<Charge>,
}

/// What a request has besides its method and parameters.
#[derive(Default)]
pub(super) struct Extras<'a> {
    pub(super) param_headers: HeaderMap,
    pub(super) relay: Option<&'a Relay>,
    /// A modern server is told that it may answer with a task.
    pub(super) declares_tasks: bool,
}

/// The time that a request has left. It runs only while we wait for the server.
pub(super) struct Deadline {
    /// How long the server may go without a response or progress.
    idle: Duration,
    /// How long it may take in all, progress or not.
    total: Duration,
    spent: Duration,
    /// The settings that the two came from, which a timeout's message names.
    idle_setting: &'static str,
    total_setting: &'static str,
}

impl Deadline {
    pub(super) fn new(idle: Duration, total: Duration) -> Self {
        Self {
            idle,
            total,
            spent: Duration::ZERO,
            idle_setting: "timeout",
            total_setting: "limits.total_timeout",
        }
    }

    pub(super) fn with_idle(self, idle: Duration, idle_setting: &'static str) -> Self {
        Self { idle, idle_setting, ..self }
    }

    pub(super) fn for_start(idle: Duration, total: Duration) -> Self {
        Self { total_setting: "start_timeout", ..Self::new(idle, total) }
    }

    pub(super) fn spend(&mut self, time: Duration) {
        self.spent = self.spent.saturating_add(time);
    }

    pub(super) fn spent(&self) -> Duration {
        self.spent
    }

    /// Waits for `work`, until the idle or the total time is used up. The server has already been
    /// silent for `silent_for`.
    pub(super) async fn wait_for<F: Future>(
        &mut self,
        router: &Router,
        silent_for: Duration,
        work: F,
    ) -> Result<F::Output, Failure> {
        let runtime = router.context.runtime();
        let mut work = pin!(work);
        let mut silent_since = runtime.now().saturating_sub(silent_for);
        let message = loop {
            let began = runtime.now();
            silent_since = silent_since.max(router.context.held_back_at());
            let idle_left = self.idle.saturating_sub(began.saturating_sub(silent_since));
            let total_left = self.total.saturating_sub(self.spent);
            let left = idle_left.min(total_left);

            let output = if left.is_zero() { None } else { within(runtime, left, &mut work).await };
            self.spend(runtime.now().saturating_sub(began));
            if let Some(output) = output {
                return Ok(output);
            }
            if total_left <= idle_left {
                break self.total_message();
            }
            if router.context.held_back_at() <= silent_since {
                break self.idle_message();
            }
        };
        Err(Failure::new(FailureKind::Timeout, message).with_stderr(router.transport.last_words()))
    }

    fn idle_message(&self) -> String {
        format!("no answer or progress for {} ms ({})", self.idle.as_millis(), self.idle_setting)
    }

    fn total_message(&self) -> String {
        let mut message =
            format!("not done after {} ms ({})", self.total.as_millis(), self.total_setting);
        if self.idle > self.total {
            message += &format!(
                ", which is less than the {} ms that it may be quiet ({})",
                self.idle.as_millis(),
                self.idle_setting
            );
        }
        message
    }
}

/// What a wait ended in.
pub(super) enum Received {
    Result(Box<RawValue>),
    /// A legacy server wants an answer first. The exchange goes on after it.
    Asked(Request),
}

/// A request on its way. Dropping it before its response withdraws it, or cancels it if it has left.
pub(super) struct Exchange {
    link: Arc<Link>,
    id: u64,
    messages: Messages,
    departure: Departure,
    cancel_on_drop: bool,
    /// A question of the server's that a gateway's caller has yet to answer.
    open_form: Option<Id>,
    /// Keeps the server running. A subscription has none, since that is no reason to.
    busy: Option<Busy>,
}

impl Exchange {
    /// Makes a request, which goes out when it is first waited for. `version` is `None` for
    /// `initialize`.
    pub(super) fn begin(
        link: &Arc<Link>,
        version: Option<ProtocolVersion>,
        method: &str,
        params: Object<'_>,
        extras: Extras<'_>,
    ) -> Result<Self, Failure> {
        let Extras { param_headers, relay, declares_tasks } = extras;
        let router = &link.board;
        let context = &router.context;
        let role = Role::of(method);
        let (id, inbox) = router.register(role, relay)?;
        // It is made before the size check, so that a failure there drops it and unregisters the id.
        let mut exchange = Self {
            link: Arc::clone(link),
            id,
            messages: stream::empty().boxed(),
            departure: Departure::default(),
            cancel_on_drop: false,
            open_form: None,
            busy: if method == method::LISTEN { None } else { Some(context.busy()) },
        };

        let name = name_in(method, &params);
        let mut meta = params.object("_meta").unwrap_or_default();
        if role == Role::Call {
            meta = meta.with("progressToken", &id);
        }
        if let Some(version) = version
            && version.is_modern()
        {
            meta = with_modern_meta(meta, context, version, relay, link.leads_to_session);
            if declares_tasks {
                meta = meta.changing(meta::CLIENT_CAPABILITIES, task::with_extension);
            }
        }
        let has_meta = meta.members().next().is_some();
        let meta = has_meta.then(|| to_raw(&meta));
        let params = match &meta {
            Some(meta) => to_raw(&params.with_raw("_meta", meta)),
            None => to_raw(&params),
        };
        let size = params.get().len() + method.len() + FRAME_BYTES;
        // A session checks the request that it sends on.
        if size > context.limits().message_bytes && !link.leads_to_session {
            return Err(Failure::too_large(context.limits().message_bytes).not_run());
        }

        if role == Role::Call {
            router.run.mark_used();
        }
        tracing::debug!("{} request {id}: {method}", context.label);
        let request = Request { id: id.into(), method: method.to_owned(), params: Some(params) };
        let replies = router.transport.send(Outgoing {
            message: Message::Request(request),
            version,
            arrival: relay.map(|relay| Arc::clone(&relay.arrival)),
            param_headers,
            caller: relay.map(|relay| relay.caller.clone()),
            departure: exchange.departure.clone(),
            name,
        });
        exchange.messages = stream::select(replies, inbox).boxed();
        // A handshake is never cancelled: a legacy server must hear nothing else before it ends.
        exchange.cancel_on_drop = !matches!(method, method::DISCOVER | method::INITIALIZE);
        Ok(exchange)
    }

    pub(super) fn router(&self) -> &Router {
        &self.link.board
    }

    /// Stops counting this as a call in flight, while its question waits for someone who has gone
    /// away. The server may then be stopped, and its other questions go to other calls.
    pub(super) fn set_aside(&mut self) {
        self.busy = None;
        self.link.board.set_aside(self.id);
    }

    /// Undoes [`Self::set_aside`], if that was called.
    pub(super) fn take_up(&mut self) {
        if self.busy.is_none() {
            self.busy = Some(self.link.board.context.busy());
            self.link.board.take_up(self.id);
        }
    }

    /// Waits for the response, or for a question. Progress restarts the idle timer.
    pub(super) async fn wait(
        &mut self,
        deadline: &mut Deadline,
        on_notice: Option<&OnNotice<'_>>,
    ) -> Result<Received, Failure> {
        let router = Arc::clone(&self.link.board);
        let runtime = router.context.runtime();
        self.open_form = None;
        let mut last_progress = runtime.now();
        loop {
            let silent_for = runtime.now().saturating_sub(last_progress);
            let next = deadline.wait_for(&router, silent_for, self.next()).await.flatten();
            match next.map_err(|failure| self.give_up(failure))? {
                Message::Response(response) => {
                    let result = response.outcome?;
                    check_result(&result)?;
                    return Ok(Received::Result(result));
                }
                Message::Request(request) if request.method == method::PING => {
                    router.answer_unattended(request);
                }
                Message::Request(request) if router.task_questions.keep(&request) => {}
                Message::Request(request) => {
                    if router.context.ports.relays && request.method == method::ELICIT {
                        self.open_form = Some(request.id.clone());
                    }
                    return Ok(Received::Asked(request));
                }
                Message::Notification(notification) => {
                    if notification.method == method::PROGRESS {
                        last_progress = runtime.now();
                    }
                    router.handle_notification(&notification);
                    if let Some(on_notice) = on_notice {
                        on_notice(&notification);
                    }
                }
            }
        }
    }

    /// Withdraws the request if it hasn't left, and has `failure` say so.
    fn give_up(&mut self, failure: Failure) -> Failure {
        if self.withdraw() { failure.withdrawn() } else { failure }
    }

    /// Takes back a request that is still waiting to be sent, and says whether it was.
    fn withdraw(&mut self) -> bool {
        if !self.cancel_on_drop || !self.departure.is_held() {
            return false;
        }
        self.messages = stream::empty().boxed();
        // It may have left just before its stream was dropped.
        let is_withdrawn = self.departure.is_held();
        self.cancel_on_drop = !is_withdrawn;
        is_withdrawn
    }

    /// Waits for the response to a request that should ask nothing. Any question is declined.
    pub(super) async fn result(
        &mut self,
        deadline: &mut Deadline,
    ) -> Result<Box<RawValue>, Failure> {
        loop {
            match self.wait(deadline, None).await? {
                Received::Result(result) => return Ok(result),
                Received::Asked(request) => self.router().answer_unattended(request),
            }
        }
    }

    /// The next message, with no timer.
    pub(super) async fn next(&mut self) -> Result<Message, Failure> {
        let next = match self.messages.next().await {
            Some(next) => next,
            None => Err(Failure::transport("the connection closed with no response")),
        };
        let is_over = match &next {
            Ok(message) => matches!(message, Message::Response(_)),
            // A refusal leaves nothing running. A broken legacy stream may, since the server doesn't
            // take that for a cancellation.
            Err(failure) => !failure.may_have_run() || failure.skipped().is_some(),
        };
        if is_over {
            self.cancel_on_drop = false;
        }
        next
    }
}

/// Adds what each modern request says about its client, or about the caller that it is relayed for.
fn with_modern_meta<'a>(
    meta: Object<'a>,
    context: &'a Context,
    version: ProtocolVersion,
    relay: Option<&'a Relay>,
    is_for_session: bool,
) -> Object<'a> {
    let mut meta = context.identity.add_envelope(meta, version);
    if context.is_behind_gateway || is_for_session {
        meta = meta.with(meta::VIEW, &*context.label);
    }
    if let Some(relay) = relay {
        meta = meta
            .with_raw(meta::CLIENT_CAPABILITIES, &relay.capabilities)
            .with_some(meta::LOG_LEVEL, relay.log_level);
        if !context.ports.gives_roots
            && let Some(capabilities) = Object::parse(&relay.capabilities)
            && capabilities.get("roots").is_some()
        {
            meta = meta.with(meta::CLIENT_CAPABILITIES, &capabilities.without("roots"));
        }
    }
    meta
}

fn check_result(result: &RawValue) -> Result<(), Failure> {
    if !result.get().starts_with('{') {
        return Err(Failure::malformed("the response has no result that is a JSON object"));
    }
    if json::is_too_deep(result) {
        let message = format!("the result is nested deeper than the limit of {MAX_DEPTH}");
        return Err(Failure::malformed(message));
    }
    Ok(())
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.withdraw();
        let router = &self.link.board;
        let may_be_running = self.cancel_on_drop;
        router.unregister(self.id, may_be_running);
        if !may_be_running || router.is_closed() {
            return;
        }
        // An open form is dismissed too. A server that ignores cancellations can then finish, and
        // stop counting as busy with this call.
        let open_form = self.open_form.take();
        let dismissed = open_form.map(|id| router.answer(id, Ok(Checked::bare("cancel").result)));
        let params = Object::default().with("requestId", &self.id);
        let cancellation = Notification::new(method::CANCELLED, Some(&params));
        let cancelled = router.post(Message::Notification(cancellation));
        router.context.farewell(async move {
            cancelled.await.ok();
            if let Some(dismissed) = dismissed {
                dismissed.await.ok();
            }
        });
    }
}
