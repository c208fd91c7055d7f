//! The command line's grammar.

mod gateway;
mod parse;
mod sessions;
mod setup;
mod skills;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use pegboard::config::Host;

pub(crate) use self::gateway::{Serve, ServeMode, Token};
pub(crate) use self::parse::parse;
pub(crate) use self::sessions::Sessions;
pub(crate) use self::setup::{Add, Setup};
pub(crate) use self::skills::{Place, Skills, Which};

const EXAMPLES: &str = "\
Examples:
  pegboard servers                        what your other MCP clients have set up
  pegboard search read a file
  pegboard describe files/read_text_file
  pegboard call files/read_text_file path=notes.txt
  pegboard call ci/build --background     prints an id for `pegboard wait`
  pegboard start                          keep servers running between commands
  pegboard add docs https://example.com/mcp
  pegboard install claude-code --move     put a host's servers behind Pegboard
  pegboard --demo call demo/add a=2 b=3   with no servers at all

Exit status:
  0  done                                 4  a sign-in or an answer is needed
  1  the tool or doctor found a fault     5  denied, declined, cancelled or not verified
  2  wrong usage, config, name or id      6  sent, and the outcome is unknown or lost
  3  the server failed or refused";

/// Search and call the tools of your MCP servers
#[derive(Parser)]
#[command(name = "pegboard", version, after_help = EXAMPLES)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) global: Global,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Global options")]
pub(crate) struct Global {
    /// Use only the servers in FILE: a pegboard.toml, or another client's file (repeatable)
    #[arg(long, global = true, value_name = "FILE")]
    pub(crate) config: Vec<PathBuf>,
    /// Use the built-in server `demo`, beside those of any --config
    #[arg(long, global = true)]
    pub(crate) demo: bool,
    /// Use the servers of the running gateway at URL, with the token in $PEGBOARD_TOKEN
    #[arg(long, global = true, value_name = "URL", conflicts_with = "demo")]
    pub(crate) via: Option<String>,
    /// Use the project's separate session NAME, and start it if need be [env: PEGBOARD_SESSION]
    #[arg(long, global = true, value_name = "NAME", conflicts_with = "via")]
    pub(crate) session: Option<String>,
    /// Run alone: start the servers that this command needs, and stop them after it
    #[arg(long, global = true, conflicts_with = "session")]
    pub(crate) no_session: bool,
    /// Print results and errors as JSON
    #[arg(long, global = true)]
    pub(crate) json: bool,
    /// Log each request, and what servers print, to stderr
    #[arg(short, long, global = true, overrides_with = "verbose")]
    pub(crate) verbose: bool,
}

impl Global {
    /// Whether the servers are those of the user's and the project's own files.
    pub(crate) fn discovers(&self) -> bool {
        self.config.is_empty() && !self.demo && self.via.is_none()
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Connect to each server and report on it
    Servers {
        /// Only this one, with its instructions
        #[arg(value_name = "SERVER")]
        name: Option<String>,
    },
    /// List tools, one signature a line
    Tools(Tools),
    /// Show a tool's parameters and hints, and a call ready to paste
    Describe {
        /// server/tool, or the tool's own name if no other has it
        tool: String,
    },
    /// Find the tools that best match some words
    Search(Search),
    /// Run a tool, at most once
    Call(Call),
    /// Give the result of a background call, once it has one
    Wait(Wait),
    /// Cancel a background call
    Cancel {
        /// The id that `call --background` printed
        id: String,
    },
    /// Answer a pending question, and go on with its call
    Resume(Resume),
    /// List the calls that wait for a person, and those in the background
    Pending,
    /// Approve a call that waits in a host, for one run. It needs a terminal
    Approve {
        /// The id that the host's model was given
        id: String,
        /// Say no, and remove it
        #[arg(long)]
        decline: bool,
    },
    /// Show the tools that are new, changed or removed since you last accepted them
    Review(Review),
    /// Sign in to a server with a browser
    Login {
        /// The server
        server: String,
        /// Print the address to open, and read the one that the browser ends at from stdin
        #[arg(long)]
        no_browser: bool,
    },
    /// Revoke and forget a server's tokens
    Logout {
        /// The server
        server: String,
    },
    /// List resources
    Resources {
        #[command(flatten)]
        only: OnlyServer,
        /// List URI templates instead
        #[arg(long)]
        templates: bool,
    },
    /// Print a resource
    Read {
        /// The server that has it
        server: String,
        /// Its URI
        uri: String,
        #[command(flatten)]
        media: Media,
    },
    /// List prompts
    Prompts {
        #[command(flatten)]
        only: OnlyServer,
    },
    /// Fill in a prompt and print its messages
    Prompt {
        /// server/prompt, or the prompt's own name if no other has it
        name: String,
        /// An argument. KEY=@FILE reads a file, and @@ is a literal @
        #[arg(value_name = "KEY=VALUE")]
        pairs: Vec<String>,
        #[command(flatten)]
        media: Media,
    },
    #[command(flatten)]
    Sessions(Sessions),
    /// Be a session. Other commands start this
    #[command(hide = true)]
    SessionProcess {
        #[arg(long)]
        shared: Option<String>,
        #[arg(long)]
        call: Option<String>,
    },
    /// Find, read and pull skills
    #[command(subcommand)]
    Skills(Skills),
    /// Serve all servers as one, on stdio or HTTP
    Serve(Serve),
    /// Manage the tokens of the gateway's HTTP callers
    #[command(subcommand)]
    Token(Token),
    /// Manage the store that a team's gateways share
    #[command(subcommand)]
    Store(Store),
    /// Compare the rankers' quality and speed
    Bench(Bench),
    /// Download the model that lets search go by meaning
    #[command(subcommand)]
    Model(Model),
    #[command(flatten)]
    Setup(Setup),
    /// Say what is wrong with your servers and hosts, and how to mend it
    Doctor,
}

impl Command {
    /// The ranker to use instead of the setting's. A missing model must not stop other commands.
    pub(crate) fn ranker(&self) -> Option<&str> {
        match self {
            Self::Search(search) | Self::Skills(Skills::Search(search)) => search.ranker.as_deref(),
            Self::Serve(serve) => serve.ranker.as_deref(),
            _ => Some("bm25f"),
        }
    }

