//! `pegboard.toml`. It is our own file, so an unknown key is a mistake and is reported with its place.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pegboard_core::toolkit::Access;
use pegboard_core::{Limits, OnChange, Policy};
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use crate::entry::{self, Entry};
use crate::error::{ConfigError, Source};
use crate::session::SessionTable;
use crate::store::{StoreLayer, StoreTable};
use crate::variables::expand_tilde;
use crate::{DiagnosticsSettings, GatewaySettings, Host, filters, oauth, sandbox};

/// What a `pegboard.toml` adds.
#[derive(Default)]
pub(crate) struct Layer {
    pub(crate) entries: Vec<Entry>,
    pub(crate) policy: Policy,
    pub(crate) diagnostics: DiagnosticsSettings,
    pub(crate) session: Option<SessionTable>,
    pub(crate) store: Option<StoreLayer>,
    pub(crate) gateway: Option<GatewaySettings>,
    pub(crate) skill_dirs: Vec<PathBuf>,
    /// The plain settings that it sets, for figment.
    pub(crate) settings: serde_json::Map<String, Value>,
    pub(crate) warnings: Vec<String>,
}

impl Layer {
    /// Removes the tables that only the user may set, and names those that were there.
    pub(crate) fn remove_users_tables(&mut self) -> Vec<&'static str> {
        let mut removed = Vec::new();
        if self.session.take().is_some() {
            removed.push("session");
        }
        if self.store.take().is_some() {
            removed.push("store");
        }
        if self.gateway.take().is_some() {
            removed.push("gateway");
        }
        removed
    }
}

type Table<T> = BTreeMap<Spanned<String>, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    servers: Table<Table<Value>>,
    #[serde(default)]
    policy: PolicyTable,
    #[serde(default)]
    skills: SkillsTable,
    #[serde(default)]
    diagnostics: DiagnosticsSettings,
    session: Option<SessionTable>,
    store: Option<StoreTable>,
    gateway: Option<GatewaySettings>,
    /// These two are read here for their mistakes, which figment would report without a line.
    #[serde(default, rename = "limits")]
    _limits: Limits,
    #[serde(default, rename = "search")]
    _search: SearchTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SearchTable {
    pub(crate) ranker: Option<String>,
    pub(crate) model_dir: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SkillsTable {
    dirs: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct PolicyTable {
    allow: Vec<Spanned<String>>,
    ask: Vec<Spanned<String>>,
    deny: Vec<Spanned<String>>,
    writes: Access,
    changed: OnChange,
}

pub(crate) fn read(source: Source<'_>) -> Result<Layer, ConfigError> {
    let located = |error| source.toml_error(&error);
    let beside = |path: &str| source.path.with_file_name("").join(expand_tilde(path));
    let mut file: File = toml::from_str(source.text).map_err(located)?;
    let mut settings: serde_json::Map<String, Value> =
        toml::from_str(source.text).map_err(located)?;
    settings.retain(|key, _| matches!(key.as_str(), "limits" | "search"));

    if let Some(Value::String(folder)) =
        settings.get_mut("search").and_then(|search| search.get_mut("model_dir"))
    {
        *folder = beside(folder).display().to_string();
    }

    for log in file.diagnostics.logs.values_mut() {
        log.path = beside(&log.path.to_string_lossy());
    }
    let mut servers: Vec<_> = file.servers.into_iter().collect();
    servers.sort_by_key(|(name, _)| name.span().start);
    let entries =
        servers.into_iter().map(|(name, members)| entry(source, name.into_inner(), members));

    let PolicyTable { allow, ask, deny, writes, changed } = file.policy;
    let mut warnings = Vec::new();
    if !allow.is_empty() && writes == Access::Allow {
        warnings.push(format!(
            "{}: policy.allow changes nothing, since other tools are allowed too. Add `writes = \"ask\"` or `\"deny\"`.",
            source.path.display()
        ));
    }
    Ok(Layer {
        entries: entries.collect::<Result<_, _>>()?,
        policy: Policy::new()
            .allow(globs(source, allow)?)
            .ask(globs(source, ask)?)
            .deny(globs(source, deny)?)
            .writes(writes)
            .changed(changed),
        skill_dirs: file.skills.dirs.iter().map(|dir| beside(dir)).collect(),
        diagnostics: file.diagnostics,
        session: file.session,
        store: file.store.and_then(|table| table.read(source, &mut warnings)),
        gateway: file.gateway,
        settings,
        warnings,
    })
}

fn entry(source: Source<'_>, name: String, members: Table<Value>) -> Result<Entry, ConfigError> {
    if let Some(key) = members.keys().find(|key| !entry::KEYS.contains(&key.get_ref().as_str())) {
        let message = format!(
            "unknown key `{key}` in the server `{name}`, expected one of {}",
            entry::KEYS.join(", ")
        );
        return Err(source.error(key.span().start, &message));
    }
    for (key, table) in &members {
        let known = match key.get_ref().as_str() {
            "oauth" => oauth::KEYS,
            "sandbox" => sandbox::KEYS,
            _ => continue,
        };
        let mut inner = table.as_object().into_iter().flat_map(|table| table.keys());
        if let Some(unknown) = inner.find(|inner| !known.contains(&inner.as_str())) {
            let message = format!(
                "unknown key `{unknown}` in this `{key}`, expected one of {}",
                known.join(", ")
            );
            return Err(source.error(key.span().start, &message));
        }
    }
    let value = members.into_iter().map(|(key, value)| (key.into_inner(), value)).collect();
    let mut entry = Entry::new(name, value);
    entry.mistake = read_restrictions(&mut entry).err();
    Ok(entry)
}

/// Reads `from` and `tools`, which other clients' files don't have, or have with another meaning.
fn read_restrictions(entry: &mut Entry) -> Result<(), String> {
    for name in entry.members().list("from")? {
        let Some(host) = Host::named(&name) else {
            let hosts: Vec<_> = Host::ALL.iter().map(|host| host.as_str()).collect();
            return Err(format!("`from` may name only {}", hosts.join(", ")));
        };
        entry.from.push(host);
    }
    if !entry.value["tools"].is_null() {
        entry.filter = filters::only(entry.members(), "tools")?;
    }
    Ok(())
}

/// A glob that can match nothing would deny nothing, and no one would notice.
fn globs(source: Source<'_>, globs: Vec<Spanned<String>>) -> Result<Vec<String>, ConfigError> {
    let checked = |glob: Spanned<String>| {
        let text = glob.get_ref().trim();
        let message = if text.contains(['{', '[']) {
            "a glob has only `*` and `?`. List each alternative by itself".to_owned()
        } else if !text.contains(['/', '*']) || text.ends_with('/') {
            let word = text.trim_end_matches('/');
            format!(
                "`{text}` can't match any `server/tool`. Write `{word}/*` for a server, or `*/{word}` for a tool"
            )
        } else {
            return Ok(text.to_owned());
        };
        Err(source.error(glob.span().start, &message))
    };
    globs.into_iter().map(checked).collect()
}
