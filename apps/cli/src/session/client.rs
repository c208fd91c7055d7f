//! Where each server of a command, or of a gateway, runs.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use pegboard::Pending;
use pegboard::config::{Folders, SessionSettings};
use pegboard::ports::{BoxFuture, ServerEntry, Sessions, Streams};
use serde::de::DeserializeOwned;

use super::call_session::CallSession;
use super::connection::ServerLink;
use super::messages::{Greeting, store_digest};
use super::origin::Origin;
use super::{Ask, CallMemo, Connection, Place, SessionError, Wanted, lost_state, variables};
use crate::error::CliError;
use crate::output::Output;
use crate::wiring::Wiring;

pub(crate) struct SessionClient {
    folders: Folders,
    output: Output,
    settings: SessionSettings,
    store: Option<String>,
    /// The command's session, whether or not it is in it. A gateway has only the project from this.
    place: Place,
    role: Role,
    /// The session in which the request that is being resumed began. It is still running.
    resumed_in: Option<Place>,
    /// The connection that joined the session, for the first thing that is asked of it.
    unused: Mutex<Option<Connection>>,
    /// What was found for a server ahead of its start, by label. `None` is to run it here.
    found: Mutex<HashMap<String, Option<ServerLink>>>,
    placements: Mutex<HashMap<String, Placement>>,
    /// For a background call, in place of running its server here.
    call_session: Option<CallSession>,
}

enum Role {
    /// A command in its session, which greeted it thus.
    Joined(Box<Greeting>),
    /// A command that would have joined the project's session, if that were running.
    Outside,
    /// A command that was told to run alone, or has said why it does.
    Alone,
    /// It has servers of its own, but for the shared ones.
    Gateway,
}

/// Where one server runs.
struct Placement {
    /// With the session's id. `None` is in this process.
    session: Option<(Place, String)>,
    is_local: bool,
    is_used: bool,
}

/// Why a server doesn't run in a session.
#[derive(thiserror::Error, Debug)]
enum Obstacle {
    #[error("can't be used, since {0}")]
    Session(#[from] SessionError),
    #[error(
        "has another entry for it, or none. A session reads the config as it is in the project's own folder"
    )]
    Entry,
    #[error(
        "has other values of {0}. `stop` and `start` give it this command's. For a variable that no server acts on, there is the setting session.ignore_env"
    )]
    Variables(String),
    #[error("keeps its records in another store. `stop` and `start` give it this command's")]
    Store,
}

impl SessionClient {
    pub(crate) fn for_gateway(wiring: &Wiring, output: &Output, place: Place) -> Self {
        Self::new(wiring, output, place, Role::Gateway)
    }

    /// Joins the session at `place` if that is `wanted`, and can be done.
    pub(super) async fn for_command(
        wiring: &Wiring,
        output: &Output,
        place: Place,
        wanted: Wanted,
    ) -> Result<Self, CliError> {
        let mut client = Self::new(wiring, output, place, Role::Alone);
        let Self { folders, place, .. } = &client;
        let opened = match wanted {
            Wanted::No => return Ok(client),
            Wanted::IfRunning => Connection::reopen(folders, place).await,
            Wanted::Yes => Connection::open_or_start(folders, place).await,
        };
        match opened.and_then(Connection::of_this_build) {
            Ok(connection) => {
                connection.check_config(place)?;
                if let Err(obstacle) = client.check_store(&connection.greeting) {
                    output.note(format_args!("this command runs alone: {place} {obstacle}."));
                    return Ok(client);
                }
                client.role = Role::Joined(Box::new(connection.greeting.clone()));
                client.unused = Mutex::new(Some(connection));
            }
            Err(SessionError::NotRunning) => client.role = Role::Outside,
            Err(error) => {
                let obstacle = Obstacle::from(error);
                output.note(format_args!("this command runs alone: {place} {obstacle}."));
            }
        }
        Ok(client)
    }

    fn new(wiring: &Wiring, output: &Output, place: Place, role: Role) -> Self {
        Self {
            folders: wiring.folders.clone(),
            output: output.clone(),
            settings: wiring.session.clone(),
            store: store_digest(wiring.config()),
            place,
            role,
            resumed_in: None,
            unused: Mutex::default(),
            found: Mutex::default(),
            placements: Mutex::default(),
            call_session: None,
        }
    }

