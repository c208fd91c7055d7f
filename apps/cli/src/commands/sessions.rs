//! `start`, `ps`, `restart`, `stop` and `logs`.

use std::path::Path;
use std::time::Duration;

use pegboard::config::Folders;
use pegboard::text::one_line;
use pegboard::toolkit::label_for;
use serde::Serialize;
use serde_json::json;

use crate::args::{Cli, Global, Sessions};
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::session::{Ask, Connection, Place, Running, SessionError, session_name, variables};
use crate::table::{Cell, Table};
use crate::wiring::Wiring;

pub(crate) async fn sessions(
    cli: &Cli,
    output: &Output,
    command: &Sessions,
) -> Result<Exit, CliError> {
    let folders = Folders::locate()?;
    let here = || place_of(&folders, &cli.global);
    match command {
        Sessions::Start => {
            let place = here()?;
            // The session would only log what is wrong with the config.
            start(&Wiring::new(cli, output).await?, output, &place).await
        }
        Sessions::Ps => ps(&folders, output).await,
        Sessions::Stop { all: true, .. } => end_all(&folders, output).await,
        Sessions::Stop { server: None, .. } => end(&folders, output, &here()?).await,
        Sessions::Stop { server: Some(server), .. } => {
            stop(&folders, output, &here()?, server).await
        }
        Sessions::Restart { server } => {
            restart(&Wiring::new(cli, output).await?, output, &here()?, server).await
        }
        Sessions::Logs { server } => logs(&folders, output, &here()?, server).await,
    }
}

fn place_of(folders: &Folders, global: &Global) -> Result<Place, CliError> {
    if global.no_session || global.via.is_some() {
        return Err(CliError::Usage(
            "this command is about a session, so --no-session and --via have no meaning here."
                .to_owned(),
        ));
    }
    let name = session_name(global)?;
    if name.is_none() && !global.discovers() {
        return Err(CliError::Usage(
            "--config and --demo run alone unless a session is named. Add --session NAME, here and to each command.".to_owned(),
        ));
    }
    Place::here(folders, global, name)
}

async fn start(wiring: &Wiring, output: &Output, place: &Place) -> Result<Exit, CliError> {
    let folders = &wiring.folders;
    let failed = |error| CliError::session(place, error);
    let mut was_running = false;
    if let Ok(running) = Connection::open(folders, place).await {
        was_running = running.is_of_this_build();
        if !was_running {
            output.note(format_args!("ending {place}, which another version of Pegboard started."));
            Connection::end_opened(Ok(running)).await.map_err(failed)?;
        }
    }
    let connection = Connection::open_or_start(folders, place).await.map_err(failed)?;
    connection.check_config(place)?;
    mention_variables(wiring, output, &connection);
    let pid = connection.greeting.pid;
    let state = if was_running { "was running already" } else { "has started" };
    output.done(
        format_args!("{place} {state}, as process {pid}. Its servers keep their state between commands, until `pegboard stop`."),
        &json!({ "session": place.name, "sessionPid": pid, "folder": shown(&place.project) }),
    )
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    server: String,
    session: Option<String>,
    session_pid: u32,
    folder: String,
    pid: Option<u32>,
    idle_ms: u64,
    shared: bool,
    /// Its session is there for one background call.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    background: bool,
}

