//! A command or a gateway as the guest of sessions: where each of its servers runs, and what its
//! user is told of that.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::FutureExt;
use pegboard::config::{Folders, SessionSettings};
use pegboard::ports::{BoxFuture, ServerEntry, Sessions, Streams};
use pegboard::text::one_line;

use super::choice::memo_of;
use super::connection::Way;
use super::memos::Memo;
use super::{Ask, Connection, Place, SessionError, Wanted, variables};
use crate::error::CliError;
use crate::output::Output;
use crate::wiring::Wiring;

/// Two commands this close together are likely meant to build on each other.
const RECENT: Duration = Duration::from_secs(5 * 60);

pub(crate) struct Guest {
    folders: Folders,
    output: Output,
    settings: SessionSettings,
    /// The command's session, whether or not it is in it. A gateway has only the project from this.
    place: Place,
    role: Role,
    /// The connection that joined the session, for the first thing that is asked of it.
    unused: Mutex<Option<Connection>>,
    /// What was found for a server ahead of its start, by label.
    found: Mutex<HashMap<String, Option<Way>>>,
    /// Where each server runs, by label, until its first use.
    whereabouts: Mutex<HashMap<String, Whereabouts>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Joined,
    /// It goes on with a request that began in the session, so its variables don't matter.
    Resuming,
    /// It would have joined the project's session, if that were running.
    Outside,
    /// It was told to run alone, or has said why it does.
    Alone,
    /// It has servers of its own, but for the shared ones.
    Gateway,
}

enum Whereabouts {
    Session { key: String, id: String },
    Here,
}

/// Why a server doesn't run in a session.
#[derive(thiserror::Error, Debug)]
enum Obstacle {
    #[error("can't be used, since {0}")]
    Session(#[from] SessionError),
    #[error("has another entry for it, or none")]
    Entry,
    #[error(
        "has other values of {0}. If that doesn't matter, list them in `ignore_env`, under [session] in your pegboard.toml"
    )]
    Variables(String),
}

impl Guest {
    pub(crate) fn for_gateway(folders: &Folders, output: &Output, place: Place) -> Self {
        Self::new(folders, output, SessionSettings::default(), place, Role::Gateway)
    }

    /// Joins the session at `place` if that is `wanted`, and can be done.
    pub(super) async fn for_command(
        wiring: &Wiring,
        output: &Output,
        place: Place,
        wanted: Wanted,
    ) -> Result<Self, CliError> {
        let folders = &wiring.folders;
        let mut guest = Self::new(folders, output, wiring.session.clone(), place, Role::Alone);
        let place = &guest.place;
        let opened = match wanted {
            Wanted::No => return Ok(guest),
            Wanted::IfRunning => Connection::reopen(folders, place).await,
            Wanted::Yes => Connection::open_or_start(folders, place).await,
        };
        match opened.and_then(Connection::of_this_build) {
            Ok(connection) => {
                connection.check_config(place)?;
                guest.unused = Mutex::new(Some(connection));
                guest.role = Role::Joined;
            }
            Err(SessionError::NotRunning) => guest.role = Role::Outside,
            Err(error) => {
                output.note(format_args!(
                    "this command runs alone: {place} {}.",
                    Obstacle::from(error)
                ));
            }
        }
        Ok(guest)
    }

    fn new(
        folders: &Folders,
        output: &Output,
        settings: SessionSettings,
        place: Place,
        role: Role,
    ) -> Self {
        Self {
            folders: folders.clone(),
            output: output.clone(),
            settings,
            place,
            role,
            unused: Mutex::default(),
            found: Mutex::default(),
            whereabouts: Mutex::default(),
        }
    }

    pub(super) fn resuming(mut self) -> Self {
        if self.role == Role::Joined {
            self.role = Role::Resuming;
        }
        self
    }

    pub(crate) fn project(&self) -> String {
        self.place.project_name()
    }

    pub(crate) fn has_joined(&self) -> bool {
        matches!(self.role, Role::Joined | Role::Resuming)
    }

    /// Asks the command's session. `None` if it is in none, or that has gone.
    pub(crate) async fn ask<T: serde::de::DeserializeOwned>(&self, ask: &Ask) -> Option<T> {
        if !self.has_joined() {
            return None;
        }
        self.own_connection().await.ok()?.ask(ask).await.ok()
    }

    /// Has `resume ID` come to this command's session, from any terminal.
    pub(crate) fn remember(&self, id: &str) {
        if self.has_joined() {
            memo_of(&self.folders, id).write(&self.place);
        }
    }

    async fn own_connection(&self) -> Result<Connection, SessionError> {
        let unused = lock(&self.unused).take();
        match unused {
            Some(connection) => Ok(connection),
            None => Connection::reopen(&self.folders, &self.place).await?.of_this_build(),
        }
    }