    pub(super) fn resuming_in(self, resumed_in: Option<Place>) -> Self {
        Self { resumed_in, ..self }
    }

    pub(super) fn for_background_call(self) -> Self {
        Self { call_session: Some(CallSession::new(&self.place)), ..self }
    }

    /// A connection to the session that is to hold a background call to `server`. `None` if there
    /// is none, which has been said.
    pub(crate) async fn holder_for(&self, server: &str) -> Option<Connection> {
        let placement =
            lock(&self.placements).get(server).map(|placement| placement.session.clone());
        let opened = match placement {
            Some(None) => return None,
            Some(Some((place, _))) => Connection::open(&self.folders, &place).await,
            // Its server is in Pegboard itself, or behind a gateway.
            None if self.has_joined() => self.own_connection().await,
            None => self.call_session.as_ref()?.connect(&self.folders).await,
        };
        opened.inspect_err(|error| self.explain_no_holder(error)).ok()
    }

    fn explain_no_holder(&self, why: &dyn fmt::Display) {
        self.output
            .note(format_args!("no session can hold the call ({why}), so this command does."));
    }

    /// Has `wait` and `cancel` use this command's config, from any terminal.
    pub(crate) fn remember_call(&self, id: &str) {
        CallMemo::save(&self.folders, &self.place, id);
    }

    pub(crate) fn project(&self) -> String {
        self.place.project_name()
    }

    pub(crate) fn has_joined(&self) -> bool {
        matches!(self.role, Role::Joined(_))
    }

    /// Whether it is in a session that would start every server just as it would itself.
    pub(crate) fn has_its_sessions_variables(&self) -> bool {
        matches!(&self.role, Role::Joined(greeting) if self.check_variables(greeting, &[]).is_ok())
    }

    /// Asks the command's session. `None` if it is in none, or that has gone.
    pub(crate) async fn ask<T: DeserializeOwned>(&self, ask: &Ask) -> Option<T> {
        if !self.has_joined() {
            return None;
        }
        self.own_connection().await.ok()?.ask(ask).await.ok()
    }

    /// Has `resume` go on with `pending` where it began, from any terminal.
    pub(crate) fn remember(&self, pending: &Pending) {
        let placements = lock(&self.placements);
        let placement = placements.get(pending.question().server());
        if let Some(placement) = placement
            && (self.has_joined()
                || placement.session.as_ref().is_some_and(|(place, _)| place.call.is_none()))
        {
            let origin = Origin {
                place: self.place.clone(),
                session: placement.session.clone(),
                variables: placement.is_local.then(|| variables::digest(&self.settings)),
            };
            origin.save(&self.folders, pending.id());
        }
    }

    async fn own_connection(&self) -> Result<Connection, SessionError> {
        let unused = lock(&self.unused).take();
        match unused {
            Some(connection) => Ok(connection),
            None => Connection::reopen(&self.folders, &self.place).await?.of_this_build(),
        }
    }

    /// Decides where `server` runs, and says so if that is not where its user expects.
    async fn find(&self, server: &ServerEntry) -> Option<ServerLink> {
        let mut link = self.choose(server).await.unwrap_or_else(|obstacle| {
            let (label, place) = (&server.label, &self.place);
            self.output.note(format_args!(
                "{label} runs alone, for this command only: {place} {obstacle}."
            ));
            None
        });
        if let (None, Some(call_session)) = (&link, &self.call_session) {
            let entering =
                async { self.enter(call_session.connect(&self.folders).await?, server).await };
            let explain =
                |obstacle: &Obstacle| self.explain_no_holder(&format_args!("its own {obstacle}"));
            link = entering.await.inspect_err(explain).ok();
        }
        let placement = Placement {
            session: link.as_ref().map(|link| link.session.clone()),
            is_local: server.own_variables.is_some(),
            is_used: false,
        };
        lock(&self.placements).insert(server.label.clone(), placement);
        link
    }

