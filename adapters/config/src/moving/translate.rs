//! From a host's entry to one for `pegboard.toml` that means just the same.

use std::collections::BTreeSet;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use heck::ToSnakeCase;
use pegboard_core::{Access, TransportKind};
use serde_json::{Map, Value, json};

use crate::client::Client;
use crate::entry::{self, Entry};
use crate::members::{Members, pairs, strings};
use crate::oauth;
use crate::variables::{Piece, Scope};

/// The keys that say which server an entry is.
pub(super) const CONNECTION_KEYS: &[&str] =
    &["args", "command", "cwd", "env", "env_file", "headers", "url"];
const TOOL_LISTS: &[&str] =
    &["disabledTools", "disabled_tools", "enabled_tools", "excludeTools", "includeTools"];
/// Hosts' keys that the reader has turned into ours, that go to the gateway's entry, or that do nothing.
const ACCOUNTED_FOR: &[&str] = &[
    "alwaysAllow",
    "autoApprove",
    "bearer_token_env_var",
    "default_tools_approval_mode",
    "enabled",
    "env_http_headers",
    "env_vars",
    "gallery",
    "source",
    "startup_timeout_sec",
    "tool_timeout_sec",
    "trust",
    "version",
];
/// No list names it, so it gets what a filter says of all other tools.
const UNNAMED_TOOL: &str = "\0";
const HOME: &str = if cfg!(windows) { "USERPROFILE" } else { "HOME" };

pub(super) struct Translated {
    pub(super) entry: Value,
    /// Globs over its tools, for the policy.
    pub(super) deny: Vec<String>,
    pub(super) ask: Vec<String>,
}

/// Why an entry can't be moved exactly. Each completes "… stays, since".
#[derive(Debug, thiserror::Error)]
pub(super) enum Obstacle {
    #[error("{0}")]
    Skipped(&'static str),
    #[error("its entry has a mistake: {0}")]
    Mistake(String),
    #[error("pegboard.toml has no key like its `{0}`")]
    UnknownKey(String),
    #[error("only its host can fill in `{0}`")]
    HostVariable(String),
    #[error(
        "its `sandbox` is written for its host's file. Put that in an overlay in pegboard.toml"
    )]
    Sandbox,
    #[error("its `{0}` is a relative path")]
    RelativePath(&'static str),
    #[error(
        "its header {0} is left out while a variable is unset, and pegboard.toml can't say that"
    )]
    OptionalHeader(String),
    #[error("pegboard.toml can't say which of its tools need approval")]
    Approvals,
    #[error("pegboard.toml would read one of its texts differently")]
    OtherMeaning,
    #[error("two of its host's files describe it")]
    InTwoFiles,
    #[error("{} builds on it", .0.display())]
    BuiltOn(PathBuf),
    #[error("pegboard.toml has that name for another server")]
    NameTaken,
    #[error("pegboard.toml has the same server with another `{0}`")]
    OtherSetting(&'static str),
    #[error("it would share an entry in pegboard.toml that one host's rules turn off")]
    RuledOutForOne,
    #[error("the overlay of that name in pegboard.toml is for another client's server too")]
    SharedOverlay,
    #[error(
        "another client's different server has that name too, and a policy or a token may go by it"
    )]
    LabelTaken,
    #[error(
        "pegboard.toml has an entry with the same text, which gets other values for its variables"
    )]
    OtherValues,
    #[error("pegboard.toml turns it off, and its host would lose it")]
    OffInPegboard,
    #[error("it is off, and a project could no longer turn it on")]
    OffUntilAProjectAsks,
    #[error("its host's `{0}` has a rule for it, which Pegboard can't apply")]
    LocalRule(&'static str),
    #[error("its host would not start Pegboard in its place")]
    GatewayBlocked,
}

pub(super) fn translate(entry: &Entry, scope: &Scope) -> Result<Translated, Obstacle> {
    if let Some(reason) = entry.skipped {
        return Err(Obstacle::Skipped(reason));
    }
    if let Some(mistake) = &entry.mistake {
        return Err(Obstacle::Mistake(mistake.clone()));
    }
    check_keys(&entry.value)?;
    if !entry.value["sandbox"].is_null() {
        return Err(Obstacle::Sandbox);
    }
    let kind = entry.transport().map_err(Obstacle::Mistake)?;
    let texts = Texts { client: scope.client, is_command: kind == TransportKind::Stdio };
    let mut ours = if texts.is_command { texts.command(entry)? } else { texts.remote(entry)? };
    if kind == TransportKind::Sse {
        ours["type"] = json!("sse");
    }
    copy_settings(entry.members(), &mut ours).map_err(Obstacle::Mistake)?;
    ours.as_object_mut().into_iter().for_each(|ours| ours.retain(|_, value| !is_blank(value)));
    if !means_the_same(entry, scope, &ours) {
        return Err(Obstacle::OtherMeaning);
    }
    with_filter(entry, ours)
}

