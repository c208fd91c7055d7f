//! Wiring adapters to a toolkit.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use pegboard_core::ports::{
    AuthProvider, HttpClient, Interaction, Launcher, Observer, Ranker, RecordStore, Runtime,
    Sandboxer, Sessions,
};
use pegboard_core::toolkit::{Configuration, Setup};
use pegboard_core::{Limits, Policy, ServerSpec, Toolkit};

use crate::rankers::RankerParts;

/// Builds a [`Toolkit`]. An adapter that is not given comes from the Cargo features that are on.
///
/// Nothing is read from or written to disk unless it is given a place for that.
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    runtime: Option<Arc<dyn Runtime>>,
    launcher: Option<Arc<dyn Launcher>>,
    sandboxer: Option<Arc<dyn Sandboxer>>,
    http: Option<Arc<dyn HttpClient>>,
    ranker: Option<Arc<dyn Ranker>>,
    ranker_name: Option<String>,
    parts: RankerParts,
    store: Option<Arc<dyn RecordStore>>,
    /// These two choose the store, where none is given.
    #[cfg(feature = "config")]
    store_settings: crate::config::StoreSettings,
    #[cfg(feature = "config")]
    state_folder: Option<PathBuf>,
    auth: Option<Arc<dyn AuthProvider>>,
    interaction: Option<Arc<dyn Interaction>>,
    observer: Option<Arc<dyn Observer>>,
    servers: Vec<ServerSpec>,
    policy: Policy,
    limits: Limits,
    watch: Option<bool>,
    max_chars: Option<NonZeroUsize>,
    project: String,
    sessions: Option<Arc<dyn Sessions>>,
}

/// A toolkit can't be built as asked.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    /// There is no runtime.
    #[error(
        "no runtime: build inside a tokio runtime with the `tokio` feature on, turn on `async-std`, or call `Builder::runtime`"
    )]
    NoRuntime,
    /// Servers collide, or a gateway can't be asked for its own.
    #[error(transparent)]
    Servers(#[from] crate::Error),
    /// The address that was given for a gateway is some other server's.
    #[error("that address is not a Pegboard gateway's")]
    NoGateway,
    /// There is no ranker.
    #[error("no ranker: turn on the `bm25` feature, or call `Builder::ranker`")]
    NoRanker,
    /// No ranker has this name, or its feature is off.
    #[error("there is no ranker `{}`. Choose auto, {}.", crate::text::one_line(.0, 80), crate::RANKERS.join(", "))]
    UnknownRanker(String),
    /// `hybrid` was asked for, and its model is not in this folder, or no folder was given.
    #[error("the ranker `hybrid` needs its model{}", match .0 {
        Some(folder) => format!(" in {}. `pegboard model pull` fetches it.", folder.display()),
        None => ": call `Builder::folders` or `Builder::model`".to_owned(),
    })]
    NoModel(Option<PathBuf>),
    /// The config's store has a URL that is wrong in this way.
    #[error("the store's URL, from `[store]` or PEGBOARD_STORE_URL, can't be used: {0}")]
    StoreUrl(String),
    /// The config sets a store, and its feature is off.
    #[error(
        "a store is set, by `[store]` or PEGBOARD_STORE_URL: turn on the `valkey` feature, or call `Builder::store`"
    )]
    NoValkey,
}

impl Builder {
    /// Adds a config's servers, local skills and policy, and takes its limits, its store and its
    /// choice of ranker.
    #[cfg(feature = "config")]
    pub fn config(mut self, config: crate::config::Config) -> Self {
        self.servers.extend(config.servers);
        if !config.skill_dirs.is_empty() {
            self.servers.push(ServerSpec::local_skills(crate::adapters::SkillFolders::new(
                config.skill_dirs,
            )));
        }
        if config.store.url.is_some() {
            self.store_settings = config.store;
        }
        self.parts.model = config.model_dir.or(self.parts.model);
        self.ranker_name = config.ranker.or(self.ranker_name);
        self.policy(config.policy).limits(config.limits)
    }

    /// Adds a server.
    pub fn server(mut self, server: ServerSpec) -> Self {
        self.servers.push(server);
        self
    }

    /// Adds a policy. A tool must be permitted by every one that was added.
    pub fn policy(self, policy: Policy) -> Self {
        Self { policy: self.policy.and(policy), ..self }
    }

    /// Replaces the limits.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Whether to keep a stream open to each running server, to hear when its tools change. It is
    /// on by default; a program that makes one request and exits has no use for it.
    pub fn watch(self, watch: bool) -> Self {
        Self { watch: Some(watch), ..self }
    }

    /// Has a gateway cut a result whose text is longer, and offer `read_result` for the rest.
    pub fn max_chars(self, max_chars: NonZeroUsize) -> Self {
        Self { max_chars: Some(max_chars), ..self }
    }

    /// Names what a gateway's owner is working on, such as a folder. An approval counts only there.
    pub fn project(self, project: impl Into<String>) -> Self {
        Self { project: project.into(), ..self }
    }

