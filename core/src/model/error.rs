//! Why the toolkit could not do what was asked.

use super::Pending;
use crate::base::text::one_line;
use crate::model::Failure;
use crate::model::skill::SkillError;

/// An error from a [`Toolkit`](crate::Toolkit).
///
/// [`Error::may_have_run`] says whether the request can be made again. A tool that ran and reported
/// a problem is no error here: see [`ToolResult::is_error`](crate::ToolResult::is_error).
///
/// ```
/// use pegboard_core::Error;
///
/// fn is_safe_to_retry(error: &Error) -> bool {
///     matches!(error, Error::Server(_)) && !error.may_have_run()
/// }
/// ```
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A server failed.
    #[error(transparent)]
    Server(#[from] Failure),
    /// The request waits for a person. Continue it with [`Toolkit::resume`](crate::Toolkit::resume).
    #[error("{0}")]
    Pending(Box<Pending>),

    /// The request was sent, and its server asked a question. Then something on our side kept it
    /// from going on. Its [`kind`](Self::kind) is that of the cause.
    #[error(
        "the request was sent, but can't go on: {cause}\n  Part of it may have run. Check its effect before you retry."
    )]
    #[non_exhaustive]
    Unfinished {
        /// What went wrong, such as a store that can't save the question.
        cause: Box<Error>,
    },

    /// A person said no to an approval, a sign-in or a visit that the request depends on.
    #[error("{what} was declined{}", .reason.as_ref().map_or(String::new(), |why| format!(": {}", one_line(why, 500))))]
    #[non_exhaustive]
    Declined {
        /// The server's label.
        server: String,
        /// What they were asked for.
        what: String,
        /// Why, if they said.
        reason: Option<String>,
    },

    /// No request can be continued under this id. Nothing was sent.
    #[error("that id can't be used: {reason}")]
    #[non_exhaustive]
    NotPending {
        /// Why not.
        reason: &'static str,
    },

    /// A skill is not what its manifest says, or its manifest is not safe. Nothing was written.
    #[error("{server}: the skill {} is refused: {cause}", one_line(.skill, 300))]
    #[non_exhaustive]
    Verification {
        /// The server's label.
        server: String,
        /// The skill's URI.
        skill: String,
        /// The file, and what is wrong with it.
        cause: SkillError,
    },

    /// A skill's folder holds something that would be lost.
    #[error("the folder `{}` is left as it is, since {}", one_line(.name, 200), one_line(.reason, 600))]
    #[non_exhaustive]
    Occupied {
        /// The folder's name.
        name: String,
        /// What is there.
        reason: String,
    },

    /// The store failed where a record is more than a cache.
    #[error("can't use the store: {0}")]
    Store(std::sync::Arc<std::io::Error>),

    /// The server's entry in the config can't be used.
    #[error("{server}: {reason}")]
    #[non_exhaustive]
    Config {
        /// The server's label.
        server: String,
        /// What is wrong with the entry.
        reason: String,
    },
    /// The server is switched off.
    #[error(
        "{server} is disabled. Remove `disabled` from its entry to use it, or the rule of its client that forbids it."
    )]
    #[non_exhaustive]
    Disabled {
        /// The server's label.
        server: String,
    },
    /// The server is in a project's file that the user has not accepted.
    #[error(
        "{server} comes from this project's files, which are not trusted. Review them with `pegboard trust`."
    )]
    #[non_exhaustive]
    Untrusted {
        /// The server's label.
        server: String,
    },
    /// Nothing has this name.
    #[error("there is no {what} `{}`. {}", one_line(.name, 200), suggest(.what, .suggestions))]
    #[non_exhaustive]
    Unknown {
        /// `server`, `tool`, `prompt` or `skill`.
        what: &'static str,
        /// The name that was asked for.
        name: String,
        /// The server that was searched, if the name gave one.
        server: Option<String>,
        /// Names that are close to it.
        suggestions: Vec<String>,
    },
    /// Several servers have something of this name, or one has and another could not be asked.
    #[error("`{}` may mean several. Name one: {}", one_line(.name, 200), list(.candidates))]
    #[non_exhaustive]
    Ambiguous {
        /// The name that was asked for.
        name: String,
        /// Each match, as `server/name`, or a skill's as `server uri`.
        candidates: Vec<String>,
    },
    /// The policy forbids it.
    #[error("`{}` is denied by a [policy], or by a tool filter in its client's file.", one_line(.name, 200))]
    #[non_exhaustive]
    Denied {
        /// The server's label.
        server: String,
        /// What was refused: a server's label, or `server/tool`.
        name: String,
    },
    /// The policy would allow the tool, but for a change that no one has
    /// [accepted](crate::Toolkit::accept). Its [`kind`](Self::kind) is `denied`.
    #[error(
        "`{}` is new or changed since its server was pinned, so the policy denies it. `pegboard review {server}` shows the change, and --accept takes it.",
        one_line(.name, 200)
    )]
    #[non_exhaustive]
    Unreviewed {
        /// The server's label.
        server: String,
        /// The tool, as `server/tool`.
        name: String,
    },
    /// The arguments don't fit the tool or prompt, or can't be checked.
    #[error("wrong arguments for {}: {}", one_line(.name, 200), one_line(&.reasons.join("; "), 2000))]
    #[non_exhaustive]
    Arguments {
        /// The server's label, if the mistake came after it was known.
        server: Option<String>,
        /// The tool or prompt.
        name: String,
        /// Each thing that is wrong.
        reasons: Vec<String>,
    },
    /// The request is past one of the [`Limits`](crate::Limits).
    #[error("{what} is over the limit of {limit} (limits.{setting})")]
    #[non_exhaustive]
    Limit {
        /// What was too large.
        what: &'static str,
        /// The field of `Limits`.
        setting: &'static str,
        /// Its value.
        limit: usize,
    },
    /// The ranker failed.
    #[error("search failed: {0}")]
    Ranker(#[from] RankError),
}

