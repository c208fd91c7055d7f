//! What every part of one server's client shares.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_lock::RwLock;
use futures::future::{FutureExt, join_all};

use super::outside_notice::OutsideNotice;
use crate::base::limits::Limits;
use crate::base::secrets::Secrets;
use crate::base::sync::lock;
use crate::base::text::one_line;
use crate::client::{ClientIdentity, ServerLog, SessionAccess};
use crate::model::{Change, ChangeSource, Failure, HostRoots, Origin, Phase, QuestionKind, Topic};
use crate::ports::{
    HttpClient, Interaction, Launcher, Observer, Runtime, Sandboxer, ServerState, Transport, within,
};
use crate::wire::RpcError;

/// How long the end of a connection waits for a last message, such as a cancellation.
pub(super) const FAREWELL: Duration = Duration::from_secs(2);
/// How long a busy server has to take such a message, while the connection lasts.
const LATE_FAREWELL: Duration = Duration::from_secs(60);

/// The adapters that a client runs on.
#[derive(Clone)]
pub(crate) struct Ports {
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) http: Option<Arc<dyn HttpClient>>,
    pub(crate) launcher: Option<Arc<dyn Launcher>>,
    pub(crate) sandboxer: Option<Arc<dyn Sandboxer>>,
    pub(crate) interaction: Option<Arc<dyn Interaction>>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
    /// Questions are passed on to callers, who may be able to answer any kind.
    pub(crate) relays: bool,
    /// The server's entry lets it be told any roots.
    pub(crate) gives_roots: bool,
    /// A server is restarted when its program or source file changes.
    pub(crate) follows_code: bool,
    /// A gateway has these.
    pub(crate) roots: Option<Arc<HostRoots>>,
}

impl Ports {
    pub(crate) fn answering(&self, kind: QuestionKind) -> Option<&dyn Interaction> {
        if kind == QuestionKind::Roots && !self.gives_roots {
            return None;
        }
        self.interaction.as_deref().filter(|interaction| interaction.can_answer(kind))
    }
}

/// What a new config can change while the server goes on running.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) limits: Arc<Limits>,
    /// A digest of all configured entries, by which a gateway knows itself among them.
    pub(crate) signature: Arc<str>,
}

pub(crate) struct Context {
    pub(crate) label: Arc<str>,
    pub(crate) origin: Arc<Origin>,
    pub(crate) ports: Ports,
    settings: Mutex<Settings>,
    pub(crate) secrets: Secrets,
    pub(super) identity: ClientIdentity,
    /// Whether to open a stream for change notifications where they need one.
    pub(crate) watch: bool,
    pub(crate) is_behind_gateway: bool,
    /// Names its private folders, if it has a sandbox.
    pub(crate) sandbox_name: String,
    pub(crate) session: Option<SessionAccess>,
    pub(crate) log: ServerLog,
    pub(super) outside_notice: Mutex<Option<OutsideNotice>>,
    is_ourselves: AtomicBool,
    pub(super) held_back_at: Mutex<Duration>,
    usage: Mutex<Usage>,
    pub(crate) changes: ChangeSource,
    /// Is called whenever the server's list of tools may have changed.
    pub(crate) on_stale_tools: Option<Box<dyn Fn() + Send + Sync>>,
    is_retired: AtomicBool,
    epochs: [AtomicU64; Topic::ALL.len()],
    transports: Mutex<Vec<Weak<dyn Transport>>>,
    farewells: Arc<RwLock<()>>,
}

#[derive(Default)]
struct Usage {
    /// How many [`Busy`] guards there are.
    users: usize,
    last_used: Duration,
    /// Until when each task that is being polled needs the server, by its id.
    tasks: HashMap<String, Duration>,
}

/// Keeps a server from being stopped as idle.
pub(crate) struct Busy(Arc<Context>);

impl Drop for Busy {
    fn drop(&mut self) {
        let mut usage = lock(&self.0.usage);
        usage.users -= 1;
        usage.last_used = self.0.runtime().now();
    }
}