    /// A listing never stops to ask, so that it opens no browser.
    pub(crate) fn may_ask(&self) -> bool {
        matches!(
            self,
            Self::Call(_)
                | Self::Read { .. }
                | Self::Prompt { .. }
                | Self::Resume(_)
                | Self::Wait(_)
                | Self::Approve { .. }
                | Self::Review(Review { accept: true, .. })
                | Self::Login { .. }
        )
    }

    /// The id of the pending request or the background call that it goes on with.
    pub(crate) fn id(&self) -> Option<&str> {
        match self {
            Self::Resume(Resume { id, .. }) | Self::Wait(Wait { id, .. }) | Self::Cancel { id } => {
                Some(id.trim())
            }
            _ => None,
        }
    }

    pub(crate) fn uses_servers(&self) -> bool {
        !matches!(
            self,
            Self::Model(_)
                | Self::Token(_)
                | Self::Store(_)
                | Self::Pending
                | Self::Approve { .. }
                | Self::Bench(Bench { tools: Some(_), .. })
        )
    }
}

#[derive(Args)]
pub(crate) struct OnlyServer {
    /// Only this server's
    server: Option<String>,
    /// The same, as `search` takes it
    #[arg(long = "server", value_name = "SERVER", conflicts_with = "server", hide = true)]
    flag: Option<String>,
}

impl OnlyServer {
    pub(crate) fn name(&self) -> Option<&str> {
        self.server.as_deref().or(self.flag.as_deref())
    }
}

#[derive(Args)]
pub(crate) struct Tools {
    #[command(flatten)]
    pub(crate) only: OnlyServer,
    /// Ask the servers, instead of using their saved lists
    #[arg(long)]
    pub(crate) refresh: bool,
    /// Print function declarations for this provider's API, as JSON
    #[arg(long, value_name = "PROVIDER")]
    pub(crate) format: Option<Format>,
    /// What to declare [default: direct]
    #[arg(long, requires = "format")]
    pub(crate) mode: Option<Mode>,
}

#[derive(Args)]
pub(crate) struct Review {
    #[command(flatten)]
    pub(crate) only: OnlyServer,
    /// Ask the servers, instead of using their saved lists
    #[arg(long)]
    pub(crate) refresh: bool,
    /// Take the changes that are shown. It needs a terminal, or --yes
    #[arg(long)]
    pub(crate) accept: bool,
    /// Don't ask first
    #[arg(long, short, requires = "accept")]
    pub(crate) yes: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Format {
    /// Chat Completions
    Openai,
    OpenaiResponses,
    Anthropic,
    Gemini,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Mode {
    /// Every tool, under its flat name
    Direct,
    /// Only search_tools and call_tool
    Search,
}

#[derive(Args)]
pub(crate) struct Search {
    /// What it should do
    #[arg(required = true)]
    pub(crate) words: Vec<String>,
    /// Show at most N [default: 5]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) limit: Option<NonZeroUsize>,
    /// Rank with this, instead of the setting search.ranker
    #[arg(long, value_parser = rankers())]
    pub(crate) ranker: Option<String>,
    /// Search only this server
    #[arg(long)]
    pub(crate) server: Option<String>,
    /// Ask the servers, instead of using their saved lists
    #[arg(long)]
    pub(crate) refresh: bool,
}

#[derive(Args)]
pub(crate) struct Call {
    /// server/tool, or the tool's own name if no other has it
    pub(crate) tool: String,
    /// An argument, typed by the tool's schema. Repeat a KEY for an array. KEY=@FILE reads a file,
    /// and @@ is a literal @
    #[arg(value_name = "KEY=VALUE")]
    pub(crate) pairs: Vec<String>,
    /// The arguments as a JSON object, from a file, or from stdin. KEY=VALUE overrides its members
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub(crate) args: Option<String>,
    /// Send the arguments unchecked, for a server whose schema is wrong
    #[arg(long)]
    pub(crate) no_validate: bool,
    /// Print an id and return. `wait` gives the result, from any terminal
    #[arg(long, conflicts_with_all = ["max_chars", "output", "structured", "save_to"])]
    pub(crate) background: bool,
    #[command(flatten)]
    pub(crate) options: CallOptions,
    #[command(flatten)]
    pub(crate) media: Media,
}

#[derive(Args)]
#[command(mut_arg("timeout", |arg| arg.help("How long the server or the store may be out of reach, such as 90s or 5m")))]
pub(crate) struct Wait {
    /// The id that `call --background` printed
    pub(crate) id: String,
    #[command(flatten)]
    pub(crate) options: CallOptions,
    #[command(flatten)]
    pub(crate) media: Media,
}

#[derive(Args)]
pub(crate) struct Resume {
    /// The id that the call printed. It works once
    pub(crate) id: String,
    /// A field of the form, or url=ADDRESS for the address that a sign-in ended at
    #[arg(value_name = "KEY=VALUE")]
    pub(crate) pairs: Vec<String>,
    /// The form's values as a JSON object, from a file, or from stdin
    #[arg(long, value_name = "JSON|@FILE|-")]
    pub(crate) args: Option<String>,
    /// Say no
    #[arg(long, conflicts_with_all = ["pairs", "args"])]
    pub(crate) decline: bool,
    #[command(flatten)]
    pub(crate) options: CallOptions,
    #[command(flatten)]
    pub(crate) media: Media,
}

// What `call`, `wait` and `resume` share.
#[derive(Args)]
pub(crate) struct CallOptions {
    /// How long the tool may go without an answer or progress, such as 90s or 5m
    #[arg(long, value_name = "TIME", value_parser = time_above_zero)]
    pub(crate) timeout: Option<Duration>,
    /// Print at most N characters of the result, and save the whole in a file
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) max_chars: Option<NonZeroUsize>,
    /// Write the result to FILE instead of stdout
    #[arg(long, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Print only the result's structuredContent, as JSON
    #[arg(long)]
    pub(crate) structured: bool,
}

impl CallOptions {
    pub(crate) fn shape_the_result(&self) -> bool {
        self.max_chars.is_some() || self.output.is_some() || self.structured
    }
}

fn count(typed: &str) -> Result<NonZeroUsize, &'static str> {
    typed.parse().map_err(|_| "give a whole number, 1 or more")
}

fn time(typed: &str) -> Result<Duration, &'static str> {
    humantime::parse_duration(typed)
        .map_err(|_| "give a time with its unit, such as 90s, 5m or 30d")
}

