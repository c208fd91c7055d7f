//! The grammar of the commands that set Pegboard up.

use clap::{ArgGroup, Args, Subcommand};
use pegboard::config::Host;

const ADD_EXAMPLES: &str = "\
Examples:
  pegboard add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  pegboard add docs https://example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'

To confine a server that you don't fully trust, put `sandbox = true` in its entry.";

#[derive(Subcommand)]
pub(crate) enum Setup {
    /// Add a server to your pegboard.toml
    #[command(after_help = ADD_EXAMPLES)]
    Add(Add),
    /// Remove a server from your pegboard.toml
    Remove {
        /// The server
        #[arg(value_name = "SERVER")]
        name: String,
    },
    /// Add Pegboard to a host's own config
    Install {
        /// The host
        #[arg(value_parser = super::hosts())]
        host: Host,
        /// Also move the host's user-level servers into your pegboard.toml
        #[arg(long = "move")]
        moves: bool,
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Take Pegboard out of a host's config, and put back what was moved
    Uninstall {
        /// The host
        #[arg(value_parser = super::hosts())]
        host: Host,
        /// Say what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show this project's config files, and let them take effect
    Trust {
        /// Don't ask first
        #[arg(long, short)]
        yes: bool,
        /// Stop trusting them
        #[arg(long, conflicts_with = "yes")]
        revoke: bool,
    },
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(pegboard completions bash)")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print a SKILL.md that teaches a coding agent this command
    #[command(
        after_help = "Example:\n  mkdir -p ~/.claude/skills/pegboard && pegboard guide > ~/.claude/skills/pegboard/SKILL.md"
    )]
    Guide,
}

#[derive(Args)]
#[command(group(ArgGroup::new("place").required(true)), override_usage = "pegboard add [OPTIONS] <NAME> <URL>\n       pegboard add [OPTIONS] <NAME> -- <COMMAND>...")]
pub(crate) struct Add {
    /// What to call it
    pub(crate) name: String,
    /// The address of an HTTP server
    #[arg(group = "place")]
    pub(crate) url: Option<String>,
    /// The program that starts it, and its arguments
    #[arg(last = true, group = "place")]
    pub(crate) command: Vec<String>,
    /// A header to send (repeatable). In single quotes, ${VAR} is filled in on each use
    #[arg(long, short = 'H', value_name = "NAME: VALUE", conflicts_with = "command")]
    pub(crate) header: Vec<String>,
    /// A variable for the program (repeatable)
    #[arg(long, short, value_name = "NAME=VALUE", conflicts_with = "url")]
    pub(crate) env: Vec<String>,
}
