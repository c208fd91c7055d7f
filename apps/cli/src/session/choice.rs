//! Which session a command is for.

use pegboard::config::Folders;

use super::Place;
use super::memos::Memo;
use crate::args::{Cli, Command, Global};
use crate::error::CliError;

const LONGEST_NAME: usize = 100;

/// How much a command wants its session.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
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
        return Err(CliError::Usage(format!("a session's name has 1 to {LONGEST_NAME} characters")));
    }
    Ok(Some(name))
}

/// `is_auto` is the setting `session.auto`.
pub(crate) fn choose(Cli { global, command }: &Cli, has_name: bool, is_auto: bool) -> Wanted {
    if !command.uses_servers() {
        Wanted::No
    } else if has_name {
        Wanted::Yes
    } else if global.no_session || !global.discovers() {
        Wanted::No
    } else if is_auto && matches!(command, Command::Call(_) | Command::Search(_)) {
        Wanted::Yes
    } else {
        Wanted::IfRunning
    }
}

/// The session in which the request `id` was made, if it was made in one.
pub(crate) fn recall_place_of(folders: &Folders, id: &str) -> Option<Place> {
    memo_of(folders, id).read()
}

pub(super) fn memo_of(folders: &Folders, id: &str) -> Memo {
    Memo::new(folders, &["id", id])
}
