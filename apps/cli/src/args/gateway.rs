//! The grammar of `serve` and `token`.

use std::num::NonZeroUsize;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};
use pegboard::config::Host;

#[derive(Args)]
pub(crate) struct Serve {
    /// Serve HTTP at ADDR/mcp, such as 127.0.0.1:8931, instead of stdio. A port alone is on loopback
    #[arg(long, value_name = "ADDR")]
    pub(crate) http: Option<String>,
    /// Need no token, and let every caller do everything. Only on loopback
    #[arg(long, requires = "http")]
    pub(crate) no_auth: bool,
    /// Accept this name in Host and Origin, as behind a proxy (repeatable)
    #[arg(long, value_name = "NAME", requires = "http")]
    pub(crate) allow_host: Vec<String>,
    /// Which tools a host is given
    #[arg(long, default_value = "auto")]
    pub(crate) mode: ServeMode,
    /// The MCP host that runs this. Leave out the servers that it starts by itself
    #[arg(long, value_parser = super::hosts())]
    pub(crate) host: Option<Host>,
    /// Cut a result's text at N characters, and offer read_result for the rest
    #[arg(long, value_name = "N", value_parser = super::count)]
    pub(crate) max_chars: Option<NonZeroUsize>,
    /// Read the config once, instead of following its files
    #[arg(long)]
    pub(crate) no_reload: bool,
    /// Rank with this, instead of the setting search.ranker
    #[arg(long, value_parser = super::rankers())]
    pub(crate) ranker: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ServeMode {
    /// Direct if there are known to be 30 tools or fewer, and otherwise search
    Auto,
    /// search_tools and call_tool
    Search,
    /// Every tool, under its flat name
    Direct,
}

#[derive(Subcommand)]
pub(crate) enum Token {
    /// Make a token, and print it. It can't be shown again
    #[command(
        override_usage = "pegboard token create [OPTIONS] <NAME> --grant <GLOB>...",
        after_help = "Example:\n  pegboard token create laptop --grant 'tools/files/*' --expires 30d"
    )]
    Create {
        /// Who it is for, as the access log will say
        name: String,
        /// Globs over permissions: tools/SERVER/TOOL, resources/SERVER, prompts/SERVER, skills/SERVER, diagnostics.*
        #[arg(long, value_name = "GLOB", required = true, num_args = 1..)]
        grant: Vec<String>,
        /// How long it works, such as 30d or 12h [default: for ever]
        #[arg(long, value_name = "TIME", value_parser = super::time)]
        expires: Option<Duration>,
        /// Of the tools that it is granted, reach only those that are marked read-only
        #[arg(long)]
        read_only: bool,
    },
    /// List the tokens, without their secrets
    List,
    /// Make a token stop working at once
    Revoke {
        /// Its name
        name: String,
    },
}