    /// Saves catalogues, pins, tokens and pending requests here, for a later process. It replaces the
    /// store that a config sets.
    pub fn store(self, store: impl RecordStore) -> Self {
        Self { store: Some(Arc::new(store)), ..self }
    }

    /// Keeps records, indexes, the model and sandboxes' private folders where the command line does,
    /// and so shares them with it.
    #[cfg(feature = "config")]
    pub fn folders(mut self, folders: &crate::config::Folders) -> Self {
        #[cfg(feature = "sandbox")]
        self.sandboxer.get_or_insert_with(|| {
            Arc::new(crate::adapters::LandlockSandboxer::new(folders.sandboxes()))
        });
        self.parts.cache = Some(folders.cache.clone());
        self.parts.model.get_or_insert_with(|| folders.model());
        Self { store: None, state_folder: Some(folders.state.clone()), ..self }
    }

    /// Signs in to HTTP servers with `auth`, instead of with OAuth.
    pub fn auth(self, auth: impl AuthProvider) -> Self {
        Self { auth: Some(Arc::new(auth)), ..self }
    }

    /// Puts forms, approvals and sign-ins to `interaction`. Without one they are pending requests.
    pub fn interaction(self, interaction: impl Interaction) -> Self {
        Self { interaction: Some(Arc::new(interaction)), ..self }
    }

    /// Tells `observer` of each call, and of each server's state.
    pub fn observer(self, observer: impl Observer) -> Self {
        Self { observer: Some(Arc::new(observer)), ..self }
    }

    /// Searches with one of the built-in [`RANKERS`](crate::RANKERS).
    pub fn ranker_named(self, name: impl Into<String>) -> Self {
        Self { ranker_name: Some(name.into()), ..self }
    }

    /// Looks for the model of the ranker `hybrid` in `folder`.
    pub fn model(mut self, folder: impl Into<PathBuf>) -> Self {
        self.parts.model = Some(folder.into());
        self
    }

    /// Makes a search wait until `hybrid` has embedded every new tool, and calls `report(done, total)`
    /// meanwhile. Otherwise that is done in the background while `bm25f` answers, which suits a
    /// program that keeps running.
    pub fn wait_for_vectors(
        mut self,
        report: impl Fn(usize, usize) + Send + Sync + 'static,
    ) -> Self {
        self.parts.on_progress = Some(Arc::new(report));
        self
    }

    /// Searches with `ranker`, whatever name was chosen.
    pub fn ranker(self, ranker: impl Ranker) -> Self {
        Self { ranker: Some(Arc::new(ranker)), ..self }
    }

    /// Runs timers and tasks on `runtime`.
    pub fn runtime(self, runtime: impl Runtime) -> Self {
        Self { runtime: Some(Arc::new(runtime)), ..self }
    }

    /// Starts stdio servers with `launcher`.
    pub fn launcher(self, launcher: impl Launcher) -> Self {
        Self { launcher: Some(Arc::new(launcher)), ..self }
    }

    /// Confines the servers that have a [sandbox](ServerSpec::sandbox) with `sandboxer`.
    pub fn sandboxer(self, sandboxer: impl Sandboxer) -> Self {
        Self { sandboxer: Some(Arc::new(sandboxer)), ..self }
    }

    /// Reaches HTTP servers through `http`.
    pub fn http(self, http: impl HttpClient) -> Self {
        Self { http: Some(Arc::new(http)), ..self }
    }

    /// Makes the toolkit. No server starts yet.
    pub fn build(self) -> Result<Toolkit, BuildError> {
        self.setup().map(Toolkit::new)
    }

    /// Gives only the servers, the policy and the limits, for [`Toolkit::reconfigure`].
    ///
    /// ```no_run
    /// # fn reload(toolkit: &pegboard::Toolkit) -> Result<(), Box<dyn std::error::Error>> {
    /// let config = pegboard::config::Config::from_file("pegboard.toml")?;
    /// toolkit.reconfigure(pegboard::builder().config(config).configuration());
    /// # Ok(())
    /// # }
    /// ```
    pub fn configuration(self) -> Configuration {
        let mut configuration = Configuration::default();
        configuration.servers = self.servers;
        configuration.policy = self.policy;
        configuration.limits = self.limits;
        configuration
    }

    /// Makes a gateway, in `mode` or else in the one that suits the number of tools.
    #[cfg(feature = "gateway")]
    pub async fn gateway(
        self,
        mode: Option<crate::Mode>,
    ) -> Result<crate::gateway::Gateway, BuildError> {
        Ok(crate::gateway::Gateway::new(self.setup()?, mode).await?)
    }

