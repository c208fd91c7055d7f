//! Moved entries in the user's `pegboard.toml`.

use std::collections::BTreeSet;

use pegboard_core::toolkit::label_for;
use serde_json::{Value, json};

use super::editor::{self, Editor};
use super::record::{MovedEntry, Original, Record};
use super::saved_file::SavedFile;
use super::translate::{CONNECTION_KEYS, Obstacle, Translated, is_same_server};
use crate::error::Source;
use crate::members::{pairs, strings};
use crate::{ConfigError, Folders, Host, document, toml_file};

pub(super) struct OwnFile {
    pub(super) saved: SavedFile,
    editor: Box<dyn Editor>,
    /// What the editor's text says.
    document: Value,
}

impl OwnFile {
    pub(super) fn read(folders: &Folders) -> Result<Self, ConfigError> {
        let saved = SavedFile::read(&folders.user_file())?;
        let text = saved.text();
        let source = Source { path: &saved.path, text: &text };
        toml_file::read(source)?;
        let document = document::parse(source)?.value;
        Ok(Self { editor: editor::open(&saved.path, &text)?, document, saved })
    }

    /// It is an error if our own reader would refuse it.
    pub(super) fn text(&self) -> Result<String, ConfigError> {
        let text = self.editor.text();
        toml_file::read(Source { path: &self.saved.path, text: &text })?;
        Ok(text)
    }

    /// The entry of this very name, or null.
    pub(super) fn entry(&self, name: &str) -> &Value {
        &self.document["servers"][name]
    }

    /// The `[store]` table, or null.
    pub(super) fn store(&self) -> &Value {
        &self.document["store"]
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        pairs(&self.document["servers"]).filter(|(_, entry)| !entry.is_null())
    }

    /// What the entry `name` becomes when `host`'s joins it. What the user has set stays.
    pub(super) fn joined(&self, host: Host, name: &str, new: &Value) -> Result<Value, Obstacle> {
        let label = label_for(name);
        let is_namesake =
            |other: &str| other != name && label_for(other).eq_ignore_ascii_case(&label);
        if self.entries().any(|(other, _)| is_namesake(other)) {
            return Err(Obstacle::NameTaken);
        }
        let own = self.entry(name);
        if is_whole(own) {
            let has_other_account = own["oauth"].is_object() || new["oauth"].is_object();
            // Claude Desktop's commands run in the home folder, so `.` is another place there.
            let runs_elsewhere = host == Host::ClaudeDesktop || is_from(own, Host::ClaudeDesktop);
            let has_relative_path = strings(&new["args"]).any(|word| word.starts_with('.'));
            if !is_same_server(own, new)
                || (runs_elsewhere && has_relative_path && !is_from(own, host))
            {
                return Err(Obstacle::NameTaken);
            } else if has_other_account && own["oauth"] != new["oauth"] {
                return Err(Obstacle::OtherSetting("oauth"));
            }
            // The user may have turned it off since this host's move began.
            let is_off = own["disabled"] == true;
            if is_off != (new["disabled"] == true) && !(is_off && is_from(own, host)) {
                return Err(Obstacle::OtherSetting("disabled"));
            }
        }
        // Both apply now, and one key can't hold them.
        let keywords = [&own["keywords"], &new["keywords"]];
        if keywords[0] != keywords[1] && !keywords.contains(&&Value::Null) {
            return Err(Obstacle::OtherSetting("keywords"));
        }
        let mut joined = own.clone();
        for (key, value) in pairs(new).filter(|(key, _)| own[key].is_null()) {
            if !(is_whole(own) && matches!(key, "oauth" | "type")) {
                joined[key] = value.clone();
            }
        }
        // An overlay can't turn on what a host has off.
        if new["disabled"] == true {
            joined["disabled"] = json!(true);
        }
        if own["tools"].is_array() && new["tools"].is_array() {
            joined["tools"] = allowed_by_both(&own["tools"], &new["tools"])?;
        }
        if !is_from(own, host) {
            joined["from"] = strings(&own["from"]).chain([host.as_str()]).collect();
        }
        Ok(joined)
    }

    /// Writes what [`joined`](Self::joined) gave, and the policy that goes with it.
    pub(super) fn take_in(
        &mut self,
        record: &mut Record,
        name: &str,
        joined: Value,
        Translated { deny, ask, .. }: &Translated,
    ) -> Result<(), ConfigError> {
        let own = self.entry(name).clone();
        if own["from"].is_null() || !record.entries.contains_key(name) {
            let moved =
                MovedEntry { before: own.clone(), after: own.clone(), ..Default::default() };
            record.entries.insert(name.to_owned(), moved);
        }
        let moved = record.entries.entry(name.to_owned()).or_default();
        for (key, value) in pairs(&joined).filter(|(key, value)| own[key] != **value) {
            moved.after[key] = value.clone();
        }
        self.set(["servers", name], joined)?;
        for (list, tools) in [("deny", deny), ("ask", ask)] {
            let mut globs = self.policy(list);
            for glob in tools.iter().map(|tool| format!("{}/{tool}", label_for(name))) {
                if !globs.contains(&glob) {
                    moved.policy.entry(list.to_owned()).or_default().push(glob.clone());
                    globs.push(glob);
                }
            }
            if globs != self.policy(list) {
                self.set(["policy", list], json!(globs))?;
            }
        }
        Ok(())
    }

