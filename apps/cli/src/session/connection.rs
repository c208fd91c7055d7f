//! Connecting to a session, and asking it one thing.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pegboard::config::Folders;
use pegboard::ports::Streams;
use pegboard::text::one_line;
use pegboard::toolkit::CheckedCall;
use serde::de::DeserializeOwned;

use super::messages::{Channel, Greeting, this_build};
use super::place::all_sessions;
use super::{Ask, Place, Refusal, launch, socket};
use crate::error::CliError;

/// A session greets at once, unless it is stopped or stuck.
const GREETING_WAIT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub(crate) enum SessionError {
    #[error("it is not running")]
    NotRunning,
    /// Its socket is still there, so it was killed, or the machine was.
    #[error("it is not running")]
    Died,
    #[error("it can't be started: {0}")]
    CannotStart(String),
    #[error("it doesn't answer. `pegboard stop` kills it")]
    Silent { folder: PathBuf },
    #[error("another version of Pegboard started it. `pegboard start` replaces it")]
    OtherBuild,
    #[error("it can't be reached: {0}")]
    Unreachable(#[from] io::Error),
}

pub(crate) struct Connection {
    channel: Channel,
    pub(crate) greeting: Greeting,
}

/// A connection that leads to one server.
pub(super) struct ServerLink {
    /// With the session's id.
    pub(super) session: (Place, String),
    pub(super) streams: Streams,
    pub(super) is_running: bool,
}

impl Connection {
    pub(crate) async fn open(folders: &Folders, place: &Place) -> Result<Self, SessionError> {
        Self::open_in(&place.folder(folders)).await
    }

    /// Like [`Self::open`], but a session that has died is started again, since it was asked for.
    pub(crate) async fn reopen(folders: &Folders, place: &Place) -> Result<Self, SessionError> {
        match Self::open(folders, place).await {
            Err(SessionError::Died) => launch::start(folders, place).await,
            outcome => outcome,
        }
    }

    pub(crate) async fn open_or_start(
        folders: &Folders,
        place: &Place,
    ) -> Result<Self, SessionError> {
        match Self::open(folders, place).await {
            Err(SessionError::NotRunning | SessionError::Died) => {
                launch::start(folders, place).await
            }
            outcome => outcome,
        }
    }

    /// A connection to each of the user's sessions, or why there is none to one that is running.
    pub(crate) async fn open_all(folders: &Folders) -> Vec<Result<Self, SessionError>> {
        let entries = fs::read_dir(all_sessions(folders)).into_iter().flatten().flatten();
        let opening = entries.map(async |entry| Self::open_in(&entry.path()).await);
        let mut all = futures::future::join_all(opening).await;
        all.retain(|opened| !matches!(opened, Err(SessionError::NotRunning | SessionError::Died)));
        all
    }

    /// Makes sure that no command starts a session again because it had died.
    pub(crate) fn forget_dead(folders: &Folders, place: Option<&Place>) {
        let entries = fs::read_dir(all_sessions(folders)).into_iter().flatten().flatten();
        for folder in entries.map(|entry| entry.path()) {
            if place.is_none_or(|place| place.folder(folders) == folder) {
                launch::remove_dead_socket(&folder);
            }
        }
    }

    /// Ends the session that `opened` is for, if need be by force. Says whether it was running.
    pub(crate) async fn end_opened(
        opened: Result<Self, SessionError>,
    ) -> Result<bool, SessionError> {
        match opened {
            Ok(connection) => connection.end().await?,
            Err(SessionError::Silent { folder }) => {
                socket::kill_listener(&folder).await?;
                socket::remove(&folder);
            }
            Err(SessionError::NotRunning | SessionError::Died) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    async fn open_in(folder: &Path) -> Result<Self, SessionError> {
        let greeted = async {
            let mut channel = Channel::new(socket::connect(folder).await?);
            let greeting = channel.receive().await?;
            io::Result::Ok(Self { channel, greeting })
        };
        match tokio::time::timeout(GREETING_WAIT, greeted).await {
            Ok(Ok(connection)) => Ok(connection),
            // A session that ends in good order removes its socket before it hangs up.
            Ok(Err(_)) if !socket::exists(folder) => Err(SessionError::NotRunning),
            Ok(Err(error)) if is_gone(&error) => Err(SessionError::Died),
            Ok(Err(error)) => Err(error.into()),
            Err(_) => Err(SessionError::Silent { folder: folder.to_owned() }),
        }
    }

    /// Only the same build may be asked for more than [`Ask::End`].
    pub(crate) fn is_of_this_build(&self) -> bool {
        self.greeting.build == this_build()
    }

    pub(crate) fn of_this_build(self) -> Result<Self, SessionError> {
        if self.is_of_this_build() { Ok(self) } else { Err(SessionError::OtherBuild) }
    }

    /// Fails if the session has other `--config` files than `wanted`.
    pub(crate) fn check_config(&self, wanted: &Place) -> Result<(), CliError> {
        let place = &self.greeting.place;
        if place.has_same_config_as(wanted) {
            return Ok(());
        }
        let mut flags = one_line(&place.config_flags().join(" "), 1000);
        if flags.is_empty() {
            flags = "no --config".to_owned();
        }
        Err(CliError::Usage(format!(
            "{place} was started with {flags}. Give the same, name another session, or stop this one."
        )))
    }

    pub(crate) async fn ask<T: DeserializeOwned>(mut self, ask: &Ask) -> Result<T, CliError> {
        match self.exchange(ask).await {
            Ok(answer) => Ok(answer?),
            Err(error) => Err(CliError::session(&self.greeting.place, error)),
        }
    }

    /// Has the session send `call` and hold it, and gives its id.
    pub(crate) async fn hold(mut self, call: CheckedCall) -> Result<String, CliError> {
        match self.exchange(&Ask::Hold(call)).await {
            Ok(answer) => Ok(answer?),
            // The session may have sent it before it went.
            Err(error) => Err(CliError::OutcomeLost(io::Error::other(error))),
        }
    }

    /// The way to the server that `ask` names. `None` if the session doesn't have that entry.
    pub(super) async fn serve(mut self, ask: &Ask) -> Result<Option<ServerLink>, SessionError> {
        let is_running: Option<bool> = self.exchange(ask).await?.unwrap_or_default();
        Ok(is_running.map(|is_running| ServerLink {
            session: (self.greeting.place, self.greeting.id),
            is_running,
            streams: self.channel.into_streams(),
        }))
    }

    /// Ends the session, and returns once its process has hung up on everyone.
    async fn end(mut self) -> Result<(), SessionError> {
        self.channel.send(&Ask::End).await?;
        self.channel.closed().await;
        Ok(())
    }

    async fn exchange<T: DeserializeOwned>(
        &mut self,
        ask: &Ask,
    ) -> Result<Result<T, Refusal>, SessionError> {
        self.channel.send(ask).await?;
        Ok(self.channel.receive().await?)
    }
}

fn is_gone(error: &io::Error) -> bool {
    use ErrorKind::{ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    matches!(error.kind(), ConnectionRefused | ConnectionReset | NotFound | UnexpectedEof)
}
