//! The description of one server: where it is, and how long to wait for it.

use std::sync::Arc;
use std::time::Duration;

use super::keywords::{ALL_TOOLS, Keywords};
use crate::base::secrets::Secrets;
use crate::base::text::digest;
use crate::client::{Address, Remote};
use crate::model::Policy;
use crate::ports::{Command, ServerEntry, SkillSource, Transport};
use crate::server::Server;

/// A server to add to a toolkit.
///
/// `name` becomes its label. A name that is not safe in a URI, is reserved or is taken gets a
/// label derived from it.
///
/// ```
/// use std::time::Duration;
/// use pegboard_core::{Command, Policy, ServerSpec};
///
/// let git = ServerSpec::stdio("git", Command::new("mcp-server-git"))
///     .timeout(Duration::from_secs(10))
///     .filter(Policy::new().deny(["git_reset"]));
/// assert_eq!(git.name(), "git");
/// ```
#[derive(Debug, Clone)]
pub struct ServerSpec {
    pub(crate) name: String,
    pub(crate) source: Option<String>,
    pub(crate) description: String,
    /// Only search reads them, so they are no part of its identity.
    pub(crate) keywords: Keywords,
    pub(crate) timeout: Option<Duration>,
    pub(crate) start_timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
    pub(crate) serving: Serving,
    pub(crate) gets_roots: bool,
    /// The server itself, if it is in this process.
    pub(crate) own: Option<Server>,
    pub(crate) is_behind_gateway: bool,
    pub(crate) disabled: bool,
    pub(crate) is_secondary: bool,
    pub(crate) withheld: Option<Withheld>,
    pub(crate) aliases: Vec<String>,
    pub(crate) filter: Policy,
    /// Its name is its label even if that is reserved.
    pub(crate) keeps_name: bool,
    pub(crate) kind: Option<TransportKind>,
    /// Where the server is, or what is wrong with its entry.
    pub(crate) endpoint: Result<Address, String>,
    pub(crate) secrets: Secrets,
}

/// Why a server that its config doesn't disable is not started.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Withheld {
    Skipped,
    Untrusted,
}

/// How a gateway presents a server.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Serving {
    pub(crate) tool_search: Option<bool>,
    pub(crate) prefix: bool,
    pub(crate) isolate: bool,
    share: bool,
}

/// How messages reach a server.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TransportKind {
    /// A child process's standard streams.
    Stdio,
    /// Streamable HTTP.
    Http,
    /// The HTTP+SSE transport of 2024-11-05.
    Sse,
    /// Function calls in this process.
    InProcess,
    /// An embedder's own [`Transport`].
    Custom,
}

impl TransportKind {
    /// The name used in JSON output, such as `stdio`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Stdio => "stdio",
            Self::Http => "http",
            Self::Sse => "sse",
            Self::InProcess => "in-process",
            Self::Custom => "custom",
        }
    }
}

impl ServerSpec {
    /// The label of local skills.
    pub const LOCAL: &str = crate::model::skill::LOCAL;

    /// A server that `command` starts, and that speaks on its standard streams.
    pub fn stdio(name: impl Into<String>, command: Command) -> Self {
        let mut secrets = Secrets::default();
        for (variable, value) in command.get_env() {
            secrets.add(variable, value);
        }
        let words = std::iter::once(command.get_program())
            .chain(command.get_args().iter().map(String::as_str));
        // One argument may be a whole command line, as after `sh -c`.
        secrets.add_from_command_line(words.clone());
        secrets.add_from_command_line(words.flat_map(str::split_whitespace));
        Self { secrets, ..Self::new(name, Some(TransportKind::Stdio), Ok(Address::Stdio(command))) }
    }

    /// A server at a URL.
    pub fn http(name: impl Into<String>, remote: Remote) -> Self {
        let kind = if remote.expects_sse { TransportKind::Sse } else { TransportKind::Http };
        let secrets = remote.secrets.clone();
        Self { secrets, ..Self::new(name, Some(kind), Ok(Address::Http(Box::new(remote)))) }
    }