fn time_above_zero(typed: &str) -> Result<Duration, &'static str> {
    match time(typed)? {
        Duration::ZERO => Err("it must be more than zero"),
        time => Ok(time),
    }
}

#[derive(Args)]
pub(crate) struct Bench {
    /// Search these tools instead of your own: one {server, name, description, inputSchema} a line
    #[arg(long, value_name = "FILE")]
    pub(crate) tools: Option<PathBuf>,
    /// One {query, relevant: ["server/name", …]} a line. Without it, only speed is measured
    #[arg(long, value_name = "FILE")]
    pub(crate) queries: Option<PathBuf>,
    /// Measure only this ranker (repeatable)
    #[arg(long, value_parser = PossibleValuesParser::new(pegboard::RANKERS))]
    pub(crate) ranker: Vec<String>,
    /// Write each query's best ten tools here, one {ranker, query, hits} a line
    #[arg(long, value_name = "FILE")]
    pub(crate) hits: Option<PathBuf>,
}

#[derive(Subcommand)]
pub(crate) enum Model {
    /// Download all-MiniLM-L6-v2 (23 MB) from huggingface.co, or from $HF_ENDPOINT, and check it
    Pull,
}

#[derive(Subcommand)]
pub(crate) enum Store {
    /// Copy the tokens, sign-ins and other records in this machine's files to the store, once each
    Import,
}

fn hosts() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::ALL.iter().map(|host| host.as_str()))
        .try_map(|name| Host::named(&name).ok_or("there is no such host"))
}

fn rankers() -> PossibleValuesParser {
    PossibleValuesParser::new(["auto"].iter().chain(pegboard::RANKERS))
}

#[derive(Args)]
pub(crate) struct Media {
    /// Save images, sounds and files in DIR instead of Pegboard's cache
    #[arg(long, value_name = "DIR")]
    pub(crate) save_to: Option<PathBuf>,
}
