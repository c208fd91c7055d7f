//! Four read-only tools that say what is wrong with a running server, and the [`Observer`] that feeds them.
//!
//! The caller may be a model that must see no secret and can't be trusted with a path. So it names
//! a source, every read is bounded, and text is redacted before it is searched. An answer says how
//! much it looked at, since a count of zero means nothing without that.
//!
//! [`Observer`]: pegboard_core::ports::Observer

mod backwards;
mod describe;
mod formats;
#[cfg(pegboard_fuzz)]
#[path = "../../../fuzz/inside/diagnostics.rs"]
pub mod fuzz;
mod histogram;
mod journal;
mod metrics;
mod observer;
mod redact;
mod scan;
mod search;
mod source;
mod stats;
mod summary;
mod time;

use std::collections::BTreeMap;
use std::fmt;
use std::future::ready;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use formats::{Format, Level};
use pegboard_core::ports::{Runtime, blocking};
use pegboard_core::server::{Annotations, Server, TypedTool};
pub use source::TakenName;

/// The permission for `server_stats`, which a `/metrics` page should need too.
pub const STATS_PERMISSION: &str = "diagnostics.stats.read";
const PEERS_PERMISSION: &str = "diagnostics.logs.peers.read";
const READS_AT_ONCE: usize = 2;

/// Counts calls, keeps logs, and answers questions about both. Cloning is cheap.
#[derive(Clone)]
pub struct Diagnostics(Arc<Inner>);

struct Inner {
    options: Options,
    began: Duration,
    journal: Option<journal::Journal>,
    key_lines: Mutex<redact::KeyLines>,
    stats: Mutex<stats::Stats>,
    upstreams: Mutex<BTreeMap<String, describe::Upstream>>,
    redactor: redact::Redactor,
    reading: async_lock::Semaphore,
}

/// Builds [`Diagnostics`].
#[must_use]
pub struct Options {
    runtime: Arc<dyn Runtime>,
    folder: Option<PathBuf>,
    sources: BTreeMap<String, source::Source>,
    read_bytes: u64,
    adapters: Vec<String>,
}

impl Options {
    /// Keeps the access log, each upstream's stderr and Pegboard's own log in `folder`, which
    /// processes may share. Without one, they are not kept.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: Some(folder.into()), ..self }
    }

    /// How much one question may read. The default is 64 MiB.
    pub fn read_bytes(self, read_bytes: u64) -> Self {
        Self { read_bytes, ..self }
    }

    /// The adapters that `server_describe` is to name.
    pub fn adapters(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { adapters: names.into_iter().map(Into::into).collect(), ..self }
    }

    /// Starts counting.
    pub fn build(self) -> Diagnostics {
        Diagnostics(Arc::new(Inner {
            began: self.runtime.now(),
            journal: self.folder.clone().map(journal::Journal::new),
            stats: Mutex::default(),
            upstreams: Mutex::default(),
            key_lines: Mutex::default(),
            redactor: redact::Redactor::default(),
            reading: async_lock::Semaphore::new(READS_AT_ONCE),
            options: self,
        }))
    }
}

impl Diagnostics {
    /// Starts building. Logs are read on `runtime`'s blocking threads.
    pub fn options(runtime: impl Runtime) -> Options {
        Options {
            runtime: Arc::new(runtime),
            folder: None,
            sources: BTreeMap::new(),
            read_bytes: 64 << 20,
            adapters: Vec::new(),
        }
    }

    /// Adds the four tools to `server`. Each needs a `diagnostics.*` permission of its own.
    pub fn add_to(&self, server: Server) -> Server {
        let [describe, stats, search, summary] = [(); 4].map(|()| self.clone());
        let tools = [
            TypedTool::structured("server_describe", describe::DESCRIPTION, move |(), _| {
                describe.clone().reading(|inner| Ok(inner.describe()))
            })
            .requiring("diagnostics.describe"),
            TypedTool::structured("server_stats", stats::DESCRIPTION, move |input, _| {
                ready(Ok(stats.0.stats(&input)))
            })
            .requiring(STATS_PERMISSION),
            TypedTool::structured("log_search", search::DESCRIPTION, move |input, context| {
                let may_see_peers = context.caller().holds(PEERS_PERMISSION);
                search.clone().reading(move |inner| inner.search(&input, may_see_peers))
            })
            .requiring("diagnostics.logs.read"),
            TypedTool::structured("access_summary", summary::DESCRIPTION, move |input, context| {
                let may_see_peers = context.caller().holds(PEERS_PERMISSION);
                summary.clone().reading(move |inner| inner.summarise(&input, may_see_peers))
            })
            .requiring("diagnostics.access.read"),
        ];
        let hints = Annotations::default().read_only(true).destructive(false).open_world(false);
        tools.into_iter().fold(server, |server, tool| server.tool(tool.annotated(hints)))
    }

    /// The counters of `server_stats`, in Prometheus's text format.
    pub fn metrics(&self) -> String {
        self.0.metrics()
    }

    /// Adds a line to the source `pegboard`.
    pub fn log(&self, level: Level, message: &str) {
        self.0.note(source::OWN, Some(level), message);
    }

    /// Writes the lines that are waiting. Call it before the process exits. It blocks.
    pub fn flush(&self) {
        if let Some(journal) = &self.0.journal {
            journal.flush();
        }
    }

    async fn reading<T: Send + 'static>(
        self,
        read: impl FnOnce(&Inner) -> T + Send + 'static,
    ) -> T {
        let _turn = self.0.reading.acquire().await;
        let inner = Arc::clone(&self.0);
        blocking(&*self.0.options.runtime, move || read(&inner)).await
    }
}

impl Inner {
    fn now(&self) -> time::Millis {
        time::of(self.options.runtime.wall_time())
    }

    fn uptime(&self) -> u64 {
        self.options.runtime.now().saturating_sub(self.began).as_secs()
    }
}

/// No update under these locks can be left half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Diagnostics").field(&self.0.options).finish()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("sources", &self.sources.keys()).finish_non_exhaustive()
    }
}
