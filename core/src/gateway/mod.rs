//! Many servers served as one: how a host uses the engine.
//!
//! What a caller may not use is not refused. To them, it isn't there.

mod approval;
mod apps;
mod batched_reads;
mod control;
mod errors;
#[cfg(pegboard_fuzz)]
#[path = "../../../fuzz/inside/gateway.rs"]
pub mod fuzz;
mod heartbeat;
mod instructions;
mod kept_results;
mod listen;
mod mend;
mod notices;
mod overlap;
mod own_tools;
mod present;
mod prompts;
mod questions;
mod read_result;
mod relay;
mod request;
mod resources;
mod search;
mod shown_arguments;
mod single_use;
mod skills;
mod tasks;
mod tokens;
mod tool_list;
mod tools;
mod uris;

use std::fmt;
use std::sync::Arc;

use futures::future::{BoxFuture, FutureExt, join};
use serde_json::value::RawValue;

pub use control::RunningServer;
use kept_results::KeptResults;
use notices::OwedNotices;
use request::Request;
pub use tokens::{Token, TokenError, Tokens};

use crate::calls::{Engine, Waiting};
use crate::functions::Mode;
use crate::inventory::Skills;
use crate::model::{Error, HostRoots};
use crate::ports::Task;
use crate::roster::{Configuration, Demand, Need, Registry, Roster, Setup, grants};
use crate::server::{EndpointBuilder, Inbound, Outcome, Service};
use crate::wire::method;

/// The resource that says which servers the caller may use, as `[{name, description}]`. It is not listed.
pub const SERVERS_URI: &str = "pegboard:servers";
/// With more tools than this, a model is better off searching.
const FEW_TOOLS: usize = 30;

/// Many servers as one. Serve it with its [`endpoint`](Self::endpoint). Cloning is cheap.
///
/// An upstream tool needs the permission `tools/<server>/<tool>`. The rest need `resources/<server>`,
/// `prompts/<server>` or `skills/<server>`.
///
/// ```
/// use pegboard_core::futures::io::{AsyncRead, AsyncWrite};
/// use pegboard_core::gateway::Gateway;
/// use pegboard_core::toolkit::Setup;
///
/// async fn serve_one_host(
///     setup: Setup,
///     input: impl AsyncRead + Send + Unpin + 'static,
///     output: impl AsyncWrite + Send + Unpin + 'static,
/// ) -> Result<(), Box<dyn std::error::Error>> {
///     let gateway = Gateway::new(setup, None).await?;
///     gateway.endpoint().build()?.serve(input, output).await?;
///     gateway.shutdown().await;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    engine: Engine,
    skills: Skills,
    mode: Mode,
    kept: KeptResults,
    owed: OwedNotices,
    _upkeep: Task,
}

impl Gateway {
    /// With no `mode`, it lists tools directly if the saved catalogues show 30 or fewer, and otherwise
    /// offers search. No process starts yet.
    ///
    /// # Errors
    /// If two servers with no prefix are known to have a tool of the same name.
    pub async fn new(mut setup: Setup, mode: Option<Mode>) -> Result<Self, Error> {
        // Questions go to the caller whose call it is, and to no one else.
        setup.interaction = None;
        setup.is_gateway = true;
        setup.follows_code = true;
        setup.watch = true;
        let engine = Engine::new(setup);
        let registry = &engine.registry;
        let roster = load_lists(registry).await;
        let mode = match mode {
            Some(mode) => mode,
            None => suitable_mode(&roster).await,
        };
        own_tools::check_names(&roster, mode)?;
        registry.note_listed(roster.listed_names());
        Ok(Self::on(engine, mode))
    }

