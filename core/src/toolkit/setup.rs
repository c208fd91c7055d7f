//! Everything that a toolkit is made from.

use std::fmt;
use std::sync::Arc;

use super::Policy;
use crate::base::limits::Limits;
use crate::ports::{
    AuthProvider, HttpClient, Interaction, Launcher, Observer, Ranker, RecordStore, Runtime,
};
use crate::roster::ServerSpec;

/// The adapters, servers and rules of a [`Toolkit`](super::Toolkit). The `pegboard` crate's
/// builder fills one in with defaults.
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
    /// Where catalogues and pending requests are saved. Without it, they end with the process.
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
    pub(crate) relays: bool,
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
            store: None,
            auth: None,
            interaction: None,
            servers: Vec::new(),
            policy: Policy::default(),
            limits: Limits::default(),
            watch: true,
            relays: false,
            observer: None,
        }
    }
}

impl Setup {
    /// The same for any toolkit with these entries, and holding nothing secret.
    pub(crate) fn signature(&self) -> Arc<str> {
        let is_configured = |spec: &&ServerSpec| spec.own.is_none() && !spec.is_behind_gateway;
        let entries = self
            .servers
            .iter()
            .filter(is_configured)
            .map(|spec| format!("{:?} {:?}", spec.name, spec.source));
        // With no files to go by, two programs could have the same names by chance.
        let has_files = self.servers.iter().filter(is_configured).any(|spec| spec.source.is_some());
        if has_files { crate::base::text::digest(entries).into() } else { "".into() }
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
