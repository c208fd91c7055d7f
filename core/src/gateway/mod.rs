//! A toolkit served as a server.
//!
//! Every request starts by making a view of what its caller may use, and goes on only through that.
//! So what they may not use is not refused: it isn't there.

mod catalogues;
mod grants;
mod held;
mod listen;
mod names;
mod ourselves;
mod prompts;
mod relay;
mod resources;
mod shown_arguments;
mod skills;
mod tokens;
mod tools;
mod uris;
mod view;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::future::{BoxFuture, FutureExt, join_all};

pub use tokens::{Token, TokenError, Tokens};
use view::View;

use crate::base::json::Object;
use crate::base::sync::lock;
use crate::model::Error;
use crate::ports::Task;
use crate::server::{EndpointBuilder, Inbound, Outcome, Service, results};
use crate::toolkit::catalogue::{Moment, Need};
use crate::toolkit::{Mode, Setup, Toolkit, Upstream};
use crate::wire::{RpcError, meta, method};

/// The resource that says which servers the caller may use, as `[{name, description}]`. It is not listed.
pub const SERVERS_URI: &str = "pegboard:servers";
/// With more tools than this, a model is better off searching.
const FEW_TOOLS: usize = 30;

/// Many servers as one. Serve it with its [`endpoint`](Self::endpoint). Cloning is cheap.
///
/// An upstream tool needs the permission `tools/<server>/<tool>`. The rest need `resources/<server>`,
/// `prompts/<server>` or `skills/<server>`.
#[derive(Clone)]
pub struct Gateway(Arc<Inner>);

struct Inner {
    toolkit: Toolkit,
    setup: Setup,
    signature: Arc<str>,
    mode: Mode,
    /// Each server that is switched on, by label.
    members: Arc<HashMap<Arc<str>, Member>>,
    names: Mutex<Arc<names::Names>>,
    held: held::Held,
    _reaper: Task,
}

/// A server, and what only a gateway keeps about it.
struct Member {
    spec: crate::ServerSpec,
    shared: Arc<catalogues::Served>,
    /// By principal, if it is isolated.
    own: Mutex<HashMap<String, Arc<catalogues::Served>>>,
}

impl Gateway {
    /// With no `mode`, it lists tools directly if the saved catalogues show 30 or fewer, and otherwise
    /// offers search. No process starts yet.
    ///
    /// It fails if two servers with no prefix are known to have a tool of the same name.
    pub async fn new(mut setup: Setup, mode: Option<Mode>) -> Result<Self, Error> {
        // Questions go to the caller whose call it is, and to no one else.
        (setup.interaction, setup.relays, setup.watch) = (None, true, true);
        let toolkit = Toolkit::new(setup.clone());
        let usable = toolkit
            .upstreams()
            .iter()
            .zip(&setup.servers)
            .filter(|(upstream, _)| !upstream.hidden && !upstream.disabled);
        let member = |(upstream, spec): (&Arc<Upstream>, &crate::ServerSpec)| {
            (
                Arc::clone(&upstream.label),
                Member {
                    spec: spec.clone(),
                    shared: catalogues::Served::new(Arc::clone(upstream)),
                    own: Mutex::default(),
                },
            )
        };
        let members: Arc<HashMap<_, _>> = Arc::new(usable.map(member).collect());
        let count = count_tools(&members).await;
        let gateway = Self(Arc::new(Inner {
            mode: mode.unwrap_or(if count.is_some_and(|count| count <= FEW_TOOLS) {
                Mode::Direct
            } else {
                Mode::Search
            }),
            _reaper: Task::spawn(
                &*setup.runtime,
                stop_idle_servers(Arc::downgrade(&members), setup.clone()),
            ),
            held: held::Held::new(&setup),
            signature: setup.signature(),
            names: Mutex::default(),
            toolkit,
            members,
            setup,
        }));
        gateway.0.names().await?.collisions.values().next().cloned().map_or(Ok(gateway), Err)
    }

    /// The mode that it serves in.
    pub fn mode(&self) -> Mode {
        self.0.mode
    }

