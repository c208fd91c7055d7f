//! The edge of a server: transports, callers' credentials, limits, and older revisions.

mod absence;
mod admission;
mod authenticate;
mod call_rate;
mod credential;
mod guard;
mod http;
mod http_sessions;
mod legacy;
mod legacy_results;
mod legacy_subscriptions;
mod modern;
mod outage_log;
mod refused;
mod replay;
mod reply;
mod resource_metadata;
mod response;
mod resume;
mod roots;
mod seal;
mod session;
mod sessions;
mod shares;
mod shutdown;
mod stdio;
mod tasks;

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_channel::Receiver;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use self::call_rate::CallRate;
use self::reply::Replies;
pub(crate) use self::reply::Standing;
pub use self::response::ResponseBody;
use self::shares::{KnownAllowance, Permit, Shares};
use self::shutdown::Shutdown;
use super::Server;
use super::inbound::{Host, Inbound, Service};
use crate::base::json::{self, MAX_DEPTH};
use crate::base::limits::Limits;
use crate::base::reply_budget::ReplyBudget;
use crate::base::text::one_line;
use crate::model::Caller;
use crate::ports::{Authenticator, Observer, RecordStore, Runtime, Task, Watcher, random_id};
use crate::wire::{Id, Message, Request, Response, RpcError, method};

/// A request that was accepted. It runs as its replies are read.
struct Accepted {
    id: Id,
    /// Its id in the access log, if it is a tool call and there is an observer.
    request_id: Option<String>,
    replies: Replies,
}

/// However small `limits.requests` is, this many answers and cancellations can be on their way in.
const FEWEST_SPARE_READS: usize = 32;

/// Serves a [`Server`] or a gateway on HTTP and on stdio, in 2026-07-28 and in older revisions.
/// Cloning is cheap.
///
/// A request is authenticated, authorized, validated, and only then run.
///
/// ```
/// # #[cfg(feature = "testing")] {
/// use pegboard_core::futures::io::Cursor;
/// use pegboard_core::{server::Server, testing::ManualRuntime};
///
/// let runtime = ManualRuntime::new();
/// let endpoint = Server::new().endpoint(runtime.clone()).build()?;
///
/// let stdin = Cursor::new(r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#);
/// let mut stdout = Vec::new();
/// runtime.run(endpoint.serve(stdin, &mut stdout))?;
/// assert_eq!(stdout.trim_ascii(), br#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
/// # }
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Endpoint(Arc<Inner>);

struct Inner {
    service: Arc<dyn Service>,
    runtime: Arc<dyn Runtime>,
    host: Arc<Host>,
    authenticator: Option<Arc<dyn Authenticator>>,
    outage_log: outage_log::OutageLog,
    /// Those of the OAuth metadata, as they were when this was built.
    metadata_paths: Vec<String>,
    watcher: Option<Arc<Watcher>>,
    seal: seal::Seal,
    hosts: Vec<String>,
    pages: Vec<Page>,
    sessions: sessions::Sessions,
    replay: replay::Replay,
    /// Starts with the first stream that is kept.
    replay_pruning: OnceLock<Task>,
    asking: absence::Asking,
    reconnect_after: Option<Duration>,
    requests: Arc<Shares>,
    streams: Arc<Shares>,
    /// For the bodies that are waited for though their callers have no place among the requests.
    spare_reads: Arc<Shares>,
    known_allowance: async_lock::Mutex<KnownAllowance>,
    call_rate: Option<CallRate>,
    tasks: tasks::Tasks,
    shutdown: Shutdown,
}

struct Page {
    path: String,
    permission: String,
    render: Box<dyn Fn() -> String + Send + Sync>,
}

/// Builds an [`Endpoint`].
#[must_use]
pub struct EndpointBuilder {
    service: Arc<dyn Service>,
    runtime: Arc<dyn Runtime>,
    limits: Limits,
    /// One that is shared with other endpoints.
    reply_budget: Option<Arc<ReplyBudget>>,
    authenticator: Option<Arc<dyn Authenticator>>,
    observer: Option<Arc<dyn Observer>>,
    store: Option<Arc<dyn RecordStore>>,
    signing_key: Option<Vec<u8>>,
    reconnect_after: Option<Duration>,
    hosts: Vec<String>,
    pages: Vec<Page>,
}

impl Server {
    /// Starts building an endpoint that serves this.
    pub fn endpoint(self, runtime: impl Runtime) -> EndpointBuilder {
        EndpointBuilder::new(Arc::new(self), Arc::new(runtime))
    }
}

impl EndpointBuilder {
    pub(crate) fn new(service: Arc<dyn Service>, runtime: Arc<dyn Runtime>) -> Self {
        Self {
            service,
            runtime,
            limits: Limits::default(),
            reply_budget: None,
            authenticator: None,
            observer: None,
            store: None,
            signing_key: None,
            reconnect_after: None,
            hosts: Vec::new(),
            pages: Vec::new(),
        }
    }

    /// Decides who HTTP requests are from. Without one, all are refused.
    pub fn authenticator(self, authenticator: impl Authenticator) -> Self {
        Self { authenticator: Some(Arc::new(authenticator)), ..self }
    }

    /// Tells `observer` of each tool call.
    pub fn observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Keeps [tasks](super::TaskSupport), and the counts for [`Limits::calls_per_minute`], in `store`,
    /// which replicas must share. By default they are in memory.
    pub fn store(self, store: impl RecordStore) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Replaces the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn sharing(self, reply_budget: &Arc<ReplyBudget>) -> Self {
        Self { reply_budget: Some(Arc::clone(reply_budget)), ..self }
    }

