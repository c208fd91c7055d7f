//! What a host did for its servers that doesn't move with them.

use std::path::Path;

use pegboard_core::toolkit::label_for;

use super::host_file::{HostFile, paths_of};
use super::record::Original;
use super::saved_file::SavedFile;
use super::{Finding, FindingKind};
use crate::error::Source;
use crate::members::pairs;
use crate::{Folders, Host, document};

pub(super) fn of_moving(
    folders: &Folders,
    files: &[HostFile],
    own: &SavedFile,
    moved: &[Original],
) -> Vec<Finding> {
    let Some(host) = files.first().map(|file| file.host) else { return Vec::new() };
    let mut notes = Vec::new();
    if moved.is_empty() {
        return notes;
    }
    // It never asks unless a rule says so, and those carry over.
    if host != Host::Opencode {
        let message = format!(
            "{host}'s prompts, and what you have always allowed, now go by Pegboard's tools. To be asked before each tool that writes, set `writes = \"ask\"` under [policy] in pegboard.toml."
        );
        notes.push(Finding::new(FindingKind::Prompts, host, message));
    }
    let mut places: Vec<_> = paths_of(folders, host).collect();
    places.extend(files.iter().map(|file| file.saved.path.with_file_name("hooks.json")));
    for path in places.iter().filter(|path| has_hooks(path)) {
        let message = format!(
            "hooks in {} that match a moved server's tools no longer run, since {host} now calls Pegboard's.",
            path.display()
        );
        notes.push(Finding::new(FindingKind::Hooks, host, message));
    }
    for Original { name, entry, file, .. } in moved {
        let has_token =
            pairs(&entry["headers"]).any(|(it, _)| it.eq_ignore_ascii_case("authorization"));
        if entry["url"].is_string() && !has_token && entry["oauth"] != false {
            let message = format!(
                "a sign-in to {name} stays with {host}. If it needs one, run `pegboard login {}`.",
                label_for(name)
            );
            notes.push(Finding::new(FindingKind::SignIn, host, message).about(name));
        }
        let mut values = ["env", "headers", "oauth"].into_iter().flat_map(|key| pairs(&entry[key]));
        let has_literal =
            values.any(|(_, it)| it.as_str().is_some_and(|text| !text.contains("${")));
        if has_literal && is_readable_by_others(&own.path) && !is_readable_by_others(file) {
            let message = format!(
                "{name}'s values move to a file that other users can read. If one is a secret, run `chmod 600 {}`.",
                own.path.display()
            );
            notes.push(Finding::new(FindingKind::Permissions, host, message).about(name));
        }
    }
    notes
}

fn has_hooks(path: &Path) -> bool {
    let Ok(file) = SavedFile::read(path) else { return false };
    let parsed = document::parse(Source { path, text: &file.text() });
    parsed.is_ok_and(|document| pairs(&document.value["hooks"]).next().is_some())
}

#[cfg(unix)]
fn is_readable_by_others(path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    path.metadata().is_ok_and(|metadata| metadata.mode() & 0o044 != 0)
}

#[cfg(not(unix))]
fn is_readable_by_others(_: &Path) -> bool {
    false
}