    /// The server labelled `label` on the Pegboard gateway at `remote`. Its catalogue is not saved.
    pub fn behind_gateway(label: impl Into<String>, remote: Remote) -> Self {
        Self { is_behind_gateway: true, ..Self::http(label, remote.without_oauth()).built_in() }
    }

    /// Tools of your own.
    pub fn in_process(name: impl Into<String>, server: Server) -> Self {
        Self {
            kind: Some(TransportKind::InProcess),
            own: Some(server.clone()),
            ..Self::custom(name, move || server.clone())
        }
    }

    /// The skills in `source`, as those of the server `local`.
    pub fn local_skills(source: impl SkillSource) -> Self {
        Self::in_process(Self::LOCAL, Server::new().skills(source)).built_in()
    }

    /// Lets it have one of the reserved labels, `local` and `diagnostics`.
    #[must_use]
    pub fn built_in(self) -> Self {
        Self { keeps_name: true, ..self }
    }

    /// A server behind a transport of your own. `connect` is called for each start.
    pub fn custom<T: Transport>(
        name: impl Into<String>,
        connect: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        Self::new(
            name,
            Some(TransportKind::Custom),
            Ok(Address::Custom(Arc::new(move || Arc::new(connect())))),
        )
    }

    /// A config entry that can't be used. The toolkit reports `reason` by name, and the rest works.
    pub fn broken(
        name: impl Into<String>,
        kind: Option<TransportKind>,
        reason: impl Into<String>,
    ) -> Self {
        Self::new(name, kind, Err(reason.into()))
    }

    /// A config entry that is left alone on purpose. It is reported as disabled, with `reason`.
    pub fn skipped(
        name: impl Into<String>,
        kind: Option<TransportKind>,
        reason: impl Into<String>,
    ) -> Self {
        Self { withheld: Some(Withheld::Skipped), ..Self::broken(name, kind, reason) }
    }

    /// An entry of a project's file that the user has not accepted. It is only listed.
    pub fn untrusted(name: impl Into<String>, kind: Option<TransportKind>) -> Self {
        Self {
            withheld: Some(Withheld::Untrusted),
            ..Self::broken(name, kind, "it is not trusted")
        }
    }

    fn new(
        name: impl Into<String>,
        kind: Option<TransportKind>,
        endpoint: Result<Address, String>,
    ) -> Self {
        Self {
            name: name.into(),
            source: None,
            description: String::new(),
            keywords: Keywords::default(),
            timeout: None,
            start_timeout: None,
            idle_timeout: None,
            serving: Serving { tool_search: None, prefix: true, isolate: false, share: false },
            gets_roots: true,
            own: None,
            is_behind_gateway: false,
            disabled: false,
            is_secondary: false,
            withheld: None,
            aliases: Vec::new(),
            filter: Policy::new(),
            keeps_name: false,
            kind,
            endpoint,
            secrets: Secrets::default(),
        }
    }

    /// The name that it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Gives it another name. What a policy denies or asks under the old one still applies.
    #[must_use]
    pub fn renamed(mut self, name: impl Into<String>) -> Self {
        let old = std::mem::replace(&mut self.name, name.into());
        self.alias(old)
    }

    /// Makes what a policy denies or asks under `name` apply to this server too.
    #[must_use]
    pub fn alias(mut self, name: impl Into<String>) -> Self {
        self.aliases.push(name.into());
        self
    }

    /// Restricts this server's tools, on top of the toolkit's policy and of earlier filters. The
    /// globs are over a tool's own name, without `server/`.
    #[must_use]
    pub fn filter(mut self, filter: Policy) -> Self {
        self.filter = self.filter.and(filter);
        self
    }

    /// Says where the entry came from, usually a file's path.
    #[must_use]
    pub fn source(mut self, source: impl Into<String>) -> Self {
        self.source = Some(source.into());
        self
    }

