//! The plan of `install`: first the record, then `pegboard.toml`, and only then the host's files.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;

use super::gateway::{self, Passing};
use super::host_file::{HostFile, at, is_gateway};
use super::own_file::{OwnFile, is_from, is_whole};
use super::plan::{Plan, Write, name_of};
use super::record::{Original, Record};
use super::served::Served;
use super::translate::{Obstacle, Translated, is_same_server, translate};
use super::{
    Finding, FindingKind, InstallError, Installer, caveats, checkup, local_rules, privacy,
};
use crate::entry::{Entry, GATEWAY_NAME};
use crate::variables::Piece;
use crate::{Folders, Host};

pub(super) fn plan(
    Installer { folders, store, .. }: &Installer<'_>,
    host: Host,
    program: &Path,
    moves: bool,
) -> Result<Plan, InstallError> {
    let program = as_command(host, program)?;
    let files = HostFile::all_of(folders, host)?;
    let mut editors = files.iter().map(HostFile::editor).collect::<Result<Vec<_>, _>>()?;
    let mut own = OwnFile::read(folders)?;
    let mut record = Record::load(*store)?;
    let others = checkup::files_of_other_hosts(folders, host);
    let mut plan = Plan::default();

    let mut variables: BTreeSet<_> = gateway::setting_variables().collect();
    let blocked = files
        .iter()
        .filter(|file| gets_gateway(file, &files))
        .find_map(|file| checkup::blocked(folders, file, gateway::command(file, program)));
    let mut moved = Vec::new();
    let served = moves.then(|| Served::read(folders, *store)).transpose()?;
    for (file, editor) in files.iter().zip(&mut editors) {
        let Some(served) = &served else { break };
        for entry in file.entries.iter().filter(|entry| !is_gateway(entry)) {
            let name = &entry.name;
            let movable = match blocked {
                Some(_) => Err(Obstacle::GatewayBlocked),
                None => movable(folders, entry, file, &files, &others, &own, served),
            };
            let (translated, joined) = match movable {
                Ok(movable) => movable,
                Err(obstacle) => {
                    let message = format!("{name} stays with {host}, since {obstacle}.");
                    plan.outcome
                        .notes
                        .push(Finding::new(FindingKind::Stays, host, message).about(name));
                    continue;
                }
            };
            let Some(text) = editor.cut(&file.keys_of(name))? else { continue };
            variables.extend(gateway::listed_variables(&entry.value).map(str::to_owned));
            own.take_in(&mut record, name, joined, &translated)?;
            let original = Original {
                name: name.clone(),
                file: file.saved.path.clone(),
                list: file.list_of(name).into_iter().map(str::to_owned).collect(),
                text,
                entry: translated.entry,
            };
            let originals = record.originals.entry(host.to_string()).or_default();
            originals.retain(|earlier| earlier.name != *name);
            originals.push(original.clone());
            moved.push(original);
        }
    }
    plan.outcome.notes.extend(blocked);
    plan.outcome.notes.extend(caveats::of_moving(folders, &files, &moved));
    if moved.iter().any(|original| privacy::has_more_readers(&own.saved.path, &original.file)) {
        plan.writes.push(Write::Private(own.saved.path.clone()));
        plan.outcome.notes.push(caveats::of_making_private(host, &own.saved.path));
    }
    plan.outcome.servers = moved.into_iter().map(|original| original.name).collect();
    plan.edit(folders, &mut record, &own.saved, &own.text()?)?;

    variables.extend(checkup::variables_of_servers(&own, &others));
    let mut edits: Vec<_> = files.iter().zip(editors).collect();
    // The host has its gateway before it loses a server.
    edits.sort_by_key(|(file, _)| !gets_gateway(file, &files));
    for (file, mut editor) in edits {
        if gets_gateway(file, &files) {
            let name = gateway::name_in(file);
            let written = file.written(name);
            if !written.is_null() && file.gateways().next().is_none() {
                return Err(InstallError::NameTaken { path: file.saved.path.clone() });
            }
            let is_first_install = !record.files.contains_key(&name_of(&file.saved));
            if at(&file.document, &file.list_of(name)).is_null() {
                record.files.entry(name_of(&file.saved)).or_default().made_list = true;
            }
            let command = gateway::command(file, program);
            let entry = gateway::entry(file, &command, &variables);
            if is_first_install && !written.is_null() && *written != entry {
                let history = record.files.entry(name_of(&file.saved)).or_default();
                history.earlier_gateways.insert(name.to_owned(), written.clone());
            }
            editor.change(&file.keys_of(name), written, &entry)?;
            if Passing::of(host) == Passing::Never {
                plan.outcome.notes.extend(checkup::not_passed(host, &entry, &variables));
            }
            plan.outcome.command = command;
        } else if file.entry(GATEWAY_NAME).is_some_and(|entry| !is_gateway(entry)) {
            return Err(InstallError::NameTaken { path: file.saved.path.clone() });
        } else if editor.text().trim() == "{}" && file.entries.is_empty() {
            continue;
        }
        plan.edit(folders, &mut record, &file.saved, &editor.text())?;
    }
    plan.save_first(record);
    Ok(plan)
}