    async fn find(&self, server: &ServerEntry) -> Option<Way> {
        let label = &server.label;
        // A named session is there to have servers of its own.
        let may_share =
            self.role == Role::Gateway || (self.has_joined() && self.place.name.is_none());
        if server.is_shared && may_share {
            match self.enter_shared(server).await {
                Ok(way) => return Some(way),
                Err(obstacle) => {
                    let place = self.place.sharing(server);
                    self.output
                        .note(format_args!("{label} is not shared here: {place} {obstacle}."));
                }
            }
        }
        if !self.has_joined() {
            lock(&self.whereabouts).insert(label.clone(), Whereabouts::Here);
            return None;
        }
        match self.enter_own(server).await {
            Ok(way) => Some(way),
            Err(obstacle) => {
                let place = &self.place;
                self.output.note(format_args!(
                    "{label} runs alone, for this command only: {place} {obstacle}."
                ));
                None
            }
        }
    }

    async fn enter_shared(&self, server: &ServerEntry) -> Result<Way, Obstacle> {
        let place = self.place.sharing(server);
        let connection = Connection::open_or_start(&self.folders, &place).await?;
        self.enter(connection.of_this_build()?, server).await
    }

    async fn enter_own(&self, server: &ServerEntry) -> Result<Way, Obstacle> {
        match self.enter(self.own_connection().await?, server).await {
            // The session has died since we joined it.
            Err(Obstacle::Session(_)) => self.enter(self.own_connection().await?, server).await,
            outcome => outcome,
        }
    }

    async fn enter(&self, connection: Connection, server: &ServerEntry) -> Result<Way, Obstacle> {
        if self.role == Role::Joined {
            self.check_variables(&connection, server)?;
        }
        let greeting = &connection.greeting;
        let whereabouts =
            Whereabouts::Session { key: greeting.place.key(), id: greeting.id.clone() };
        let ask = Ask::Serve {
            server: server.label.clone(),
            fingerprint: server.fingerprint.clone(),
            is_gateway: self.role == Role::Gateway,
        };
        let way = connection.serve(&ask).await?.ok_or(Obstacle::Entry)?;
        lock(&self.whereabouts).insert(server.label.clone(), whereabouts);
        Ok(way)
    }

    fn check_variables(
        &self,
        connection: &Connection,
        server: &ServerEntry,
    ) -> Result<(), Obstacle> {
        let Some(own) = &server.own_variables else { return Ok(()) };
        let ours = variables::that_count();
        let mut names = variables::differing(&ours, &connection.greeting.variables);
        names.retain(|name| !self.settings.ignores(name) && !own.iter().any(|own| own == name));
        if names.is_empty() {
            return Ok(());
        }
        Err(Obstacle::Variables(one_line(&Vec::from_iter(names).join(", "), 600)))
    }

    /// Says so if a command last used the server in an earlier session than `id`.
    fn note_use_in_session(&self, label: &str, key: &str, id: &str) {
        let memo = Memo::new(&self.folders, &["session", key, label]);
        let earlier: Option<String> = memo.read();
        if earlier.as_deref() == Some(id) {
            return;
        }
        memo.write(id);
        if earlier.is_some() {
            self.output.warn(format_args!(
                "{label} was restarted (its session had ended), so what it kept in memory is gone."
            ));
        }
    }

    fn note_use_alone(&self, server: &ServerEntry) {
        let label = &server.label;
        let key = self.place.key();
        let how_to_keep = if self.place.files.is_empty() {
            "`pegboard start` keeps servers running between commands."
        } else {
            "`pegboard start` keeps servers running between commands. With --config, it and they need --session NAME."
        };
        let last_alone = Memo::new(&self.folders, &["alone", &key, label, &server.fingerprint]);
        let is_process = server.own_variables.is_some();
        if self.role == Role::Outside
            && Memo::new(&self.folders, &["session", &key, label]).remove()
        {
            self.output.note(format_args!(
                "{label} was started afresh, since its session has ended, so its state is gone. {how_to_keep}"
            ));
        } else if is_process && last_alone.age().is_some_and(|age| age < RECENT) {
            self.output.note(format_args!(
                "{label} was started afresh, so its state from the last command is gone. {how_to_keep}"
            ));
        }
        if is_process {
            last_alone.write(());
        }
    }
}

impl Sessions for Guest {
    fn connect<'a>(&'a self, server: &'a ServerEntry) -> BoxFuture<'a, Option<Streams>> {
        async move {
            let found = lock(&self.found).remove(&server.label);
            let way = match found {
                Some(way) => way,
                None => self.find(server).await,
            };
            way.map(|way| way.streams)
        }
        .boxed()
    }

    fn is_warm<'a>(&'a self, server: &'a ServerEntry) -> BoxFuture<'a, bool> {
        async move {
            if !self.has_joined() {
                return false;
            }
            let way = self.find(server).await;
            let is_running = way.as_ref().is_some_and(|way| way.is_running);
            lock(&self.found).insert(server.label.clone(), way);
            is_running
        }
        .boxed()
    }

    fn note_use(&self, server: &ServerEntry) {
        // A gateway's own engine tells its hosts.
        if self.role == Role::Gateway {
            return;
        }
        let whereabouts = lock(&self.whereabouts).remove(&server.label);
        match whereabouts {
            Some(Whereabouts::Session { key, id }) => {
                self.note_use_in_session(&server.label, &key, &id)
            }
            Some(Whereabouts::Here) => self.note_use_alone(server),
            None => {}
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