pub(super) fn is_same_server(one: &Value, other: &Value) -> bool {
    let part = |entry: &Value, key: &str| match &entry[key] {
        value if is_blank(value) => Value::Null,
        headers if key == "headers" => {
            pairs(headers).map(|(name, value)| (name.to_ascii_lowercase(), value.clone())).collect()
        }
        value => value.clone(),
    };
    CONNECTION_KEYS.iter().all(|key| part(one, key) == part(other, key))
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || *value == json!({}) || *value == json!([])
}

fn check_keys(entry: &Value) -> Result<(), Obstacle> {
    for (key, value) in pairs(entry) {
        let is_known =
            [entry::KEYS, TOOL_LISTS, ACCOUNTED_FOR].iter().any(|keys| keys.contains(&key));
        // Codex's is a table. A list is an allow-list that the reader doesn't know.
        let is_foreign = key == "from" || (key == "tools" && !value.is_object());
        if (!is_known || is_foreign) && !is_blank(value) {
            return Err(Obstacle::UnknownKey(key.to_owned()));
        }
    }
    Ok(())
}

fn copy_settings(members: Members<'_>, ours: &mut Value) -> Result<(), String> {
    for (key, least) in [("timeout", 1.0), ("start_timeout", 1.0), ("idle_timeout", 0.0)] {
        if let Some(time) = members.millis(key, least)? {
            ours[key] = json!(i64::try_from(time.as_millis()).unwrap_or(i64::MAX));
        }
    }
    for key in ["isolate", "prefix", "roots", "share", "tool_search"] {
        ours[key] = json!(members.flag(key)?);
    }
    if members.flag("disabled")? == Some(true) {
        ours["disabled"] = json!(true);
    }
    ours["description"] = json!(members.string("description")?);
    ours["keywords"] = members.0["keywords"].clone();
    Ok(())
}

/// Has the reader fill in both entries, with a made-up value for each variable.
fn means_the_same(entry: &Entry, scope: &Scope, ours: &Value) -> bool {
    let lookup = |name: &str| match name {
        HOME => Some(std::env::home_dir()?.display().to_string()),
        _ => Some(format!("value-of-{name}")),
    };
    let theirs = Scope { lookup, ..scope.clone() };
    let own = Scope { client: Client::Pegboard, ..theirs.clone() };
    let moved = Entry::new(entry.name.clone(), ours.clone());
    entry.resolve(&theirs, &[]).identity == moved.resolve(&own, &[]).identity
}

/// Asks the entry's filter about each tool that it names, and about one that it doesn't.
fn with_filter(entry: &Entry, mut ours: Value) -> Result<Translated, Obstacle> {
    let listed = TOOL_LISTS.iter().flat_map(|key| strings(&entry.value[key]));
    let named: BTreeSet<_> =
        listed.chain(pairs(&entry.value["tools"]).map(|(tool, _)| tool)).collect();
    let access = |tool: &str| {
        let access = entry.filter.access(tool, true);
        if access == entry.filter.access(tool, false) {
            Ok(access)
        } else {
            Err(Obstacle::Approvals)
        }
    };
    let others = access(UNNAMED_TOOL)?;
    let (mut allowed, mut deny, mut ask) = (Vec::new(), Vec::new(), Vec::new());
    for tool in named {
        if tool.contains(['{', '[']) || tool.trim().is_empty() || tool.ends_with('/') {
            return Err(Obstacle::OtherMeaning);
        }
        match access(tool)? {
            Access::Allow if others == Access::Ask => return Err(Obstacle::Approvals),
            Access::Allow => allowed.push(tool),
            Access::Ask => {
                allowed.push(tool);
                ask.push(tool.to_owned());
            }
            _ => deny.push(tool.to_owned()),
        }
    }
    match others {
        Access::Allow => {}
        Access::Ask => ask = vec!["*".to_owned()],
        _ => ours["tools"] = json!(allowed),
    }
    Ok(Translated { entry: ours, deny, ask })
}