    /// The one place that says which process a caller may use.
    async fn choose(&self, server: &ServerEntry) -> Result<Option<ServerLink>, Obstacle> {
        if let Some(place) = &self.resumed_in {
            // The request was made with that session's variables, whatever this terminal's are.
            return self
                .enter(Connection::open(&self.folders, place).await?, server)
                .await
                .map(Some);
        }
        let greeting = match &self.role {
            Role::Gateway if server.is_shared => return Ok(self.try_shared(server).await),
            Role::Joined(greeting) => greeting,
            Role::Gateway | Role::Outside | Role::Alone => return Ok(None),
        };
        // This comes first, so that no shared server is started with a stray command's variables.
        self.check_variables_for(server, greeting)?;
        // A named session is there to have servers of its own.
        if server.is_shared
            && self.place.name.is_none()
            && let Some(link) = self.try_shared(server).await
        {
            return Ok(Some(link));
        }
        match self.enter_own(server).await {
            // The session has died since we joined it.
            Err(Obstacle::Session(_)) => self.enter_own(server).await.map(Some),
            outcome => outcome.map(Some),
        }
    }

    async fn enter_own(&self, server: &ServerEntry) -> Result<ServerLink, Obstacle> {
        let connection = self.own_connection().await?;
        self.check_variables_for(server, &connection.greeting)?;
        self.enter(connection, server).await
    }

    async fn try_shared(&self, server: &ServerEntry) -> Option<ServerLink> {
        let place = self.place.sharing(server);
        let entering = async {
            let connection =
                Connection::open_or_start(&self.folders, &place).await?.of_this_build()?;
            // Each host has variables of its own, so for hosts only the entry has to be alike.
            if self.has_joined() {
                self.check_variables_for(server, &connection.greeting)?;
            }
            self.enter(connection, server).await
        };
        let tell = |obstacle: &Obstacle| {
            self.output
                .note(format_args!("{} is not shared here: {place} {obstacle}.", server.label));
        };
        entering.await.inspect_err(tell).ok()
    }

    async fn enter(
        &self,
        connection: Connection,
        server: &ServerEntry,
    ) -> Result<ServerLink, Obstacle> {
        self.check_store(&connection.greeting)?;
        let ask = Ask::Serve {
            server: server.label.clone(),
            fingerprint: server.fingerprint.clone(),
            is_gateway: matches!(self.role, Role::Gateway),
        };
        connection.serve(&ask).await?.ok_or(Obstacle::Entry)
    }

    /// A session's servers use the sign-ins in its own store.
    fn check_store(&self, greeting: &Greeting) -> Result<(), Obstacle> {
        if greeting.store == self.store { Ok(()) } else { Err(Obstacle::Store) }
    }

    fn check_variables_for(
        &self,
        server: &ServerEntry,
        greeting: &Greeting,
    ) -> Result<(), Obstacle> {
        match &server.own_variables {
            Some(set_by_entry) => self.check_variables(greeting, set_by_entry),
            None => Ok(()),
        }
    }

    fn check_variables(
        &self,
        greeting: &Greeting,
        set_by_entry: &[String],
    ) -> Result<(), Obstacle> {
        match variables::differing(greeting, &self.settings, set_by_entry) {
            Some(names) => Err(Obstacle::Variables(names)),
            None => Ok(()),
        }
    }
}

impl Sessions for SessionClient {
    fn connect<'a>(&'a self, server: &'a ServerEntry) -> BoxFuture<'a, Option<Streams>> {
        async move {
            let found = lock(&self.found).remove(&server.label);
            let link = match found {
                Some(link) => link,
                None => self.find(server).await,
            };
            link.map(|link| link.streams)
        }
        .boxed()
    }

    fn is_warm<'a>(&'a self, server: &'a ServerEntry) -> BoxFuture<'a, bool> {
        async move {
            if !self.has_joined() {
                return false;
            }
            let link = self.find(server).await;
            let is_running = link.as_ref().is_some_and(|link| link.is_running);
            lock(&self.found).insert(server.label.clone(), link);
            is_running
        }
        .boxed()
    }

    fn note_use(&self, server: &ServerEntry) {
        // A gateway's own engine tells its hosts.
        if matches!(self.role, Role::Gateway) {
            return;
        }
        let mut placements = lock(&self.placements);
        let Some(placement) = placements.get_mut(&server.label) else { return };
        if std::mem::replace(&mut placement.is_used, true) {
            return;
        }
        let folders = &self.folders;
        let note = match (&placement.session, &self.role) {
            (Some((place, id)), _) => lost_state::in_session(folders, place, id, server),
            // It has been told that the server runs alone.
            (None, Role::Joined(_)) => None,
            (None, role) => {
                lost_state::alone(folders, &self.place, matches!(role, Role::Outside), server)
            }
        };
        if let Some(note) = note {
            self.output.note(note);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