impl Error {
    /// A stable name for the kind of error, as in JSON output.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Server(failure) => failure.kind().as_str(),
            Self::Pending(pending) => pending.error_kind(),
            Self::Unfinished { cause } => cause.kind(),
            Self::Declined { .. } => "declined",
            Self::NotPending { .. } => "unknown-id",
            Self::Verification { .. } => "verification",
            Self::Occupied { .. } => "occupied",
            Self::Store(_) => "store",
            Self::Config { .. } => "config",
            Self::Disabled { .. } => "disabled",
            Self::Untrusted { .. } => "untrusted",
            Self::Unknown { .. } => "unknown-name",
            Self::Ambiguous { .. } => "ambiguous-name",
            Self::Denied { .. } | Self::Unreviewed { .. } => "denied",
            Self::Arguments { .. } => "invalid-arguments",
            Self::Limit { .. } => "limit",
            Self::Ranker(_) => "ranker",
        }
    }

    /// The label of the server that the error is about, if there is one.
    pub fn server(&self) -> Option<&str> {
        match self {
            Self::Server(failure) => Some(failure.server()),
            Self::Pending(pending) => Some(pending.question().server()),
            Self::Unfinished { cause } => cause.server(),
            Self::Config { server, .. }
            | Self::Declined { server, .. }
            | Self::Verification { server, .. }
            | Self::Disabled { server }
            | Self::Untrusted { server }
            | Self::Unreviewed { server, .. }
            | Self::Denied { server, .. } => Some(server),
            Self::Unknown { server, .. } | Self::Arguments { server, .. } => server.as_deref(),
            Self::Ambiguous { .. }
            | Self::Limit { .. }
            | Self::NotPending { .. }
            | Self::Occupied { .. }
            | Self::Store(_)
            | Self::Ranker(_) => None,
        }
    }

    /// Whether the request may have run, so that trying again could run it twice.
    pub fn may_have_run(&self) -> bool {
        match self {
            Self::Server(failure) => failure.may_have_run(),
            Self::Pending(pending) => pending.has_begun(),
            Self::Unfinished { .. } => true,
            _ => false,
        }
    }

    /// Whether a sign-in would help. See [`Toolkit::login`](crate::Toolkit::login).
    pub fn needs_login(&self) -> bool {
        matches!(self, Self::Server(failure) if failure.needs_login())
    }

    /// This error, for a request that has reached its server. Most would say that nothing ran.
    pub(crate) fn after_sending(self) -> Self {
        match self {
            // A failure knows what became of its request, and a refusal is someone's decision.
            Self::Server(_)
            | Self::Pending(_)
            | Self::Unfinished { .. }
            | Self::Declined { .. }
            | Self::Denied { .. }
            | Self::Unreviewed { .. }
            | Self::Untrusted { .. } => self,
            cause => Self::Unfinished { cause: Box::new(cause) },
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.into())
    }
}

/// An index could not be built or read.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct RankError {
    message: String,
}

impl RankError {
    /// An error that says why.
    pub fn new(cause: impl std::fmt::Display) -> Self {
        Self { message: cause.to_string() }
    }
}

fn suggest(what: &str, suggestions: &[String]) -> String {
    if suggestions.is_empty() {
        format!("List the {what}s to see their names.")
    } else {
        format!("Did you mean {}?", one_line(&suggestions.join(" or "), 600))
    }
}

fn list(names: &[String]) -> String {
    one_line(&names.join(", "), 600)
}