/// Writes one entry's texts with our own syntax for variables.
#[derive(Clone, Copy)]
struct Texts {
    client: Client,
    is_command: bool,
}

impl Texts {
    fn command(self, entry: &Entry) -> Result<Value, Obstacle> {
        let members = entry.members();
        let args = members.list("args").map_err(Obstacle::Mistake)?;
        let args: Result<Vec<_>, _> = args.iter().map(|word| self.text(word)).collect();
        let mut ours = json!({
            "command": self.member(members, "command")?,
            "args": args?,
            "env": self.table(members, "env")?,
        });
        for key in ["cwd", "env_file"] {
            let Some(path) = self.member(members, key)? else { continue };
            if Path::new(&path).is_relative() && !path.starts_with(['~', '$']) {
                return Err(Obstacle::RelativePath(key));
            }
            ours[key] = json!(path);
        }
        Ok(ours)
    }

    fn remote(self, entry: &Entry) -> Result<Value, Obstacle> {
        let members = entry.members();
        let mut headers = self.table(members, "headers")?;
        for header in &entry.variable_headers {
            if !header.name.eq_ignore_ascii_case("authorization") {
                return Err(Obstacle::OptionalHeader(header.name.clone()));
            }
            headers.retain(|name, _| !name.eq_ignore_ascii_case(&header.name));
            let value = format!("{}${{{}}}", header.prefix, header.variable);
            headers.insert(header.name.clone(), json!(value));
        }
        let url = self.member(members, "url")?;
        Ok(json!({"url": url, "headers": headers, "oauth": self.oauth(&entry.value["oauth"])?}))
    }

    fn oauth(self, written: &Value) -> Result<Value, Obstacle> {
        if *written == false {
            return Ok(json!(false));
        }
        let mut ours = Map::new();
        for (key, value) in pairs(written).filter(|(key, it)| *key != "enabled" && !is_blank(it)) {
            let own_key = key.to_snake_case();
            let is_ours = match own_key.as_str() {
                "private_key_file" | "assertion_file" => false,
                // Ours is a switch, and theirs an address.
                "resource" => value.is_boolean(),
                other => oauth::KEYS.contains(&other),
            };
            if !is_ours {
                return Err(Obstacle::UnknownKey(format!("oauth.{key}")));
            }
            let value = match value {
                Value::String(text) if own_key != "scopes" => json!(self.text(text)?),
                Value::Object(_) => self.table(Members(written), key)?.into(),
                _ => value.clone(),
            };
            ours.insert(own_key, value);
        }
        Ok(ours.into())
    }

    fn member(self, members: Members<'_>, key: &str) -> Result<Option<String>, Obstacle> {
        members.string(key).map_err(Obstacle::Mistake)?.map(|text| self.text(text)).transpose()
    }

    fn table(self, members: Members<'_>, key: &str) -> Result<Map<String, Value>, Obstacle> {
        let table = members.table(key).map_err(Obstacle::Mistake)?;
        table.iter().map(|(name, text)| Ok(((*name).to_owned(), json!(self.text(text)?)))).collect()
    }

    fn text(self, text: &str) -> Result<String, Obstacle> {
        let mut ours = String::new();
        for (written, piece) in self.client.syntax().pieces(text) {
            let (name, default) = match piece {
                Piece::Text | Piece::Foreign => {
                    ours.push_str(written);
                    continue;
                }
                Piece::Separator => {
                    ours.push_str(MAIN_SEPARATOR_STR);
                    continue;
                }
                Piece::Variable { name, default: None }
                    if self.is_command && self.client.blanks_unset_variables() =>
                {
                    (name, Some(""))
                }
                Piece::Variable { name, default } => (name, default),
                // Within a longer text it may be a shell's or a password's, and stays while unset.
                Piece::Bare(name) if self.is_command && written != text => (name, Some(written)),
                Piece::Bare(name) => (name, None),
                Piece::Home => (HOME, None),
                _ => return Err(Obstacle::HostVariable(written.to_owned())),
            };
            ours.push_str(&match default {
                Some(default) => format!("${{{name}:-{default}}}"),
                None => format!("${{{name}}}"),
            });
        }
        Ok(ours)
    }
}