    /// Signs the state that passes through callers with `key`, which replicas must share. By default
    /// it is random.
    pub fn signing_key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { signing_key: Some(key.into()), ..self }
    }

    /// Closes the connection of a 2025-11-25 request's event stream once it is this old, for a proxy
    /// that limits how long a response may take. The request goes on, and its caller resumes the
    /// stream. No other revision allows this.
    pub fn reconnect_after(self, time: Duration) -> Self {
        Self { reconnect_after: Some(time), ..self }
    }

    /// Accepts this name in `Host` and `Origin`, beside loopback's.
    pub fn allow_host(mut self, name: &str) -> Self {
        self.hosts.push(guard::host_in(name).unwrap_or_default());
        self
    }

    /// Serves what `render` gives as plain text at `path`, to callers who hold `permission`.
    pub fn page(
        mut self,
        path: &str,
        permission: &str,
        render: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        self.pages.push(Page {
            path: path.to_owned(),
            permission: permission.to_owned(),
            render: Box::new(render),
        });
        self
    }

    /// Builds the endpoint.
    ///
    /// # Errors
    /// Only if no signing key was given, and the platform has no random numbers to make one.
    pub fn build(self) -> std::io::Result<Endpoint> {
        let Self {
            service,
            runtime,
            limits,
            reply_budget,
            authenticator,
            observer,
            store,
            signing_key,
            reconnect_after,
            hosts,
            pages,
        } = self;
        let key = match signing_key {
            Some(key) => key,
            None => random_id(&*runtime)?.into_bytes(),
        };
        let resource = authenticator.as_ref().and_then(Authenticator::protected_resource);
        Ok(Endpoint(Arc::new(Inner {
            outage_log: outage_log::OutageLog::default(),
            metadata_paths: resource_metadata::paths(resource.as_deref()),
            seal: seal::Seal::new(&key, limits.pending_timeout)?,
            sessions: sessions::Sessions::new(limits.sessions),
            replay: replay::Replay::new(limits.reply_bytes),
            replay_pruning: OnceLock::new(),
            reconnect_after,
            requests: Shares::new(limits.requests),
            streams: Shares::new(limits.requests),
            spare_reads: Shares::new(limits.requests.max(FEWEST_SPARE_READS)),
            known_allowance: async_lock::Mutex::default(),
            tasks: tasks::Tasks::new(&runtime, store.clone(), &limits),
            call_rate: limits.calls_per_minute.map(|limit| CallRate::new(limit.get(), store)),
            watcher: observer.map(|observer| Watcher::new(observer, Arc::clone(&runtime))),
            host: Arc::new(Host {
                runtime: Some(Arc::clone(&runtime)),
                reply_budget: reply_budget.unwrap_or_else(|| ReplyBudget::new(&limits)),
                limits,
                is_behind_gate: false,
            }),
            asking: absence::Asking::default(),
            shutdown: Shutdown::new(),
            service,
            runtime,
            authenticator,
            hosts,
            pages,
        })))
    }
}

impl Endpoint {
    /// Its limits.
    pub fn limits(&self) -> &Limits {
        &self.0.host.limits
    }
}

impl Inner {
    /// What is done with every request, in either era: a tool call is put under the observer's
    /// watch, and the `params` are checked.
    fn checked_inbound(
        &self,
        request: Request,
        caller: Caller,
    ) -> Result<(Inbound, Receiver<Message>), RpcError> {
        let mistake = request.params.as_deref().and_then(mistake_in);
        let (mut inbound, notes) = Inbound::new(request, caller, Arc::clone(&self.host));
        if inbound.method == method::CALL_TOOL {
            self.asking.note_call(&inbound.caller);
            if let Some(watcher) = &self.watcher {
                let tool = inbound.params().text("name").unwrap_or_default();
                inbound.watch = Some(watcher.watch(Some(inbound.caller.name()), &tool));
            }
        }
        if let Some(mistake) = mistake {
            inbound.conclude("invalid-arguments");
            return Err(RpcError::invalid_params(mistake));
        }
        Ok((inbound, notes))
    }
}

/// What makes `params` unfit for any method.
fn mistake_in(params: &RawValue) -> Option<String> {
    if !params.get().starts_with('{') {
        return Some("`params` must be an object".to_owned());
    }
    if json::is_too_deep(params) {
        return Some(format!("`params` are nested deeper than the limit of {MAX_DEPTH}"));
    }
    let name = json::repeated_name(params)?;
    Some(format!("`{}` is given twice", one_line(&name, 100)))
}

/// The messages in `text`, or why it has none.
fn parse(text: &str) -> Result<Vec<Message>, RpcError> {
    let messages = Message::parse(text);
    if !messages.is_empty() && !messages.iter().any(has_invalid_id) {
        return Ok(messages);
    }
    Err(match serde_json::from_str::<IgnoredAny>(text) {
        Ok(_) => RpcError::new(RpcError::INVALID_REQUEST, "This is no JSON-RPC 2.0 message"),
        Err(error) => RpcError::new(RpcError::PARSE_ERROR, format!("This is not JSON: {error}")),
    })
}

/// A request's id is a string or a number: not an object, an array, `true` or `false`.
fn has_invalid_id(message: &Message) -> bool {
    let Message::Request(request) = message else { return false };
    request.id.as_written().starts_with(['{', '[', 't', 'f'])
}

fn error_response(id: Option<Id>, error: RpcError) -> Message {
    Message::Response(Response { id, outcome: Err(error) })
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").finish_non_exhaustive()
    }
}

impl fmt::Debug for EndpointBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EndpointBuilder").finish_non_exhaustive()
    }
}