async fn ps(folders: &Folders, output: &Output) -> Result<Exit, CliError> {
    let mut rows = Vec::new();
    let mut empty_sessions = Vec::new();
    for connection in reachable(folders, output).await {
        let Place { name, project, shared, call, .. } = connection.greeting.place.clone();
        let session_pid = connection.greeting.pid;
        if !connection.is_of_this_build() {
            output.warn(format_args!(
                "the session in {} (process {session_pid}) is not listed, since another version of Pegboard started it.",
                one_line(&shown(&project), 1000)
            ));
            continue;
        }
        // It may be ending just now.
        let running: Vec<Running> = connection.ask(&Ask::Running).await.unwrap_or_default();
        if running.is_empty() {
            let name = name.as_ref().map_or(String::new(), |name| format!(" `{name}`"));
            empty_sessions
                .push(format!("the session{name} in {} has no server running.", shown(&project)));
        }
        rows.extend(running.into_iter().map(|Running { server, pid, idle_ms }| Row {
            server,
            session: name.clone(),
            session_pid,
            folder: shown(&project),
            pid,
            idle_ms,
            shared: shared.is_some(),
            background: call.is_some(),
        }));
    }
    rows.sort_by(|a, b| {
        (&a.folder, &a.session, &a.server).cmp(&(&b.folder, &b.session, &b.server))
    });
    if output.json {
        output.print_json(&rows)?;
    } else if rows.is_empty() && empty_sessions.is_empty() {
        output.note("no session is running. `pegboard start` starts one.");
    } else {
        let table: Table = rows.iter().map(cells).collect();
        output.print_table(&table.with_heading(&["SERVER", "SESSION", "PID", "IDLE", "FOLDER"]))?;
        for line in &empty_sessions {
            output.note(one_line(line, 1000));
        }
    }
    Ok(Exit::Done)
}

fn cells(row: &Row) -> [Cell; 5] {
    let unnamed = if row.shared {
        "(shared)"
    } else if row.background {
        "(background)"
    } else {
        "-"
    };
    let idle = humantime::format_duration(Duration::from_secs(row.idle_ms / 1000));
    [
        Cell::name(&row.server),
        Cell::plain(row.session.as_deref().unwrap_or(unnamed)),
        Cell::plain(&row.pid.map_or("remote".to_owned(), |pid| pid.to_string())),
        Cell::plain(&idle.to_string()),
        Cell::plain(&row.folder),
    ]
}

fn shown(folder: &Path) -> String {
    folder.to_string_lossy().into_owned()
}

async fn reachable(folders: &Folders, output: &Output) -> Vec<Connection> {
    let mut connections = Vec::new();
    for opened in Connection::open_all(folders).await {
        match opened {
            Ok(connection) => connections.push(connection),
            Err(error) => output.warn(format_args!("a session is left out, since {error}.")),
        }
    }
    connections
}

async fn end(folders: &Folders, output: &Output, place: &Place) -> Result<Exit, CliError> {
    let ended = Connection::end_opened(Connection::open(folders, place).await).await;
    let was_running = ended.map_err(|error| CliError::session(place, error))?;
    Connection::forget_dead(folders, Some(place));
    let state = if was_running { "has ended" } else { "was not running" };
    output.done(format_args!("{place} {state}."), &json!({ "stopped": was_running }))
}

async fn end_all(folders: &Folders, output: &Output) -> Result<Exit, CliError> {
    let ending = Connection::open_all(folders).await.into_iter().map(Connection::end_opened);
    let outcomes = futures::future::join_all(ending).await;
    Connection::forget_dead(folders, None);
    let count = outcomes.len();
    if let Some(cause) = outcomes.into_iter().find_map(Result::err) {
        return Err(CliError::Session { place: "a session".to_owned(), cause });
    }
    output.done(
        format_args!("sessions ended: {count}."),
        &json!({ "stopped": count > 0, "sessions": count }),
    )
}

async fn stop(
    folders: &Folders,
    output: &Output,
    place: &Place,
    server: &str,
) -> Result<Exit, CliError> {
    let mut was_running = false;
    for connection in sessions_of(folders, place, server).await? {
        let theirs = connection.greeting.place.clone();
        was_running |= connection.ask::<bool>(&Ask::Stop { server: server.to_owned() }).await?;
        // It has no other server, and whoever needs this one next starts it with their own variables.
        if theirs.shared.is_some() {
            let ended = Connection::end_opened(Connection::open(folders, &theirs).await).await;
            ended.map_err(|error| CliError::session(&theirs, error))?;
        }
    }
    let state = if was_running { "has stopped" } else { "was not running" };
    output.done(
        format_args!("{} {state}.", one_line(server, 200)),
        &json!({ "server": server, "stopped": was_running }),
    )
}

