//! Everything that a toolkit is made from.

use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::ServerSpec;
use crate::base::limits::Limits;
use crate::base::text::digest;
use crate::model::Policy;
use crate::ports::{
    AuthProvider, HttpClient, Interaction, Launcher, Observer, Ranker, RecordStore, Runtime,
    Sandboxer, Sessions,
};

/// The adapters, servers and rules of a [`Toolkit`](crate::Toolkit). The `pegboard` crate's
/// builder fills one in with defaults.
///
/// ```
/// use std::sync::Arc;
/// use pegboard_core::ports::{Ranker, Runtime};
/// use pegboard_core::server::Server;
/// use pegboard_core::toolkit::Setup;
/// use pegboard_core::{ServerSpec, Toolkit};
///
/// fn toolkit(runtime: Arc<dyn Runtime>, ranker: Arc<dyn Ranker>, own: Server) -> Toolkit {
///     let mut setup = Setup::new(runtime, ranker);
///     setup.servers.push(ServerSpec::in_process("own", own));
///     Toolkit::new(setup)
/// }
/// ```
#[derive(Clone)]
#[non_exhaustive]
pub struct Setup {
    /// Timers and tasks.
    pub runtime: Arc<dyn Runtime>,
    /// Search.
    pub ranker: Arc<dyn Ranker>,
    /// Search over skills, if `ranker` keeps state that is only for tools.
    pub skill_ranker: Option<Arc<dyn Ranker>>,
    /// Without it, HTTP servers fail to start.
    pub http: Option<Arc<dyn HttpClient>>,
    /// Without it, stdio servers fail to start.
    pub launcher: Option<Arc<dyn Launcher>>,
    /// Without it, a server that has a sandbox fails to start.
    pub sandboxer: Option<Arc<dyn Sandboxer>>,
    /// Where catalogues, pins and pending requests are saved. Without it, they end with the process.
    pub store: Option<Arc<dyn RecordStore>>,
    /// Signs in to HTTP servers. Without it, each has only the credential that it was given.
    pub auth: Option<Arc<dyn AuthProvider>>,
    /// Without it, a call that needs a person becomes a pending request.
    pub interaction: Option<Arc<dyn Interaction>>,
    /// Hears of each call, and of each server's state.
    pub observer: Option<Arc<dyn Observer>>,
    /// The servers, in catalogue order.
    pub servers: Vec<ServerSpec>,
    /// What may be used.
    pub policy: Policy,
    /// Sizes and times.
    pub limits: Limits,
    /// Whether to keep a stream open to each running server, to hear when its tools change.
    pub watch: bool,
    /// A gateway cuts a result whose text is longer, and offers `read_result` for the rest.
    pub max_chars: Option<NonZeroUsize>,
    /// What a gateway's owner is working on, such as a folder. An approval counts only there.
    pub project: String,
    /// Without it, every server runs in this process.
    #[doc(hidden)]
    pub sessions: Option<Arc<dyn Sessions>>,
    pub(crate) is_gateway: bool,
    /// Whether a server is restarted when its program or source file changes.
    pub(crate) follows_code: bool,
}

/// The part of a [`Setup`] that can change while a toolkit or a gateway runs.
///
/// ```
/// use pegboard_core::toolkit::Configuration;
/// use pegboard_core::{Command, Policy, ServerSpec, Toolkit};
///
/// fn allow_only_git(toolkit: &Toolkit) {
///     let mut next = Configuration::default();
///     next.servers.push(ServerSpec::stdio("git", Command::new("mcp-server-git")));
///     next.policy = Policy::new().deny(["git/git_reset"]);
///     toolkit.reconfigure(next);
/// }
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Configuration {
    /// The servers, in catalogue order.
    pub servers: Vec<ServerSpec>,
    /// What may be used.
    pub policy: Policy,
    /// Sizes and times.
    pub limits: Limits,
}

impl Setup {
    /// No servers, no restrictions, and none of the optional adapters.
    pub fn new(runtime: Arc<dyn Runtime>, ranker: Arc<dyn Ranker>) -> Self {
        Self {
            runtime,
            ranker,
            skill_ranker: None,
            http: None,
            launcher: None,
            sandboxer: None,
            store: None,
            auth: None,
            interaction: None,
            servers: Vec::new(),
            policy: Policy::default(),
            limits: Limits::default(),
            watch: true,
            max_chars: None,
            project: String::new(),
            sessions: None,
            is_gateway: false,
            follows_code: false,
            observer: None,
        }
    }

    /// Moves out the part that can change, and leaves the adapters.
    pub(super) fn take_configuration(&mut self) -> Configuration {
        Configuration {
            servers: std::mem::take(&mut self.servers),
            policy: std::mem::take(&mut self.policy),
            limits: std::mem::take(&mut self.limits),
        }
    }
}

impl Configuration {
    /// A digest that is the same for two configs only if a search in `project` gives the same under both.
    #[doc(hidden)]
    pub fn digest(&self, project: &str) -> String {
        let mut parts = vec![format!("{:?} {:?}", self.policy, self.limits)];
        for spec in &self.servers {
            let ServerSpec { name, aliases, filter, disabled, withheld, .. } = spec;
            let mistake = spec.endpoint.as_ref().err();
            parts.push(format!("{:?}", (name, aliases, filter, disabled, withheld, mistake)));
            parts.push(format!("{:?}", spec.keywords));
            parts.push(spec.fingerprint_in(project));
        }
        digest(parts)
    }

    /// A digest that is the same for any process with these entries, and holds nothing secret.
    pub(super) fn signature(&self) -> Arc<str> {
        let is_configured = |spec: &&ServerSpec| spec.own.is_none() && !spec.is_behind_gateway;
        let configured: Vec<_> = self.servers.iter().filter(is_configured).collect();
        // With no files to go by, two programs could have the same names by chance.
        if configured.iter().all(|spec| spec.source.is_none()) {
            return "".into();
        }
        digest(configured.iter().map(|spec| format!("{:?} {:?}", spec.name, spec.source))).into()
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("servers", &self.servers)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}
