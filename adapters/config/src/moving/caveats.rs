//! What a host did for its servers that doesn't move with them.

use std::path::Path;

use pegboard_core::toolkit::label_for;

use super::host_file::{HostFile, paths_of};
use super::record::Original;
use super::saved_file::{SavedFile, target_of};
use super::{Finding, FindingKind};
use crate::error::Source;
use crate::members::pairs;
use crate::{Folders, Host, document};

pub(super) fn of_moving(folders: &Folders, files: &[HostFile], moved: &[Original]) -> Vec<Finding> {
    let Some(host) = files.first().map(|file| file.host) else { return Vec::new() };
    let mut notes = Vec::new();
    if moved.is_empty() {
        return notes;
    }
    let message = if host == Host::Opencode {
        // It never asks unless a rule says so, and only its rules for all agents carry over.
        format!(
            "{host}'s rules for one agent, in a project's file or an agent's Markdown file, no longer match a moved server's tools. Put those that you need under [policy] in pegboard.toml."
        )
    } else {
        format!(
            "{host}'s prompts, and what you have always allowed, now go by Pegboard's tools. To be asked before each tool that writes, set `writes = \"ask\"` under [policy] in pegboard.toml."
        )
    };
    notes.push(Finding::new(FindingKind::Prompts, host, message));
    let mut places: Vec<_> = paths_of(folders, host).collect();
    places.extend(files.iter().map(|file| file.saved.path.with_file_name("hooks.json")));
    for path in places.iter().filter(|path| has_hooks(path)) {
        let message = format!(
            "hooks in {} that match a moved server's tools no longer run, since {host} now calls Pegboard's.",
            path.display()
        );
        notes.push(Finding::new(FindingKind::Hooks, host, message));
    }
    for Original { name, entry, .. } in moved {
        let has_token =
            pairs(&entry["headers"]).any(|(it, _)| it.eq_ignore_ascii_case("authorization"));
        if entry["url"].is_string() && !has_token && entry["oauth"] != false {
            let message = format!(
                "a sign-in to {name} stays with {host}. If it needs one, run `pegboard login {}`.",
                label_for(name)
            );
            notes.push(Finding::new(FindingKind::SignIn, host, message).about(name));
        }
    }
    notes
}

pub(super) fn of_making_private(host: Host, own: &Path) -> Finding {
    let target = target_of(own);
    let link =
        if target == own { String::new() } else { format!(", a link to {},", target.display()) };
    let message = format!(
        "{}{link} gets the mode 600, since entries that may hold secrets move to it from a private file. Check them before you share or commit it.",
        own.display()
    );
    Finding::new(FindingKind::Permissions, host, message)
}

fn has_hooks(path: &Path) -> bool {
    let Ok(file) = SavedFile::read(path) else { return false };
    let parsed = document::parse(Source { path, text: &file.text() });
    parsed.is_ok_and(|document| pairs(&document.value["hooks"]).next().is_some())
}