async fn restart(
    wiring: &Wiring,
    output: &Output,
    place: &Place,
    server: &str,
) -> Result<Exit, CliError> {
    let folders = &wiring.folders;
    if place.name.is_some() {
        let started = Connection::open_or_start(folders, place).await;
        started.map_err(|error| CliError::session(place, error))?;
    }
    let connections = sessions_of(folders, place, server).await?;
    if connections.is_empty() {
        return Err(no_session(place));
    }
    let ask = Ask::Restart { server: server.to_owned() };
    for connection in connections {
        if connection.greeting.place.shared.is_none() {
            mention_variables(wiring, output, &connection);
        }
        let restarted = tokio::select! {
            restarted = connection.ask::<()>(&ask) => restarted,
            never = output.spinner.spin("restarting") => match never {},
        };
        output.spinner.clear();
        restarted?;
    }
    output.done(
        format_args!("{} was restarted.", one_line(server, 200)),
        &json!({ "server": server, "restarted": true }),
    )
}

async fn logs(
    folders: &Folders,
    output: &Output,
    place: &Place,
    server: &str,
) -> Result<Exit, CliError> {
    let connections = sessions_of(folders, place, server).await?;
    if connections.is_empty() {
        return Err(no_session(place));
    }
    let mut lines = Vec::new();
    for connection in connections {
        lines
            .extend(connection.ask::<Vec<String>>(&Ask::Logs { server: server.to_owned() }).await?);
    }
    if output.json {
        output.print_json(&lines)?;
    } else if lines.is_empty() {
        output.note(format_args!("{} has printed nothing in this session.", one_line(server, 200)));
    } else {
        output.print_data(&lines.join("\n"))?;
    }
    Ok(Exit::Done)
}

fn no_session(place: &Place) -> CliError {
    let advice = if place.name.is_some() { "" } else { " `pegboard start` starts it." };
    CliError::Usage(format!("{place} is not running.{advice}"))
}

/// Someone who has just changed a variable may expect `start` or `restart` to pass it on.
fn mention_variables(wiring: &Wiring, output: &Output, connection: &Connection) {
    if let Some(names) = variables::differing(&connection.greeting, &wiring.session, &[]) {
        output.warn(format_args!(
            "the session keeps its own values of {names}. To give it this command's, `stop` it and `start` it."
        ));
    }
    if !connection.greeting.has_store_of(wiring.config()) {
        output.warn("the session keeps its records in another store. To give it this command's, `stop` it and `start` it.");
    }
}

/// The sessions that a command at `place` may use `server` in.
async fn sessions_of(
    folders: &Folders,
    place: &Place,
    server: &str,
) -> Result<Vec<Connection>, CliError> {
    let mut connections = Vec::new();
    if place.name.is_none() {
        for connection in Connection::open_all(folders).await.into_iter().flatten() {
            let theirs = &connection.greeting.place;
            if theirs.project == place.project
                && theirs.shares(server)
                && connection.is_of_this_build()
            {
                connections.push(connection);
            }
        }
    }
    if !connections.is_empty() && !is_running_at(folders, place, server).await {
        return Ok(connections);
    }
    match Connection::reopen(folders, place).await.and_then(Connection::of_this_build) {
        Ok(own) => {
            // Its files need not be given again only to stop something.
            if !place.files.is_empty() || place.demo {
                own.check_config(place)?;
            }
            connections.push(own);
        }
        Err(SessionError::NotRunning) => {}
        Err(error) => return Err(CliError::session(place, error)),
    }
    Ok(connections)
}

async fn is_running_at(folders: &Folders, place: &Place, server: &str) -> bool {
    let Ok(connection) = Connection::open(folders, place).await else { return false };
    let running: Vec<Running> = connection.ask(&Ask::Running).await.unwrap_or_default();
    running.iter().any(|running| running.server == label_for(server))
}
