//! Many servers behind one search box: how a program uses the engine.

mod approvals;
mod background;
mod declare;
mod front;
mod invocation;
mod listing;
mod model_call;
mod report;
mod requests;
mod resume;
mod review;
mod search;

use std::fmt;
use std::sync::Arc;

pub use crate::functions::{Declaration, Mode, ModelReply, Provider};
pub use crate::inventory::Skills;
pub use crate::model::{
    Access, ChangeKind, Listing, OnChange, Pending, Policy, Problem, ToolChange,
};
pub use crate::roster::{Configuration, Setup, flat_names, label_for};
#[doc(hidden)]
pub use background::CheckedCall;
pub use declare::Declare;
pub use invocation::Invocation;
pub use listing::ListTools;
pub use report::{ServerReport, ServerStatus};
pub use resume::Resumed;
pub use review::{ListReviews, Review};
pub use search::Search;

use crate::calls::Engine;
use crate::model::Caller;
use crate::ports::Watcher;
use crate::roster::Registry;

/// The tools, resources and prompts of many servers.
///
/// A server starts when it is first needed, and again after it dies. Clones share everything, and
/// any number of requests may run at once. Dropping a request's future cancels it on the server.
///
/// ```
/// use pegboard_core::serde_json::json;
/// use pegboard_core::{Error, Toolkit};
///
/// async fn read_notes(toolkit: &Toolkit) -> Result<String, Error> {
///     for hit in toolkit.search("read a file").await? {
///         println!("{}", hit.tool.full_name());
///     }
///     let result = toolkit.call("files/read_text_file", json!({ "path": "notes.txt" })).await?;
///     Ok(result.text())
/// }
/// ```
#[derive(Clone)]
pub struct Toolkit(Arc<Inner>);

struct Inner {
    engine: Engine,
    skills: Skills,
    /// The library's only caller.
    owner: Caller,
    watcher: Option<Arc<Watcher>>,
}

impl Toolkit {
    /// Starts nothing and reads nothing yet.
    pub fn new(setup: Setup) -> Self {
        Self::on(Engine::new(setup))
    }

    pub(crate) fn on(engine: Engine) -> Self {
        let setup = engine.registry.adapters();
        let watcher = setup
            .observer
            .clone()
            .map(|observer| Watcher::new(observer, Arc::clone(&setup.runtime)));
        let skills = Skills::new(Arc::clone(&engine.registry));
        Self(Arc::new(Inner { engine, skills, owner: Caller::owner(), watcher }))
    }

    /// The skills of all servers. Their lists are saved as those of tools are.
    pub fn skills(&self) -> Skills {
        self.0.skills.clone()
    }

    /// Replaces the servers, the policy and the limits, for every request that begins after this.
    ///
    /// A server whose entry is unchanged goes on running. One that is changed or gone is stopped
    /// once its calls have finished.
    pub fn reconfigure(&self, configuration: Configuration) {
        self.registry().reconfigure(configuration);
    }

    /// Ends every running server in good order, which takes a few seconds, or as long as a token refresh.
    ///
    /// Call this before the program exits: otherwise children are killed without warning. The
    /// toolkit stays usable, and starts servers again as it needs them.
    pub async fn shutdown(&self) {
        self.0.engine.shutdown().await;
    }

    fn registry(&self) -> &Registry {
        &self.0.engine.registry
    }
}

impl fmt::Debug for Toolkit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let roster = self.registry().roster();
        let servers: Vec<_> = roster.servers.visible().map(|upstream| &upstream.label).collect();
        f.debug_struct("Toolkit").field("servers", &servers).finish_non_exhaustive()
    }
}
