//! Many servers behind one search box.

mod call;
pub(crate) mod catalogue;
mod declarations;
pub(crate) mod edition;
mod invocation;
mod job;
mod listing;
mod login;
pub(crate) mod model_call;
pub(crate) mod names;
mod primitives;
mod report;
mod resolve;
mod resume;
mod saved;
mod search;
pub(crate) mod search_functions;
mod setup;
mod skill_files;
pub(crate) mod skill_function;
mod skill_install;
mod skills;
mod snapshot;
mod upstream;
mod waiting;

use std::fmt;
use std::sync::{Arc, Mutex};

use futures::future::join_all;

pub use crate::model::{Access, Pending, Policy};
pub use declarations::{Declaration, Declare, Mode, Provider};
pub use invocation::Invocation;
pub use listing::{ListTools, Listing, Problem};
pub use model_call::ModelReply;
pub use names::{flat_names, label_for};
pub use report::{ServerReport, ServerStatus};
pub use resume::Resumed;
pub use search::Search;
pub use setup::Setup;
pub use skills::Skills;
pub(crate) use snapshot::Snapshot;
pub(crate) use upstream::Upstream;
use waiting::Waiting;

use crate::base::limits::Limits;
use crate::base::text::near_misses;
use crate::model::Error;
use crate::ports::{Ranker, Runtime, ServerState, Watcher};

/// The tools, resources and prompts of many servers.
///
/// A server starts when it is first needed, and again after it dies. Clones share everything, and
/// any number of requests may run at once. Dropping a request's future cancels it on the server.
#[derive(Clone)]
pub struct Toolkit(Arc<Inner>);

struct Inner {
    upstreams: Vec<Arc<Upstream>>,
    skill_ranker: Arc<dyn Ranker>,
    skill_index: skills::LatestIndex,
    runtime: Arc<dyn Runtime>,
    ranker: Arc<dyn Ranker>,
    limits: Limits,
    snapshot: Mutex<Arc<Snapshot>>,
    waiting: Waiting,
    watcher: Option<Arc<Watcher>>,
}

impl Toolkit {
    /// Starts nothing and reads nothing yet.
    pub fn new(setup: Setup) -> Self {
        let signature = setup.signature();
        let labels = names::labels(setup.servers.iter().map(|spec| (spec.name(), spec.keeps_name)));
        let upstream = |(spec, label): (_, String)| {
            Arc::new(Upstream::new(spec, label.into(), &setup, &signature))
        };
        let toolkit = Self(Arc::new(Inner {
            watcher: setup
                .observer
                .clone()
                .map(|observer| Watcher::new(observer, Arc::clone(&setup.runtime))),
            upstreams: setup.servers.iter().zip(labels).map(upstream).collect(),
            waiting: Waiting::new(&setup),
            runtime: setup.runtime,
            skill_ranker: setup.skill_ranker.unwrap_or_else(|| Arc::clone(&setup.ranker)),
            skill_index: Default::default(),
            ranker: setup.ranker,
            limits: setup.limits,
            snapshot: Mutex::default(),
        }));
        for (observer, upstream) in setup.observer.iter().cycle().zip(toolkit.visible()) {
            match upstream.client() {
                Ok(_) => observer.server_changed(&upstream.label, ServerState::Stopped, None),
                Err(_) if upstream.disabled => {
                    observer.server_changed(&upstream.label, ServerState::Disabled, None)
                }
                Err(error) => {
                    observer.server_changed(&upstream.label, ServerState::Failed, Some(&error))
                }
            }
        }
        toolkit
    }

    /// Ends every running server in good order, which takes a few seconds, or as long as a token refresh.
    ///
    /// Call this before the program exits: otherwise children are killed without warning. The
    /// toolkit stays usable, and starts servers again as it needs them.
    pub async fn shutdown(&self) {
        self.0.waiting.drop_parked();
        join_all(self.0.upstreams.iter().map(|upstream| upstream.stop())).await;
    }

    #[cfg(feature = "gateway")]
    pub(crate) fn upstreams(&self) -> &[Arc<Upstream>] {
        &self.0.upstreams
    }

    /// The server with this label, or else with this name in its config.
    pub(crate) fn find_server(&self, name: &str) -> Option<&Arc<Upstream>> {
        let all = || self.0.upstreams.iter();
        all()
            .find(|upstream| *upstream.label == *name)
            .or_else(|| all().find(|upstream| upstream.name == name))
    }

    /// The server called `name`, if it may be used.
    pub(crate) fn server(&self, name: &str) -> Result<&Arc<Upstream>, Error> {
        let upstream = self.find_server(name).ok_or_else(|| Error::Unknown {
            what: "server",
            name: name.to_owned(),
            server: None,
            suggestions: near_misses(name, self.visible().map(|upstream| &*upstream.label)),
        })?;
        upstream.client().map(|_| upstream)
    }

    /// The one server that was asked for, or else all that are switched on.
    pub(crate) fn scope(&self, server: Option<&str>) -> Result<Vec<&Arc<Upstream>>, Error> {
        match server {
            Some(name) => Ok(vec![self.server(name)?]),
            None => Ok(self.visible().filter(|upstream| !upstream.disabled).collect()),
        }
    }

    pub(crate) fn visible(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.0.upstreams.iter().filter(|upstream| !upstream.hidden)
    }
}

impl fmt::Debug for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let servers: Vec<_> = self.visible().map(|upstream| &upstream.label).collect();
        f.debug_struct("Toolkit").field("servers", &servers).finish_non_exhaustive()
    }
}
