//! One request in flight: its timers, its progress and its cancellation.

use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::{StreamExt, stream};
use http::HeaderMap;
use serde_json::value::RawValue;

use super::context::Busy;
use super::link::{Link, Role, Switchboard};
use crate::base::json::{self, MAX_DEPTH, Object, to_raw};
use crate::model::{Caller, Checked, Failure, FailureKind, LogLevel};
use crate::ports::{Messages, Outgoing, within};
use crate::wire::{Id, Message, Notification, ProtocolVersion, Request, meta, method};

/// What a frame adds around its method and parameters, at most.
const FRAME_BYTES: usize = 64;

/// Hears the progress and log notifications of one request.
pub(crate) type OnNotice<'a> = dyn Fn(&Notification) + Send + Sync + 'a;

/// The caller for whom a gateway sends a request.
pub(crate) struct Relay {
    pub(crate) caller: Caller,
    pub(crate) capabilities: Box<RawValue>,
    pub(crate) log_level: Option<LogLevel>,
}

/// What a request has besides its method and parameters.
#[derive(Default)]
pub(super) struct Extras<'a> {
    pub(super) param_headers: HeaderMap,
    pub(super) relay: Option<&'a Relay>,
}

/// The time that a request has left. It runs only while we wait for the server.
pub(super) struct Deadline {
    idle: Duration,
    total: Duration,
    spent: Duration,
    total_setting: &'static str,
}

impl Deadline {
    pub(super) fn new(idle: Duration, total: Duration) -> Self {
        Self { idle, total, spent: Duration::ZERO, total_setting: "limits.total_timeout" }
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

    /// Waits for `work`, unless nothing has been heard for too long or all the time is used.
    pub(super) async fn wait_for<F: Future>(
        &mut self,
        board: &Switchboard,
        silent_for: Duration,
        work: F,
    ) -> Result<F::Output, Failure> {
        let runtime = board.context.runtime();
        let (idle_left, total_left) =
            (self.idle.saturating_sub(silent_for), self.total.saturating_sub(self.spent));
        let (began, left) = (runtime.now(), idle_left.min(total_left));
        let output = if left.is_zero() { None } else { within(runtime, left, work).await };
        self.spend(runtime.now().saturating_sub(began));
        output.ok_or_else(|| {
            let message = if total_left <= idle_left {
                format!("not done after {} ms ({})", self.total.as_millis(), self.total_setting)
            } else {
                format!("no answer or progress for {} ms (timeout)", self.idle.as_millis())
            };
            Failure::new(FailureKind::Timeout, message).with_stderr(board.transport.last_words())
        })
    }
}

/// What a wait ended in.
pub(super) enum Reply {
    Result(Box<RawValue>),
    /// A legacy server wants an answer first. The exchange goes on after it.
    Asked(Request),
}

/// A request that has been sent. Dropping it before its response cancels it.
pub(super) struct Exchange {
    link: Arc<Link>,
    id: u64,
    messages: Messages,
    cancel_on_drop: bool,
    /// A question of the server's that a gateway's caller has yet to answer.
    open_form: Option<Id>,
    /// A subscription to lists is no reason to keep a server running.
    _busy: Option<Busy>,
}

impl Exchange {
    /// `version` is `None` for `initialize`.
    pub(super) fn begin(
        link: &Arc<Link>,
        version: Option<ProtocolVersion>,
        method: &str,
        params: Object<'_>,
        Extras { param_headers, relay }: Extras<'_>,
    ) -> Result<Self, Failure> {
        let (board, context) = (&link.board, &link.board.context);
        let role = match method {
            method::DISCOVER => Role::Probe,
            _ if method::runs_something(method) => Role::Call,
            _ => Role::Other,
        };
        let (id, inbox) = board.register(role, relay.map(|relay| relay.caller.clone()))?;
        let mut exchange = Self {
            link: Arc::clone(link),
            id,
            messages: stream::empty().boxed(),
            cancel_on_drop: false,
            open_form: None,
            _busy: (method != method::LISTEN).then(|| context.busy()),
        };

        let mut meta = params.object("_meta").unwrap_or_default();
        if role == Role::Call {
            meta = meta.with("progressToken", &id);
        }
        if let Some(modern) = version.filter(|version| version.is_modern()) {
            meta = context
                .identity
                .sign(meta, modern)
                .with_some(meta::VIEW, context.is_behind_gateway.then_some(&*context.label));
            if let Some(relay) = relay {
                meta = meta
                    .with_raw(meta::CLIENT_CAPABILITIES, &relay.capabilities)
                    .with_some(meta::LOG_LEVEL, relay.log_level);
            }
        }
        let meta = meta.members().next().is_some().then(|| to_raw(&meta));
        let params = to_raw(&params.with_some("_meta", meta));
        if params.get().len() + method.len() + FRAME_BYTES > context.limits().message_bytes {
            return Err(Failure::too_large(context.limits().message_bytes).not_run());
        }

        tracing::debug!("{} request {id}: {method}", context.label);
        let request = Request { id: id.into(), method: method.to_owned(), params: Some(params) };
        let replies = board.transport.send(Outgoing {
            message: Message::Request(request),
            version,
            param_headers,
            caller: relay.map(|relay| relay.caller.clone()),
        });
        exchange.messages = stream::select(replies, inbox).boxed();
        // A handshake is never cancelled: a legacy server must hear nothing else before it ends.
        exchange.cancel_on_drop = !matches!(method, method::DISCOVER | method::INITIALIZE);
        Ok(exchange)
    }

