//! Which session a command is for.

use std::path::{Path, PathBuf};

use pegboard::BackgroundCall;
use pegboard::config::Folders;
use pegboard::text::one_line;

use super::origin::Origin;
use super::{CallMemo, Place, SessionClient, socket};
use crate::args::{Cli, Command, Global};
use crate::error::CliError;
use crate::output::Output;
use crate::wiring::Wiring;

const LONGEST_NAME: usize = 100;

/// How much a command wants its session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    No,
    IfRunning,
    /// It is started if need be.
    Yes,
}

/// The session that `--session` or `PEGBOARD_SESSION` names.
pub(crate) fn session_name(global: &Global) -> Result<Option<String>, CliError> {
    if global.no_session || global.via.is_some() {
        return Ok(None);
    }
    let from_variable = || std::env::var("PEGBOARD_SESSION").ok().filter(|name| !name.is_empty());
    let Some(name) = global.session.clone().or_else(from_variable) else { return Ok(None) };
    if name.is_empty() || name.chars().count() > LONGEST_NAME {
        return Err(CliError::Usage(format!(
            "a session's name has 1 to {LONGEST_NAME} characters"
        )));
    }
    Ok(Some(name))
}

/// Reads a command's config, and joins its session if it has one.
pub(crate) async fn join(
    cli: &mut Cli,
    output: &Output,
) -> Result<(Wiring, SessionClient), CliError> {
    let folders = Folders::locate()?;
    if let Some(id) = cli.command.id().filter(|id| BackgroundCall::is_id(id)) {
        let memo = CallMemo::of(&folders, id);
        return stay_alone(cli, output, memo).await;
    }
    if let Command::Resume(resume) = &cli.command
        && !cli.global.no_session
        && cli.global.via.is_none()
        && let Some(origin) = Origin::of(&folders, resume.id.trim())
    {
        return rejoin(cli, output, origin).await;
    }
    let name = session_name(&cli.global)?;
    let mut wanted = wanted_by(cli, name.is_some());
    let place = match Place::here(&folders, &cli.global, name) {
        // A command with its own files needs no folder to be in.
        Err(_) if wanted == Wanted::No => Place::default(),
        place => place?,
    };

    if place.name.is_some()
        && !socket::exists(&place.folder(&folders))
        && let Some(above) = session_above(&folders, &place)
    {
        let folder = one_line(&above.project_name(), 1000);
        output
            .note(format_args!("{place} is a new one. The one in {folder} is another project's."));
    }

    // In a session, entries are filled in as they are in the project's folder.
    let project = place.project.clone();
    let load = |output, is_in_session: bool| {
        Wiring::at(cli, output, Path::new("."), is_in_session.then_some(&*project))
    };
    let expects_session = match wanted {
        Wanted::No => false,
        Wanted::IfRunning => socket::exists(&place.folder(&folders)),
        Wanted::Yes => true,
    };
    let mut wiring = load(Some(output), expects_session).await?;
    let starts_one = matches!(cli.command, Command::Call(_) | Command::Search(_));
    if wanted == Wanted::IfRunning && wiring.session.auto && starts_one {
        wanted = Wanted::Yes;
    }
    let sessions = SessionClient::for_command(&wiring, output, place, wanted).await?;
    if sessions.has_joined() != expects_session {
        wiring = load(None, sessions.has_joined()).await?;
    }
    if matches!(&cli.command, Command::Call(call) if call.background) {
        return Ok((wiring, sessions.for_background_call()));
    }
    Ok((wiring, sessions))
}

/// A background call is reached through the store, or at a remote server, so it needs no session.
/// Unless the flags name a config, it is that of the command that started the call.
async fn stay_alone(
    cli: &mut Cli,
    output: &Output,
    memo: Option<CallMemo>,
) -> Result<(Wiring, SessionClient), CliError> {
    let mut folder = PathBuf::from(".");
    if let Some(memo) = memo.filter(|memo| cli.global.discovers() && memo.is_usable()) {
        cli.global.config = memo.files;
        cli.global.demo = memo.demo;
        cli.global.via = memo.via;
        folder = memo.folder;
    }
    let wiring = Wiring::at(cli, None, &folder, None).await?;
    let sessions =
        SessionClient::for_command(&wiring, output, Place::default(), Wanted::No).await?;
    Ok((wiring, sessions))
}

/// Joins the session that a request began in, with its config, from whatever folder this is.
async fn rejoin(
    cli: &mut Cli,
    output: &Output,
    origin: Origin,
) -> Result<(Wiring, SessionClient), CliError> {
    let place = &origin.place;
    cli.global.config.clone_from(&place.files);
    cli.global.demo = place.demo;
    let wiring = Wiring::at(cli, Some(output), &place.project, Some(&place.project)).await?;
    let resumed_in = origin.session_to_resume_in(&wiring.folders, &wiring.session).await?;
    let wanted = if place.name.is_some() { Wanted::Yes } else { Wanted::IfRunning };
    let sessions = SessionClient::for_command(&wiring, output, origin.place, wanted).await?;
    Ok((wiring, sessions.resuming_in(resumed_in)))
}

fn wanted_by(Cli { global, command }: &Cli, has_name: bool) -> Wanted {
    if !command.uses_servers() || matches!(command, Command::Wait(_) | Command::Cancel { .. }) {
        Wanted::No
    } else if has_name {
        Wanted::Yes
    } else if global.no_session || !global.discovers() {
        Wanted::No
    } else {
        Wanted::IfRunning
    }
}

/// A folder in no repository is a project of its own, which someone who has only changed folders may not expect.
fn session_above(folders: &Folders, place: &Place) -> Option<Place> {
    let above = place.project.ancestors().skip(1);
    let mut places = above.map(|project| Place { project: project.to_owned(), ..place.clone() });
    places.find(|place| socket::exists(&place.folder(folders)))
}