fn as_command(host: Host, program: &Path) -> Result<&str, InstallError> {
    let is_plain =
        |text: &str| host.client().syntax().pieces(text).all(|(_, it)| it == Piece::Text);
    match program.to_str() {
        Some(text) if program.is_absolute() && is_plain(text) => Ok(text),
        _ => Err(InstallError::UnusablePath { path: program.to_owned() }),
    }
}

/// opencode merges its files, so one entry does. Windsurf's belong to two programs.
fn gets_gateway(file: &HostFile, files: &[HostFile]) -> bool {
    let chosen = files.iter().rfind(|file| file.gateways().next().is_some()).or(files.last());
    file.host != Host::Opencode || chosen.is_some_and(|chosen| chosen.saved.path == file.saved.path)
}

/// The entry in our keys, and what the entry of its name in `pegboard.toml` becomes.
fn movable(
    folders: &Folders,
    entry: &Entry,
    file: &HostFile,
    files: &[HostFile],
    others: &[HostFile],
    own: &OwnFile,
    served: &Served,
) -> Result<(Translated, Value), Obstacle> {
    let name = &entry.name;
    if files.iter().filter(|file| file.entry(name).is_some()).count() > 1 {
        return Err(Obstacle::InTwoFiles);
    }
    if let Some(path) = file.project_that_builds_on(name) {
        return Err(Obstacle::BuiltOn(path));
    }
    if let Some(section) = files.iter().find_map(|file| local_rules::section_naming(file, name)) {
        return Err(Obstacle::LocalRule(section));
    }
    // opencode keeps no list of its projects, so any of them may have the switch.
    if file.host == Host::Opencode && entry.is_disabled() {
        return Err(Obstacle::OffUntilAProjectAsks);
    }
    let translated = translate(entry, &file.scope)?;
    let has_another = |other: &HostFile| {
        let theirs = other.entry(name).map(|entry| translate(entry, &other.scope));
        theirs.is_some_and(|theirs| {
            !theirs.is_ok_and(|it| is_same_server(&it.entry, &translated.entry))
        })
    };
    // Once merged, the overlay would no longer restrict that other server.
    if !own.entry(name).is_null() && !is_whole(own.entry(name)) && others.iter().any(has_another) {
        return Err(Obstacle::SharedOverlay);
    }
    let joined = own.joined(file.host, name, &translated.entry)?;
    // The rules of every host in `from` apply, so one's switch would turn it off for the others.
    if is_whole(own.entry(name)) && !is_from(own.entry(name), file.host) {
        let mut hosts = Host::ALL.iter().filter(|host| is_from(&joined, **host));
        let mut their_files = files.iter().chain(others).filter(|it| is_from(&joined, it.host));
        if hosts.any(|host| checkup::is_ruled_out(folders, *host, entry))
            || their_files.any(|file| local_rules::is_off_in_a_project(file, name))
        {
            return Err(Obstacle::RuledOutForOne);
        }
    }
    served.check(file.host, name, own.entry(name))?;
    Ok((translated, joined))
}