impl Context {
    pub(crate) fn new(
        origin: Origin,
        ports: Ports,
        settings: Settings,
        secrets: Secrets,
        watch: bool,
    ) -> Self {
        let can_answer = |kind: QuestionKind| {
            // Whether a gateway has roots depends on its host: see `offered_roots`.
            let is_relayed = ports.relays && kind != QuestionKind::Roots;
            kind.is_for_a_person() || is_relayed || ports.answering(kind).is_some()
        };
        Self {
            identity: ClientIdentity::new("pegboard", env!("CARGO_PKG_VERSION"), can_answer),
            label: Arc::clone(&origin.label),
            origin: Arc::new(origin),
            ports,
            settings: Mutex::new(settings),
            secrets,
            watch,
            is_behind_gateway: false,
            sandbox_name: String::new(),
            session: None,
            log: ServerLog::default(),
            outside_notice: Mutex::default(),
            is_ourselves: AtomicBool::new(false),
            held_back_at: Mutex::default(),
            usage: Mutex::default(),
            changes: ChangeSource::default(),
            on_stale_tools: None,
            is_retired: AtomicBool::new(false),
            epochs: Default::default(),
            transports: Mutex::default(),
            farewells: Arc::default(),
        }
    }

    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &*self.ports.runtime
    }

    pub(crate) fn limits(&self) -> Arc<Limits> {
        Arc::clone(&lock(&self.settings).limits)
    }

    pub(crate) fn signature(&self) -> Arc<str> {
        Arc::clone(&lock(&self.settings).signature)
    }

    /// The roots that a legacy server is told of in its handshake, if there are any.
    pub(super) fn offered_roots(&self) -> Option<&HostRoots> {
        self.ports.roots.as_deref().filter(|roots| roots.are_offered())
    }

    pub(crate) fn apply(&self, settings: Settings) {
        *lock(&self.settings) = settings;
    }

    /// Records that a new config has replaced or removed this server.
    pub(super) fn retire(&self) {
        self.is_retired.store(true, Ordering::Release);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.is_retired.load(Ordering::Acquire)
    }

    /// The server has shown itself to be a gateway with our own entries, and is not started again.
    pub(crate) fn is_ourselves(&self) -> bool {
        self.is_ourselves.load(Ordering::Acquire)
    }

    pub(super) fn skip_as_ourselves(&self) {
        if !self.is_ourselves.swap(true, Ordering::AcqRel) {
            tracing::info!("{} is Pegboard with this same config, so it is skipped", self.label);
        }
    }

    /// Changes whenever that list may have: on each new connection and each notification.
    pub(crate) fn epoch(&self, topic: Topic) -> u64 {
        self.epochs[topic as usize].load(Ordering::Acquire)
    }

    pub(super) fn invalidate_lists(&self) {
        for topic in Topic::ALL {
            self.invalidate(topic);
        }
    }

    fn invalidate(&self, topic: Topic) {
        self.epochs[topic as usize].fetch_add(1, Ordering::AcqRel);
        if topic == Topic::Tools
            && let Some(on_stale_tools) = &self.on_stale_tools
        {
            on_stale_tools();
        }
    }

    pub(super) fn changed(&self, change: &Change) {
        if let Change::List(topic) = change {
            self.invalidate(*topic);
        }
        self.changes.publish(change);
    }

    pub(crate) fn busy(self: &Arc<Self>) -> Busy {
        lock(&self.usage).users += 1;
        Busy(Arc::clone(self))
    }

    /// `None` while it is in use.
    pub(crate) fn idle_for(&self) -> Option<Duration> {
        let usage = lock(&self.usage);
        let now = self.runtime().now();
        let is_needed = usage.users > 0 || usage.tasks.values().any(|until| now < *until);
        (!is_needed).then(|| now.saturating_sub(usage.last_used))
    }

    /// Has the server count as in use for `time`, unless the task is released first.
    pub(super) fn keep_for_task(&self, id: &str, time: Duration) {
        let now = self.runtime().now();
        let tasks = &mut lock(&self.usage).tasks;
        if tasks.insert(id.to_owned(), now.saturating_add(time)).is_none() {
            tasks.retain(|_, until| now < *until);
        }
    }

    pub(super) fn release_for_task(&self, id: &str) {
        lock(&self.usage).tasks.remove(id);
    }

    pub(super) fn report(&self, state: ServerState, failure: Option<&Failure>) {
        // A retired client's label may be another's by now.
        if let Some(observer) = &self.ports.observer
            && !self.is_retired()
        {
            let error = failure.cloned().map(Into::into);
            observer.server_changed(&self.label, state, error.as_ref());
        }
    }

    /// The server's words as one line that is safe to log or show.
    pub(crate) fn quote(&self, text: &str) -> String {
        one_line(&self.secrets.redact(text), 500)
    }

    /// Puts this server's name on `failure`, and takes its secrets out.
    pub(crate) fn blame(&self, phase: Phase, failure: Failure) -> Failure {
        let happened_at_gateway = self.is_behind_gateway
            && phase == Phase::List
            && failure.rpc_answer().is_some_and(|answer| answer.code == RpcError::INTERNAL_ERROR);
        let failure = if happened_at_gateway { failure.at_gateway() } else { failure };
        failure.attributed(&self.label, phase, &self.secrets)
    }

    /// Runs `work` in the background. The transports wait a moment for it before they close.
    pub(super) fn farewell(&self, work: impl Future<Output = ()> + Send + 'static) {
        let (runtime, pending) = (Arc::clone(&self.ports.runtime), self.farewells.try_read_arc());
        let task = async move {
            let mut work = pin!(work);
            let is_done = within(&*runtime, FAREWELL, &mut work).await.is_some();
            drop(pending);
            if !is_done {
                within(&*runtime, LATE_FAREWELL, work).await;
            }
        };
        self.runtime().spawn(task.boxed());
    }

    pub(super) fn opened(&self, transport: &Arc<dyn Transport>) {
        let mut transports = lock(&self.transports);
        transports.retain(|transport| transport.strong_count() > 0);
        transports.push(Arc::downgrade(transport));
    }

    /// Closes every transport that is open now, one in mid-handshake too.
    pub(super) fn close_transports(&self) -> impl Future<Output = ()> + '_ {
        let open: Vec<_> = lock(&self.transports).iter().filter_map(Weak::upgrade).collect();
        async move {
            drop(self.farewells.write().await);
            join_all(open.iter().map(|transport| transport.close())).await;
        }
    }
}
