//! The plan of `uninstall`: first the host's files, then `pegboard.toml`, and the record last.

use serde_json::Value;

use super::editor::Editor;
use super::host_file::{HostFile, at};
use super::own_file::{OwnFile, is_from};
use super::plan::{Plan, Write, name_of};
use super::record::{Original, Record};
use super::translate::{is_same_server, translate};
use super::translate_back::with_edits;
use super::{Finding, FindingKind, InstallError, Installer, gateway};
use crate::entry::{Entry, GATEWAY_NAME};
use crate::error::Source;
use crate::members::pairs;
use crate::{ConfigError, Host, dialect, document};

pub(super) fn plan(
    Installer { folders, store, .. }: &Installer<'_>,
    host: Host,
) -> Result<Plan, InstallError> {
    let files = HostFile::all_of(folders, host)?;
    let mut own = OwnFile::read(folders)?;
    let loaded = Record::load(*store)?;
    let mut record = loaded.clone();
    let originals = record.originals.get(host.as_str()).cloned().unwrap_or_default();
    let mut plan = Plan::default();

    for (name, _) in own.entries().filter(|(_, entry)| is_from(entry, host)) {
        if !originals.iter().any(|original| original.name == name) {
            let message = format!(
                "{name} stays in pegboard.toml, since there is no record of how {host} had it. Add it to {host} by hand."
            );
            plan.outcome.notes.push(Finding::new(FindingKind::Stays, host, message).about(name));
        }
    }
    let mut order: Vec<_> = files.iter().enumerate().collect();
    // The host has its servers back before it loses the gateway.
    order.sort_by_key(|(_, file)| file.gateways().next().is_some());
    for (place, file) in order {
        // What came from a file that is gone goes to the first one.
        let is_here = |original: &&Original| {
            files.iter().position(|it| it.saved.path == original.file).unwrap_or(0) == place
        };
        let returning: Vec<_> = originals.iter().filter(is_here).collect();
        if returning.is_empty() && file.gateways().next().is_none() {
            continue;
        }
        let mut editor = file.editor()?;
        for original in returning {
            put_back(file, &mut *editor, &mut own, &mut record, original, &mut plan)?;
        }
        take_out_gateways(file, &mut *editor, &record, &mut plan)?;
        let root = host.client().root_key();
        if record.files.get(&name_of(&file.saved)).is_some_and(|history| history.made_list)
            && pairs(&parse(file, &*editor)?[root]).next().is_none()
        {
            editor.cut(&[root])?;
        }
        plan.undo(folders, &mut record, &file.saved, &editor.text())?;
    }
    let text = own.text()?;
    if text != own.saved.text() {
        plan.undo(folders, &mut record, &own.saved, &text)?;
    }

    forget(&mut record, host, &files, &own);
    if record != loaded {
        plan.writes.push(Write::Record(record));
    }
    Ok(plan)
}

/// An entry that the user wrote stays, without what `install` added to it.
fn take_out_gateways(
    file: &HostFile,
    editor: &mut dyn Editor,
    record: &Record,
    plan: &mut Plan,
) -> Result<(), ConfigError> {
    let (host, history) = (file.host, record.files.get(&name_of(&file.saved)));
    for entry in file.gateways() {
        let (name, keys) = (&entry.name, file.keys_of(&entry.name));
        let mut note = |message| {
            plan.outcome.notes.push(Finding::new(FindingKind::Stays, host, message).about(name));
        };
        let earlier = history.and_then(|history| history.earlier_gateways.get(name));
        let is_ours = gateway::is_for(entry, host) || (history.is_some() && name == GATEWAY_NAME);
        if earlier.is_some() || !is_ours {
            if let Some(earlier) = earlier {
                editor.change(&keys, file.written(name), earlier)?;
            }
            note(format!("{host} still starts Pegboard as `{name}`, by the entry that you wrote."));
            continue;
        }
        editor.cut(&keys)?;
        if history.is_none() {
            note(format!(
                "there is no record of an install in {host}, so no server is put back. If you moved any with another PEGBOARD_HOME or XDG_STATE_HOME, run this again with that."
            ));
        }
    }
    Ok(())
}

fn put_back(
    file: &HostFile,
    editor: &mut dyn Editor,
    own: &mut OwnFile,
    record: &mut Record,
    original: &Original,
    plan: &mut Plan,
) -> Result<(), ConfigError> {
    let (host, name) = (file.host, original.name.as_str());
    let mut note =
        |kind, message| plan.outcome.notes.push(Finding::new(kind, host, message).about(name));
    let current = own.entry(name).clone();
    let is_ours = is_from(&current, host);
    let is_current = |entry: &Entry| {
        translate(entry, &file.scope).is_ok_and(|theirs| is_same_server(&theirs.entry, &current))
    };
    let is_back = match file.entry(name) {
        // An earlier run put it back, or the user did.
        Some(theirs) => is_current(theirs),
        // A whole file that is gone was not an edit to this server.
        None if current.is_null() && own.saved.bytes.is_some() => {
            note(
                FindingKind::Edited,
                format!("{name} is not put back, since it was removed from pegboard.toml."),
            );
            return record.entries.get(name).map_or(Ok(()), |moved| own.drop_policy(moved));
        }
        None => {
            let keys: Vec<_> = original.list.iter().map(String::as_str).chain([name]).collect();
            editor.paste(&keys, &original.text)?;
            plan.outcome.servers.push(name.to_owned());
            let mut is_back = is_same_server(&original.entry, &current);
            if is_ours && (!is_back || original.entry["disabled"] != current["disabled"]) {
                let written = at(&parse(file, editor)?, &keys).clone();
                let edited = with_edits(host, &written, &original.entry, &current);
                if is_current(&dialect::entry((name, &edited))) {
                    editor.change(&keys, &written, &edited)?;
                    is_back = true;
                }
            }
            is_back
        }
    };
    if !is_ours {
        return Ok(());
    }
    if !is_back {
        let message = format!(
            "{name} stays in pegboard.toml as it is now, since {host}'s entry of that name differs. `pegboard remove` takes it out."
        );
        note(FindingKind::Edited, message);
    } else if own.release(host, original, record)? {
        let message = format!(
            "what you have set for {name} stays in pegboard.toml, as an overlay. It holds for Pegboard, and not for {host}."
        );
        note(FindingKind::Edited, message);
    }
    Ok(())
}

fn parse(file: &HostFile, editor: &dyn Editor) -> Result<Value, ConfigError> {
    Ok(document::parse(Source { path: &file.saved.path, text: &editor.text() })?.value)
}

fn forget(record: &mut Record, host: Host, files: &[HostFile], own: &OwnFile) {
    record.originals.remove(host.as_str());
    let Record { originals, entries, files: histories } = record;
    entries.retain(|name, _| originals.values().flatten().any(|original| original.name == *name));
    for file in files {
        histories.remove(&name_of(&file.saved));
    }
    // A file that we made is gone by the time that a second run looks for it.
    histories.retain(|path, _| std::path::Path::new(path).exists());
    if originals.is_empty() {
        histories.remove(&name_of(&own.saved));
    }
}
