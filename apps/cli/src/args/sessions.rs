//! The grammar of the commands that manage sessions.

use clap::Subcommand;

#[derive(Subcommand)]
pub(crate) enum Sessions {
    /// Keep this project's servers running between commands
    Start,
    /// List the servers that are running in sessions
    Ps,
    /// Restart a server in this command's session
    Restart {
        /// The server
        server: String,
    },
    /// Stop a server in this command's session, or end the session
    Stop {
        /// Only this server
        server: Option<String>,
        /// End every session, in every project
        #[arg(long, conflicts_with = "server")]
        all: bool,
    },
    /// Print what a server in this command's session has printed lately
    Logs {
        /// The server
        server: String,
    },
}