    /// Replaces the servers with those that the caller may use on the Pegboard gateway at `remote`.
    /// They keep their own names, and run there.
    #[cfg(feature = "gateway")]
    pub async fn via(self, remote: crate::Remote) -> Result<Self, BuildError> {
        // No server has this label, so the gateway lists nothing and starts nothing for it.
        const NOWHERE: &str = "the-gateway";
        let only = |servers| Self {
            servers,
            ranker_name: None,
            parts: RankerParts::default(),
            policy: Policy::new(),
            ..self.clone()
        };
        let gateway = only(vec![ServerSpec::behind_gateway(NOWHERE, remote.clone())]).build()?;
        let listed = gateway.read(NOWHERE, crate::gateway::SERVERS_URI).await?;
        let listed: Vec<serde_json::Value> =
            serde_json::from_str(&listed.text()).map_err(|_| BuildError::NoGateway)?;
        let server = |server: &serde_json::Value| {
            let mut spec = ServerSpec::behind_gateway(server["name"].as_str()?, remote.clone());
            let keywords: Vec<(String, Vec<String>)> =
                serde_json::from_value(server["keywords"].clone()).unwrap_or_default();
            for (glob, words) in keywords {
                spec = spec.tool_keywords(&glob, words);
            }
            Some(spec.description(server["description"].as_str()?).source("the gateway"))
        };
        Ok(Self {
            servers: listed
                .iter()
                .map(server)
                .collect::<Option<_>>()
                .ok_or(BuildError::NoGateway)?,
            ..self
        })
    }

    fn setup(self) -> Result<Setup, BuildError> {
        let wired = self.with_store()?.with_defaults();
        let runtime = wired.runtime.ok_or(BuildError::NoRuntime)?;
        let background = wired.parts.on_progress.is_none().then(|| Arc::clone(&runtime));
        let parts = RankerParts { store: wired.store.clone(), background, ..wired.parts };
        let named =
            |parts: &RankerParts| parts.ranker(wired.ranker_name.as_deref().unwrap_or("auto"));
        let mut setup =
            Setup::new(runtime, wired.ranker.clone().map_or_else(|| named(&parts), Ok)?);
        // The index on disk follows the tools.
        setup.skill_ranker = wired
            .ranker
            .is_none()
            .then(|| named(&RankerParts { cache: None, one_search_by: None, ..parts }))
            .transpose()?;
        setup.launcher = wired.launcher;
        setup.sandboxer = wired.sandboxer;
        setup.http = wired.http;
        setup.store = wired.store;
        setup.auth = wired.auth;
        setup.interaction = wired.interaction;
        setup.servers = wired.servers;
        setup.policy = wired.policy;
        setup.limits = wired.limits;
        setup.watch = wired.watch.unwrap_or(setup.watch);
        setup.observer = wired.observer;
        setup.max_chars = wired.max_chars;
        setup.project = wired.project;
        setup.sessions = wired.sessions;
        Ok(setup)
    }

    fn with_store(self) -> Result<Self, BuildError> {
        #[cfg(feature = "config")]
        if self.store.is_none() {
            let state = self.state_folder.as_deref();
            let store = crate::store::for_builder(&self.store_settings, state)?;
            return Ok(Self { store, ..self });
        }
        Ok(self)
    }

    #[allow(unused_mut, reason = "with no feature on there are no defaults")]
    fn with_defaults(mut self) -> Self {
        #[cfg(feature = "tokio")]
        if let Some(tokio) = crate::adapters::TokioRuntime::current().map(Arc::new) {
            self.launcher.get_or_insert_with(|| tokio.clone());
            #[cfg(feature = "reqwest")]
            self.http.get_or_insert_with(|| Arc::new(crate::adapters::ReqwestClient::new()));
            self.runtime.get_or_insert(tokio);
        }
        #[cfg(feature = "async-std")]
        {
            let async_std = Arc::new(crate::adapters::AsyncStdRuntime::new());
            self.launcher.get_or_insert_with(|| async_std.clone());
            self.runtime.get_or_insert(async_std);
        }
        #[cfg(feature = "surf")]
        self.http.get_or_insert_with(|| Arc::new(crate::adapters::SurfClient::new()));
        #[cfg(feature = "oauth")]
        if let (None, Some(http), Some(runtime)) =
            (&self.auth, self.http.clone(), self.runtime.clone())
        {
            let store =
                self.store.clone().unwrap_or_else(|| Arc::new(crate::adapters::MemoryStore::new()));
            self.auth = Some(Arc::new(crate::adapters::OAuth::new(http, store, runtime)));
        }
        self
    }
}

/// For the command line. These are no part of the public API.
#[cfg(feature = "gateway")]
impl Builder {
    #[doc(hidden)]
    pub fn sessions(self, sessions: Arc<dyn Sessions>) -> Self {
        Self { sessions: Some(sessions), ..self }
    }

    #[doc(hidden)]
    pub fn build_session(
        self,
        is_for_gateways: bool,
    ) -> Result<crate::session::Session, BuildError> {
        Ok(crate::session::Session::new(self.setup()?, is_for_gateways))
    }

    /// Has the model loaded at once, and the index saved for later runs of this same `build`.
    #[doc(hidden)]
    pub fn for_one_search(mut self, build: String) -> Self {
        self.parts.one_search_by = Some(build);
        self
    }

    #[doc(hidden)]
    pub fn build_ranker(self) -> Result<Arc<dyn Ranker>, BuildError> {
        Ok(self.setup()?.ranker)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("servers", &self.servers).finish_non_exhaustive()
    }
}