    /// Says what the server is about, for search.
    #[must_use]
    pub fn description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// Adds words of your own by which a search finds its tools. Every ranker but `bm25` reads them.
    /// Changing them neither restarts the server nor outdates its saved catalogue.
    ///
    /// ```
    /// # use pegboard_core::{Command, ServerSpec};
    /// let tracker = ServerSpec::stdio("tracker", Command::new("tracker-mcp"))
    ///     .keywords(["helpdesk"])
    ///     .tool_keywords("create_*", ["escalate"]);
    /// ```
    #[must_use]
    pub fn keywords(self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tool_keywords(ALL_TOOLS, words)
    }

    /// Like [`keywords`](Self::keywords), for the tools whose own names match `glob`.
    #[must_use]
    pub fn tool_keywords(
        mut self,
        glob: &str,
        words: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.keywords.add(glob, words.into_iter().map(Into::into).collect());
        self
    }

    /// Overrides [`Limits::timeout`](crate::Limits::timeout) and
    /// [`Limits::call_timeout`](crate::Limits::call_timeout) for this server.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Overrides [`Limits::start_timeout`](crate::Limits::start_timeout) for this server.
    #[must_use]
    pub fn start_timeout(mut self, timeout: Duration) -> Self {
        self.start_timeout = Some(timeout);
        self
    }

