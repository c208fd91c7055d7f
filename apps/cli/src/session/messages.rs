//! What is said on a session's socket, as one line of JSON each.
//!
//! The session speaks first, with a [`Greeting`]. The other end sends one [`Ask`], and gets a value
//! or a [`Refusal`]. After a yes to [`Ask::Serve`], the lines are that server's.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use pegboard::config::Config;
use pegboard::ports::Streams;
use pegboard::toolkit::CheckedCall;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use super::Place;
use super::place::short_digest;
use super::socket::{Reader, Writer};
use crate::error::{CliError, Exit};

/// Every version must be able to read `build` and `pid`, and to send [`Ask::End`].
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Greeting {
    pub(super) build: String,
    pub(crate) pid: u32,
    /// Tells it from an earlier session in the same place.
    pub(super) id: String,
    pub(crate) place: Place,
    /// The variables that its servers inherit.
    pub(super) variables: BTreeMap<String, String>,
    /// The [`store_digest`] of the config that it started with.
    pub(super) store: Option<String>,
}

impl Greeting {
    pub(crate) fn has_store_of(&self, config: &Config) -> bool {
        self.store == store_digest(config)
    }
}

/// Tells stores apart without their URLs, which may hold passwords. Files have none.
pub(super) fn store_digest(config: &Config) -> Option<String> {
    config.store.url.as_deref().map(short_digest)
}

/// What tells one build of Pegboard from another, even where their versions are the same.
pub(super) fn this_build() -> &'static str {
    static BUILD: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let size = std::env::current_exe().and_then(std::fs::metadata).map_or(0, |file| file.len());
        format!("{}+{size}", env!("CARGO_PKG_VERSION"))
    });
    &BUILD
}

/// A server is only ever named, so nothing that is sent here chooses a program to run.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Ask {
    /// Gives whether the server is running, or nothing unless the session has this very entry.
    Serve {
        server: String,
        fingerprint: String,
        is_gateway: bool,
    },
    /// Sends the call, and holds it until its outcome is stored. Gives its id.
    Hold(CheckedCall),
    /// Gives what was found, or nothing if the session's config is another.
    Search(SearchRequest),
    /// Brings the saved lists of the running servers up to date.
    RenewLists,
    /// Gives a list of [`Running`].
    Running,
    /// Gives whether the server was running.
    Stop {
        server: String,
    },
    Restart {
        server: String,
    },
    /// Gives the server's last lines.
    Logs {
        server: String,
    },
    /// Has no answer. The session hangs up once its servers have stopped.
    End,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SearchRequest {
    /// The digest of the command's config.
    pub(crate) config: String,
    pub(crate) ranker: String,
    pub(crate) model: PathBuf,
    pub(crate) query: String,
    pub(crate) limit: Option<usize>,
    pub(crate) server: Option<String>,
    pub(crate) is_json: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Running {
    pub(crate) server: String,
    pub(crate) pid: Option<u32>,
    pub(crate) idle_ms: u64,
}

/// An error that happened in a session, with all that a command shows of one.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Refusal {
    pub(crate) kind: String,
    message: String,
    pub(crate) server: Option<String>,
    pub(crate) exit: Exit,
}

impl Refusal {
    pub(crate) fn of(error: impl Into<CliError>) -> Self {
        let error = error.into();
        Self {
            kind: error.kind().to_owned(),
            message: error.to_string(),
            server: error.server().map(str::to_owned),
            exit: error.exit(),
        }
    }
}

/// One end of a connection.
pub(super) struct Channel {
    reader: BufReader<Reader>,
    writer: Writer,
}

impl Channel {
    pub(super) fn new((reader, writer): (Reader, Writer)) -> Self {
        Self { reader: BufReader::new(reader), writer }
    }

    pub(super) async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.writer.write_all(&line).await
    }

    pub(super) async fn receive<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut line = String::new();
        if self.reader.read_line(&mut line).await? == 0 {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "it hung up"));
        }
        Ok(serde_json::from_str(&line)?)
    }

    /// Returns when the other end has hung up.
    pub(super) async fn closed(&mut self) {
        tokio::io::copy_buf(&mut self.reader, &mut tokio::io::sink()).await.ok();
    }

    pub(super) fn into_streams(self) -> Streams {
        Streams {
            reader: Box::new(self.reader.compat()),
            writer: Box::new(self.writer.compat_write()),
        }
    }
}
