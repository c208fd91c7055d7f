//! `install` and `uninstall`.

use std::env;
use std::path::{Path, PathBuf};

use pegboard::adapters::FsStore;
use pegboard::config::{Config, FindingKind, Folders, Host, Installer, Outcome};
use pegboard::text::one_line;
use serde_json::{Value, json};

use super::doctor::Row;
use crate::error::{CliError, Exit};
use crate::output::Output;
use crate::{model, shell};

pub(super) fn install(
    output: &Output,
    folders: &Folders,
    host: Host,
    moves: bool,
    is_dry_run: bool,
) -> Result<Exit, CliError> {
    let store = FsStore::new(&folders.state);
    let installer = Installer::new(folders, &store).dry_run(is_dry_run);
    let program = own_path()?;
    let outcome = if moves {
        installer.move_in(host, &program)?
    } else {
        installer.install(host, &program)?
    };
    let command = shell::command_line(&outcome.command);
    let summary = if outcome.files.is_empty() {
        format!("nothing to change: {host} already starts `{command}`.")
    } else if is_dry_run {
        format!("{host} would start `{command}`. Nothing was changed.")
    } else {
        format!(
            "restart {host}, and it starts `{command}`. `pegboard uninstall {host}` undoes this."
        )
    };
    let moved = if is_dry_run { "would move to pegboard.toml" } else { "moved to pegboard.toml" };
    tell(output, &outcome, moved, is_dry_run);
    // A config that can't be read is for `doctor` to report.
    if let Ok(config) = Config::with_files(folders, &[]) {
        model::note_if_missing(&config, folders, output);
    }
    output.done(summary, &as_json(host, &outcome, is_dry_run))
}

pub(super) fn uninstall(
    output: &Output,
    folders: &Folders,
    host: Host,
    is_dry_run: bool,
) -> Result<Exit, CliError> {
    let store = FsStore::new(&folders.state);
    let outcome = Installer::new(folders, &store).dry_run(is_dry_run).uninstall(host)?;
    let summary = if outcome.files.is_empty() {
        format!("nothing to change: {host}'s config has nothing that `install` wrote.")
    } else if is_dry_run {
        format!("Pegboard would be taken out of {host}. Nothing was changed.")
    } else {
        format!("restart {host} for this to take effect.")
    };
    tell(output, &outcome, if is_dry_run { "would put back" } else { "put back" }, is_dry_run);
    output.done(summary, &as_json(host, &outcome, is_dry_run))
}

/// The link on `PATH` if there is one, since a package manager's real file moves with each upgrade.
fn own_path() -> Result<PathBuf, CliError> {
    let real = env::current_exe()
        .map_err(|error| CliError::Usage(format!("can't tell where this program is: {error}")))?;
    let is_this = |path: &PathBuf| {
        path.is_absolute() && path.canonicalize().is_ok_and(|target| target == real)
    };
    let name = format!("pegboard{}", env::consts::EXE_SUFFIX);
    let folders = env::var_os("PATH").unwrap_or_default();
    let linked = env::split_paths(&folders).map(|folder| folder.join(&name)).find(is_this);
    Ok(linked.unwrap_or(real))
}

fn tell(output: &Output, outcome: &Outcome, what_servers_did: &str, is_dry_run: bool) {
    let shown = |path: &Path| one_line(&path.to_string_lossy(), 1000);
    for file in &outcome.files {
        let path = shown(&file.path);
        output.note(match (&file.copy, is_dry_run) {
            (Some(copy), false) => format!("changed {path}. A copy is at {}.", shown(copy)),
            (Some(_), true) => format!("would change {path}."),
            (None, false) => format!("made {path}."),
            (None, true) => format!("would make {path}."),
        });
    }
    if !outcome.servers.is_empty() {
        let names: Vec<_> = outcome.servers.iter().map(|name| one_line(name, 200)).collect();
        output.note(format_args!("{what_servers_did}: {}.", names.join(", ")));
    }
    for note in &outcome.notes {
        let message = one_line(&note.message, 2000);
        match note.kind {
            FindingKind::Prompts | FindingKind::SignIn | FindingKind::Edited => {
                output.note(message)
            }
            _ => output.warn(message),
        }
    }
}

fn as_json(host: Host, outcome: &Outcome, is_dry_run: bool) -> Value {
    let files = outcome.files.iter().map(|file| {
        let copy = file.copy.as_deref().filter(|_| !is_dry_run).map(Path::to_string_lossy);
        json!({"file": file.path.to_string_lossy(), "copy": copy})
    });
    json!({
        "host": host.as_str(),
        "dryRun": is_dry_run,
        "files": files.collect::<Vec<_>>(),
        "command": outcome.command,
        "servers": outcome.servers,
        "notes": outcome.notes.iter().map(Row::from).collect::<Vec<_>>(),
    })
}