    /// Overrides [`Limits::idle_timeout`](crate::Limits::idle_timeout) for this server.
    #[must_use]
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.idle_timeout = Some(timeout);
        self
    }

    /// Whether a gateway leaves its tools to be searched for, or lists them, whatever its mode.
    #[must_use]
    pub fn tool_search(mut self, search: bool) -> Self {
        self.serving.tool_search = Some(search);
        self
    }

    /// Whether a gateway puts the label in its names and URIs. It does by default.
    #[must_use]
    pub fn prefix(mut self, prefix: bool) -> Self {
        self.serving.prefix = prefix;
        self
    }

    /// Whether a gateway gives each principal a connection, or a process, of their own.
    #[must_use]
    pub fn isolate(mut self, isolate: bool) -> Self {
        self.serving.isolate = isolate;
        self
    }

    /// Whether the command line's gateways in one project use one process of it. The library only
    /// carries this.
    #[must_use]
    pub fn share(mut self, share: bool) -> Self {
        self.serving.share = share;
        self
    }

    /// What [`share`](Self::share) was given. It is `false` by default.
    pub fn is_shared(&self) -> bool {
        self.serving.share
    }

    /// Whether it may be told the roots, which are the folders that a host works in. It may by default.
    ///
    /// Turn this off for a server that its arguments confine to some folders, since it may let the
    /// roots replace those.
    #[must_use]
    pub fn roots(mut self, roots: bool) -> Self {
        self.gets_roots = roots;
        self
    }

    /// Keeps the server in the list, but never starts it.
    #[must_use]
    pub fn disabled(mut self, disabled: bool) -> Self {
        self.disabled = disabled;
        self
    }

    /// Ranks it below the other servers, so that adding it changes nothing that worked. A name without
    /// a server means its tool only if no other server has one, no other tool's flat name changes for
    /// it, and its tools don't count when a gateway picks its own mode.
    #[must_use]
    pub fn secondary(mut self, is_secondary: bool) -> Self {
        self.is_secondary = is_secondary;
        self
    }

    /// Keeps the value of the variable `name` out of logs, errors and the saved catalogue.
    ///
    /// Headers, environment values and a URL's password and query are treated so already. This is
    /// for a secret that went anywhere else, such as into an argument.
    #[must_use]
    pub fn secret(mut self, name: &str, value: &str) -> Self {
        self.secrets.add(name, value);
        self
    }

    /// Whether a server that was started from this entry can go on running under `other`.
    pub(super) fn runs_like(&self, other: &Self) -> bool {
        let has_same_code = match (&self.endpoint, &other.endpoint) {
            (Ok(Address::Stdio(ours)), Ok(Address::Stdio(theirs))) => {
                ours.get_inherited() == theirs.get_inherited()
            }
            (Ok(Address::Http(ours)), Ok(Address::Http(theirs))) => {
                match (&ours.auth, &theirs.auth) {
                    (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs),
                    (ours, theirs) => ours.is_none() && theirs.is_none(),
                }
            }
            (Ok(Address::Custom(ours)), Ok(Address::Custom(theirs))) => {
                match (&self.own, &other.own) {
                    (Some(ours), Some(theirs)) => ours.is_clone_of(theirs),
                    _ => Arc::ptr_eq(ours, theirs),
                }
            }
            _ => false,
        };
        has_same_code
            && self.identity() == other.identity()
            && self.description == other.description
            && self.is_behind_gateway == other.is_behind_gateway
            && self.serving.isolate == other.serving.isolate
            && self.gets_roots == other.gets_roots
    }

    pub(super) fn entry_for_session(&self, label: &str, project: &str) -> ServerEntry {
        let own_variables = match &self.endpoint {
            Ok(Address::Stdio(command)) => Some(command.get_env().keys().cloned().collect()),
            _ => None,
        };
        ServerEntry {
            label: label.to_owned(),
            fingerprint: self.fingerprint_in(project),
            is_shared: self.is_shared(),
            own_variables,
        }
    }

    /// Tells this entry from any other, so that a waiting call goes on where it began.
    pub(crate) fn fingerprint(&self) -> String {
        digest(self.identity())
    }

    /// Like [`Self::fingerprint`], for a session in `project`. An entry that names that folder as its
    /// `cwd` is the same there as one that names none.
    pub(crate) fn fingerprint_in(&self, project: &str) -> String {
        let mut parts: Vec<_> =
            self.identity_in(Some(project), self.source.as_deref()).into_iter().collect();
        if let Ok(Address::Stdio(command)) = &self.endpoint {
            for (name, value) in command.get_inherited() {
                parts.push(format!("{name}={value}").into_bytes());
            }
        }
        digest(parts)
    }

    /// Everything that tells this entry from any other, or `None` if its catalogue isn't saved.
    pub(crate) fn identity(&self) -> Option<Vec<u8>> {
        self.identity_in(None, self.source.as_deref())
    }

    /// Like [`Self::fingerprint`], whichever file the entry is in, since that differs between replicas.
    pub(crate) fn portable_fingerprint(&self) -> String {
        digest(self.identity_in(None, None))
    }

    fn identity_in(&self, usual_cwd: Option<&str>, source: Option<&str>) -> Option<Vec<u8>> {
        let entry = (&self.name, source, &self.description, self.timeout, self.start_timeout);
        let secrets: Vec<_> = self.secrets.values().collect();
        match self.endpoint.as_ref().ok()? {
            Address::Stdio(command) => {
                let cwd = command.get_cwd().map(|cwd| cwd.to_string_lossy());
                let cwd = cwd.as_deref().or(usual_cwd);
                let place = (command.get_program(), command.get_args(), command.get_env(), cwd);
                serde_json::to_vec(&(entry, place, secrets)).ok()
            }
            Address::Http(remote) => serde_json::to_vec(&(entry, remote.identity(), secrets)).ok(),
            Address::Custom(_) => None,
        }
    }
}

impl PartialEq for ServerSpec {
    fn eq(&self, other: &Self) -> bool {
        // Each field is named, so that a new one can't be forgotten.
        let Self {
            name,
            source,
            description,
            keywords,
            timeout,
            start_timeout,
            idle_timeout,
            serving,
            gets_roots,
            own: _,
            is_behind_gateway: _,
            disabled,
            is_secondary,
            withheld,
            aliases,
            filter,
            keeps_name,
            kind,
            endpoint,
            secrets: _,
        } = self;
        let has_same_server = match (endpoint, &other.endpoint) {
            (Err(ours), Err(theirs)) => ours == theirs,
            _ => self.runs_like(other),
        };
        has_same_server
            && (name, source, description) == (&other.name, &other.source, &other.description)
            && (*timeout, *start_timeout) == (other.timeout, other.start_timeout)
            && (*idle_timeout, *serving) == (other.idle_timeout, other.serving)
            && (*gets_roots, *disabled) == (other.gets_roots, other.disabled)
            && (*withheld, *keeps_name, *kind) == (other.withheld, other.keeps_name, other.kind)
            && *keywords == other.keywords
            && *is_secondary == other.is_secondary
            && (aliases, filter) == (&other.aliases, &other.filter)
    }
}