    /// Starts building an endpoint that serves this, with its limits and its observer.
    pub fn endpoint(&self) -> EndpointBuilder {
        let setup = &self.0.setup;
        let builder = EndpointBuilder::new(Arc::new(self.clone()), Arc::clone(&setup.runtime))
            .limits(setup.limits.clone());
        setup.observer.iter().cloned().fold(builder, EndpointBuilder::observer)
    }

    /// Ends every running server in good order.
    pub async fn shutdown(&self) {
        self.0.held.clear();
        join_all(connections(&self.0.members).iter().map(|served| served.upstream.stop())).await;
    }
}

/// `None` if some server's tools are unknown.
async fn count_tools(members: &HashMap<Arc<str>, Member>) -> Option<usize> {
    let mut count = Some(0);
    for Member { spec, shared, .. } in members.values() {
        let need = if spec.own.is_some() { Need::Recent } else { Need::AtHand };
        if let Ok(served) = shared.upstream.tools(need, Moment::now()).await {
            let own = served
                .copy
                .map(|copy| copy.items.iter().filter(|tool| shared.upstream.permits(tool)).count());
            if own.is_none() && ourselves::is_remembered(&shared.upstream).await {
                continue;
            }
            count = count.zip(own).map(|(count, own)| count + own);
        }
    }
    count
}

fn connections(members: &HashMap<Arc<str>, Member>) -> Vec<Arc<catalogues::Served>> {
    members
        .values()
        .flat_map(|member| {
            lock(&member.own).values().chain([&member.shared]).cloned().collect::<Vec<_>>()
        })
        .collect()
}

async fn stop_idle_servers(members: Weak<HashMap<Arc<str>, Member>>, setup: Setup) {
    let timeouts =
        setup.servers.iter().map(|spec| spec.idle_timeout.unwrap_or(setup.limits.idle_timeout));
    let Some(shortest) = timeouts.filter(|timeout| !timeout.is_zero()).min() else { return };
    loop {
        setup.runtime.sleep((shortest / 4).max(Duration::from_millis(50))).await;
        let Some(all) = members.upgrade().map(|members| connections(&members)) else { return };
        join_all(
            all.iter()
                .filter_map(|served| served.upstream.client().ok())
                .map(|client| client.stop_if_idle()),
        )
        .await;
    }
}

impl Service for Gateway {
    fn answer<'a>(&'a self, inbound: &'a Inbound) -> BoxFuture<'a, Outcome> {
        let view = View { gateway: &self.0, inbound };
        // Each is boxed by itself, so that a call doesn't pay for the size of the others.
        let answering = match &*inbound.method {
            method::CALL_TOOL => return view.call_tool().boxed(),
            method::DISCOVER => {
                let marks = Object::default().with(meta::SIGNATURE, &*self.0.signature);
                return futures::future::ok(results::discovery(
                    "pegboard",
                    env!("CARGO_PKG_VERSION"),
                    &results::capabilities(true),
                    marks,
                ))
                .boxed();
            }
            method::LISTEN => return view.listen().boxed(),
            method::LIST_TOOLS => view.list_tools().boxed(),
            method::LIST_PROMPTS => view.list_prompts().boxed(),
            method::GET_PROMPT => view.get_prompt().boxed(),
            method::COMPLETE => view.complete().boxed(),
            method::LIST_RESOURCES => view.list_resources(false).boxed(),
            method::LIST_TEMPLATES => view.list_resources(true).boxed(),
            method::READ_RESOURCE => view.read_resource().boxed(),
            method::LIST_SKILLS => view.list_skills().boxed(),
            method::GET_SKILL => view.get_skill().boxed(),
            method::READ_DIRECTORY => view.read_directory().boxed(),
            _ => return futures::future::err(RpcError::no_such_method()).boxed(),
        };
        answering.map(|outcome| outcome.map_err(relay::to_rpc_error)).boxed()
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gateway")
            .field("mode", &self.0.mode)
            .field("toolkit", &self.0.toolkit)
            .finish_non_exhaustive()
    }
}
