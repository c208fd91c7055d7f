//! The description of one server: where it is, and how long to wait for it.

mod identity;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::keywords::{ALL_TOOLS, Keywords};
use crate::base::secrets::Secrets;
use crate::client::{Address, Remote};
use crate::model::{Policy, Sandbox};
use crate::ports::{Command, SkillSource, Transport};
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
    project: Option<PathBuf>,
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
            project: None,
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

    /// Confines its process, and all that this starts. A server that has no process of its own
    /// becomes [broken](Self::broken), and one whose sandbox can't be enforced fails to start.
    #[must_use]
    pub fn sandbox(mut self, sandbox: Sandbox) -> Self {
        match &mut self.endpoint {
            Ok(Address::Stdio(command)) => command.sandbox = Some(Box::new(sandbox)),
            Ok(_) => {
                let reason =
                    "a sandbox confines a `command`, and this server has none. Remove `sandbox`";
                self.endpoint = Err(reason.to_owned());
            }
            Err(_) => {}
        }
        self
    }

    /// Makes it [broken](Self::broken), unless it can't be used already.
    #[doc(hidden)]
    #[must_use]
    pub fn with_mistake(mut self, reason: String) -> Self {
        self.endpoint = self.endpoint.and(Err(reason));
        self
    }

    /// The sandbox that it runs in, if any.
    pub fn get_sandbox(&self) -> Option<&Sandbox> {
        match &self.endpoint {
            Ok(Address::Stdio(command)) => command.sandbox.as_deref(),
            _ => None,
        }
    }

    /// Says which project's file defines it. Its pin and its sandbox's folders are then that project's own.
    #[must_use]
    pub fn project(mut self, root: impl Into<PathBuf>) -> Self {
        self.project = Some(root.into());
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
}