    pub(super) fn board(&self) -> &Switchboard {
        &self.link.board
    }

    /// Waits for the response, or for a question. Progress restarts the idle timer.
    pub(super) async fn wait(
        &mut self,
        deadline: &mut Deadline,
        on_notice: Option<&OnNotice<'_>>,
    ) -> Result<Reply, Failure> {
        let board = Arc::clone(&self.link.board);
        self.open_form = None;
        let mut heard = board.context.runtime().now();
        loop {
            let silent_for = board.context.runtime().now().saturating_sub(heard);
            match deadline.wait_for(&board, silent_for, self.next()).await?? {
                Message::Response(response) => {
                    return Ok(Reply::Result(usable(response.outcome?)?));
                }
                Message::Request(request) if request.method == method::PING => {
                    board.answer_unattended(request)
                }
                Message::Request(request) => {
                    let is_relayed_form =
                        board.context.ports.relays && request.method == method::ELICIT;
                    self.open_form = is_relayed_form.then(|| request.id.clone());
                    return Ok(Reply::Asked(request));
                }
                Message::Notification(notification) => {
                    if notification.method == method::PROGRESS {
                        heard = board.context.runtime().now();
                    }
                    board.notice(&notification);
                    on_notice.inspect(|hear| hear(&notification));
                }
            }
        }
    }

    /// Waits for the response to a request that has no business asking questions.
    pub(super) async fn result(
        &mut self,
        deadline: &mut Deadline,
    ) -> Result<Box<RawValue>, Failure> {
        loop {
            match self.wait(deadline, None).await? {
                Reply::Result(result) => return Ok(result),
                Reply::Asked(request) => self.board().answer_unattended(request),
            }
        }
    }

    /// The next message, with no timer.
    pub(super) async fn next(&mut self) -> Result<Message, Failure> {
        let next = self.messages.next().await;
        let next = next
            .unwrap_or_else(|| Err(Failure::transport("the connection closed with no response")));
        // A refusal leaves nothing running. A broken legacy stream does: that is no cancellation.
        if matches!(next, Ok(Message::Response(_)))
            || next.as_ref().is_err_and(|failure| !failure.may_have_run())
        {
            self.cancel_on_drop = false;
        }
        next
    }
}

fn usable(result: Box<RawValue>) -> Result<Box<RawValue>, Failure> {
    if !result.get().starts_with('{') {
        Err(Failure::malformed("the response has no result that is a JSON object"))
    } else if json::is_too_deep(&result) {
        Err(Failure::malformed(format!(
            "the result is nested deeper than the limit of {MAX_DEPTH}"
        )))
    } else {
        Ok(result)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let board = &self.link.board;
        board.unregister(self.id, self.cancel_on_drop);
        if self.cancel_on_drop && !board.is_closed() {
            let params = Object::default().with("requestId", &self.id);
            let cancel = Message::Notification(Notification::new(method::CANCELLED, Some(&params)));
            // A server that ignores cancellations can then finish, and stop counting as busy with this call.
            let dismissed = self
                .open_form
                .take()
                .map(|id| board.answer(id, Ok(Checked::bare("cancel").result)));
            let cancelled = board.post(cancel);
            board.context.farewell(async move {
                cancelled.await.ok();
                OptionFuture::from(dismissed).await;
            });
        }
    }
}