    /// Takes `host` out of the entry's `from`. With the last host goes all that moving added.
    /// Gives whether settings that the user has made since then stay, as an overlay.
    pub(super) fn release(
        &mut self,
        host: Host,
        original: &Original,
        record: &mut Record,
    ) -> Result<bool, ConfigError> {
        let name = original.name.as_str();
        let moved = record.entries.entry(name.to_owned()).or_default();
        let mut own = self.entry(name).clone();
        let others: Vec<_> = strings(&own["from"]).filter(|it| *it != host.as_str()).collect();
        if !others.is_empty() {
            let staying: Vec<_> = others
                .iter()
                .filter_map(|other| record.originals.get(*other)?.iter().find(|it| it.name == name))
                .map(|original| &original.entry)
                .collect();
            own["from"] = json!(others);
            withdraw_settings(&mut own, moved, &original.entry, &staying);
            return self.set(["servers", name], own).map(|()| false);
        }
        let mut rest = moved.before.clone();
        for (key, _) in pairs(&own).chain(pairs(&moved.after)) {
            let went_back = CONNECTION_KEYS.contains(&key) || key == "type";
            if own[key] != moved.after[key] && key != "from" && (is_whole(&rest) || !went_back) {
                rest[key] = own[key].clone();
            }
        }
        if let Value::Object(members) = &mut rest {
            members.retain(|key, value| !value.is_null() && key != "from");
            if members.is_empty() {
                rest = Value::Null;
            }
        }
        let leaves_overlay = rest != moved.before && !rest.is_null() && !is_whole(&rest);
        self.set(["servers", name], rest)?;
        self.drop_policy(moved)?;
        Ok(leaves_overlay)
    }

    pub(super) fn drop_policy(&mut self, moved: &MovedEntry) -> Result<(), ConfigError> {
        for (list, added) in &moved.policy {
            let mut globs = self.policy(list);
            globs.retain(|glob| !added.contains(glob));
            self.set(["policy", list], if globs.is_empty() { Value::Null } else { json!(globs) })?;
        }
        let is_left_empty = pairs(&self.document["policy"]).all(|(_, value)| value.is_null());
        if !moved.policy.is_empty() && is_left_empty {
            self.editor.cut(&["policy"])?;
        }
        Ok(())
    }

    fn policy(&self, list: &str) -> Vec<String> {
        strings(&self.document["policy"][list]).map(str::to_owned).collect()
    }

    fn set(&mut self, [table, key]: [&str; 2], new: Value) -> Result<(), ConfigError> {
        self.editor.change(&[table, key], &self.document[table][key], &new)?;
        self.document[table][key] = new;
        Ok(())
    }
}

/// Gives each setting that the `leaving` entry brought, and that no one has edited since, the value
/// that it would have without it.
fn withdraw_settings(own: &mut Value, moved: &mut MovedEntry, leaving: &Value, staying: &[&Value]) {
    for (key, _) in pairs(leaving) {
        let is_shared =
            CONNECTION_KEYS.contains(&key) || matches!(key, "disabled" | "oauth" | "type");
        if is_shared || own[key] != moved.after[key] {
            continue;
        }
        let entries = [&moved.before].into_iter().chain(staying.iter().copied());
        let mut values = entries.map(|entry| &entry[key]).filter(|value| !value.is_null());
        let mut value = values.next().cloned().unwrap_or_default();
        if key == "tools" {
            let all = values.try_fold(value, |so_far, tools| allowed_by_both(&so_far, tools));
            value = all.unwrap_or_else(|_| own[key].clone());
        }
        moved.after[key] = value.clone();
        own[key] = value;
    }
}

/// Whether it describes a server, and is no overlay.
pub(super) fn is_whole(entry: &Value) -> bool {
    !entry["command"].is_null() || !entry["url"].is_null()
}

pub(super) fn is_from(entry: &Value, host: Host) -> bool {
    strings(&entry["from"]).any(|name| name == host.as_str())
}

/// What two globs both match can't always be written as one.
fn allowed_by_both(own: &Value, new: &Value) -> Result<Value, Obstacle> {
    let own_globs: BTreeSet<_> = strings(own).collect();
    let new_globs: BTreeSet<_> = strings(new).collect();
    let matches = |globs: &BTreeSet<&str>, tool: &str| {
        globs.iter().any(|glob| wildmatch::WildMatch::new(glob).matches(tool))
    };
    let are_names = |globs: &BTreeSet<&str>| !globs.iter().any(|glob| glob.contains(['*', '?']));
    if own_globs.is_subset(&new_globs) {
        Ok(own.clone())
    } else if are_names(&own_globs) {
        Ok(strings(own).filter(|tool| matches(&new_globs, tool)).collect())
    } else if are_names(&new_globs) {
        Ok(strings(new).filter(|tool| matches(&own_globs, tool)).collect())
    } else {
        Err(Obstacle::OtherSetting("tools"))
    }
}