    pub(crate) fn on(engine: Engine, mode: Mode) -> Self {
        let registry = &engine.registry;
        let weak = Arc::downgrade(registry);
        let upkeep = join(Registry::maintain(weak.clone()), Waiting::keep_pruned(weak));
        let upkeep = Task::spawn(registry.runtime(), upkeep.map(drop));
        let skills = Skills::new(Arc::clone(registry));
        Self(Arc::new(Inner {
            engine,
            skills,
            mode,
            kept: KeptResults::default(),
            owed: OwedNotices::default(),
            _upkeep: upkeep,
        }))
    }

    /// The mode that it serves in.
    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// Starts building an endpoint that serves this, with its limits, its store and its observer.
    pub fn endpoint(&self) -> EndpointBuilder {
        let registry = &self.0.engine.registry;
        let adapters = registry.adapters();
        let limits = (*registry.roster().servers.limits).clone();
        let mut builder =
            EndpointBuilder::new(Arc::new(self.clone()), Arc::clone(&adapters.runtime))
                .limits(limits);
        if let Some(store) = &adapters.store {
            builder = builder.store(Arc::clone(store));
        }
        match &adapters.observer {
            Some(observer) => builder.observer(Arc::clone(observer)),
            None => builder,
        }
    }

    /// Replaces the servers, the policy and the limits, and tells callers that their lists have changed.
    ///
    /// A server whose entry is unchanged goes on running. One that is changed or gone is stopped
    /// once its calls have finished. The mode stays, and so do the limits of an endpoint that is built.
    pub fn reconfigure(&self, configuration: Configuration) {
        self.0.engine.registry.reconfigure(configuration);
    }

    /// Ends every running server in good order.
    pub async fn shutdown(&self) {
        self.0.engine.shutdown().await;
    }
}

/// Reads the saved lists, and lists the servers that are in this process.
async fn load_lists(registry: &Registry) -> Arc<Roster> {
    let roster = registry.roster();
    for upstream in roster.servers.enabled() {
        let need = if upstream.spec.own.is_some() { Need::Recent } else { Need::Saved };
        upstream.tools(Demand::of_all(need)).await.ok();
    }
    registry.roster()
}

async fn suitable_mode(roster: &Roster) -> Mode {
    for upstream in roster.unlisted() {
        // There is no telling how many tools it has.
        if !upstream.spec.is_secondary
            && let Ok(instance) = upstream.shared()
            && !instance.is_known_as_ourselves().await
        {
            return Mode::Search;
        }
    }
    let counted = roster.permitted().iter().filter(|tool| {
        roster.servers.labelled(tool.server()).is_some_and(|upstream| !upstream.spec.is_secondary)
    });
    if counted.count() <= FEW_TOOLS { Mode::Direct } else { Mode::Search }
}

impl Service for Gateway {
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome> {
        if inbound.method == method::LISTEN {
            return self.0.listen(inbound).boxed();
        }
        async move {
            let roster = self.0.engine.registry.roster();
            Request { gateway: &self.0, roster: &roster, inbound }.answer().await
        }
        .boxed()
    }

    fn roots(&self) -> Option<&Arc<HostRoots>> {
        Some(self.0.engine.registry.host_roots())
    }

    fn has_tasks(&self) -> bool {
        true
    }

    fn may_read_task(&self, inbound: &Inbound, subject: &RawValue) -> bool {
        let roster = self.0.engine.registry.roster();
        Request { gateway: &self.0, roster: &roster, inbound }.may_read_task(subject)
    }

    fn present_task_result(
        &self,
        inbound: &Inbound,
        subject: &RawValue,
        result: Box<RawValue>,
    ) -> Box<RawValue> {
        let roster = self.0.engine.registry.roster();
        Request { gateway: &self.0, roster: &roster, inbound }.present_task_result(subject, result)
    }

    fn cancel_task<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, ()> {
        async move {
            let roster = self.0.engine.registry.roster();
            Request { gateway: &self.0, roster: &roster, inbound }.cancel_followed_task().await;
        }
        .boxed()
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway").field("mode", &self.0.mode).finish_non_exhaustive()
    }
}
