//! One server entry, in our own keys, and the spec that it comes to.

mod keywords;
mod local;
mod remote;

use std::path::Path;

pub(crate) use local::NamedPaths;
use pegboard_core::{Policy, ServerSpec, TransportKind};
use serde_json::{Value, json};

use crate::members::Members;
use crate::rules::Target;
use crate::variables::{Expander, Scope};
use crate::{Host, command_line};

pub(crate) const GATEWAY_NAME: &str = "pegboard";

/// The members that an entry may have.
pub(crate) const KEYS: &[&str] = &[
    "args",
    "command",
    "cwd",
    "description",
    "disabled",
    "env",
    "env_file",
    "from",
    "headers",
    "idle_timeout",
    "isolate",
    "keywords",
    "oauth",
    "prefix",
    "roots",
    "sandbox",
    "share",
    "start_timeout",
    "timeout",
    "tool_search",
    "tools",
    "type",
    "url",
];

/// The keys that say how to reach a server, which only its own entry can.
const CONNECTION_KEYS: &[&str] = &["args", "cwd", "env", "env_file", "from", "headers", "type"];

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) value: Value,
    pub(crate) variable_headers: Vec<VariableHeader>,
    pub(crate) filter: Policy,
    /// The hosts that it was moved from, whose rules and variables still apply.
    pub(crate) from: Vec<Host>,
    /// What its client's rules call a plugin's server.
    pub(crate) plugin_name: Option<String>,
    pub(crate) is_secondary: bool,
    /// Its client splits a `command` at spaces.
    pub(crate) may_be_a_command_line: bool,
    /// Why it is left alone.
    pub(crate) skipped: Option<&'static str>,
    /// What was wrong in its client's own keys.
    pub(crate) mistake: Option<String>,
}

/// A header whose variable a key names, in a file that has no syntax for variables.
#[derive(Clone)]
pub(crate) struct VariableHeader {
    pub(crate) name: String,
    pub(crate) prefix: &'static str,
    pub(crate) variable: String,
}

/// A spec, and what it has in common with the same server in another client's file.
pub(crate) struct Resolved {
    pub(crate) spec: ServerSpec,
    pub(crate) identity: Value,
    pub(crate) target: Option<Target>,
    /// The variable for want of which it is broken.
    pub(crate) unset_variable: Option<String>,
}

impl Resolved {
    pub(crate) fn new(spec: ServerSpec, identity: Value) -> Self {
        Self { spec, identity, target: None, unset_variable: None }
    }
}

/// An entry of a `pegboard.toml` that sets Pegboard's own keys on a server of another file.
pub(crate) struct Overlay<'a> {
    pub(crate) entry: &'a Entry,
    pub(crate) scope: &'a Scope,
}

impl Entry {
    pub(crate) fn new(name: String, value: Value) -> Self {
        Self {
            name,
            value,
            variable_headers: Vec::new(),
            filter: Policy::new(),
            from: Vec::new(),
            plugin_name: None,
            is_secondary: false,
            may_be_a_command_line: false,
            skipped: None,
            mistake: None,
        }
    }

    pub(crate) fn is_disabled(&self) -> bool {
        self.value["disabled"] == true
    }

    /// It only turns on or off a server that another file describes.
    pub(crate) fn is_switch(&self) -> bool {
        self.value["disabled"].is_boolean() && self.is_partial()
    }

    /// It describes no server by itself.
    pub(crate) fn is_partial(&self) -> bool {
        self.value["command"].is_null() && self.value["url"].is_null() && self.skipped.is_none()
    }

    pub(crate) fn take_timeouts_of(&mut self, other: &Self) {
        let Value::Object(members) = &mut self.value else { return };
        for key in ["timeout", "start_timeout"] {
            if let Some(time) = other.value.get(key) {
                members.insert(key.to_owned(), time.clone());
            }
        }
    }

    /// With nothing filled in.
    pub(crate) fn written_target(&self) -> Option<Target> {
        if self.transport().ok()? != TransportKind::Stdio {
            return Some(Target::Url(self.value["url"].as_str()?.to_owned()));
        }
        let mut words = vec![self.value["command"].as_str()?.to_owned()];
        words.extend(self.members().list("args").ok()?);
        Some(Target::Command(words))
    }

    /// Whether it starts the gateway that would find this very entry.
    pub(crate) fn is_own_gateway(&self) -> bool {
        let written = self.value["command"].as_str().unwrap_or_default();
        let is_pegboard =
            |program: &str| Path::new(program).file_stem().is_some_and(|stem| stem == "pegboard");
        let words =
            if self.may_be_a_command_line { command_line::words(written) } else { Vec::new() };
        if !is_pegboard(written) && !words.first().is_some_and(|program| is_pegboard(program)) {
            return false;
        }
        let mut args = self.members().list("args").unwrap_or_default();
        args.extend(words);
        let has = |word: &str| args.iter().any(|argument| argument.split('=').next() == Some(word));
        has("serve") && !["--config", "--demo", "--via"].into_iter().any(has)
    }

    /// Whether it has the name and the arguments that `install` gives the gateway.
    pub(crate) fn is_as_installed(&self) -> bool {
        let args = self.members().list("args").unwrap_or_default();
        self.name == GATEWAY_NAME
            && matches!(&args[..], [serve, flag, ..] if serve == "serve" && flag == "--host")
    }

    /// An entry with a mistake gives a spec that reports it.
    pub(crate) fn resolve(&self, scope: &Scope, overlays: &[Overlay<'_>]) -> Resolved {
        let kind = self.transport().ok();
        if let Some(reason) = self.skipped {
            let spec = ServerSpec::skipped(&self.name, kind, format!("skipped, since {reason}"));
            return Resolved::new(spec, json!([self.name, reason]));
        }
        let mut variables = Expander::new(scope);
        match self.read(&mut variables, overlays) {
            Ok(resolved) => resolved,
            Err(reason) => Resolved {
                identity: json!([self.name, reason]),
                spec: ServerSpec::broken(&self.name, kind, reason),
                target: None,
                unset_variable: variables.unset,
            },
        }
    }

    fn read(
        &self,
        variables: &mut Expander<'_>,
        overlays: &[Overlay<'_>],
    ) -> Result<Resolved, String> {
        self.check()?;
        let mut resolved = match self.transport()? {
            TransportKind::Stdio => self.command(variables)?,
            kind => self.remote(kind, variables, overlays)?,
        };
        resolved.spec = self.set_own_keys(resolved.spec)?;
        for Overlay { entry, .. } in overlays {
            resolved.spec = entry
                .overlay(resolved.spec)
                .map_err(|reason| format!("in its overlay in pegboard.toml, {reason}"))?;
        }
        for (name, value) in &variables.used {
            resolved.spec = resolved.spec.secret(name, value);
        }
        Ok(resolved)
    }

    fn check(&self) -> Result<(), String> {
        match &self.mistake {
            Some(mistake) => Err(mistake.clone()),
            None => self.members().flag("disabled").map(drop),
        }
    }

    fn overlay(&self, spec: ServerSpec) -> Result<ServerSpec, String> {
        self.check()?;
        match CONNECTION_KEYS.iter().find(|key| !self.value[key].is_null()) {
            // A switch may be what is left of a whole entry.
            Some(key) if !self.is_switch() => Err(format!("`{key}` needs a `command` or a `url`")),
            _ => self.set_own_keys(spec),
        }
    }

    /// A key that is absent leaves `spec` as it is.
    fn set_own_keys(&self, mut spec: ServerSpec) -> Result<ServerSpec, String> {
        let members = self.members();
        if let Some(time) = members.duration("timeout")? {
            spec = spec.timeout(time);
        }
        if let Some(time) = members.duration("start_timeout")? {
            spec = spec.start_timeout(time);
        }
        if let Some(time) = members.millis("idle_timeout", 0.0)? {
            spec = spec.idle_timeout(time);
        }
        for (key, set) in [
            ("tool_search", ServerSpec::tool_search as fn(_, _) -> _),
            ("roots", ServerSpec::roots),
            ("prefix", ServerSpec::prefix),
            ("isolate", ServerSpec::isolate),
            ("share", ServerSpec::share),
        ] {
            if let Some(flag) = members.flag(key)? {
                spec = set(spec, flag);
            }
        }
        if let Some(description) = members.string("description")? {
            spec = spec.description(description);
        }
        keywords::add_keywords(members, spec)
    }

    pub(crate) fn transport(&self) -> Result<TransportKind, String> {
        let named = self
            .members()
            .string("type")?
            .map(|name| name.to_ascii_lowercase().replace(['-', '_'], ""));
        match (named.as_deref(), self.members().string("command")?, self.members().string("url")?) {
            (None, Some(_), Some(_)) => Err("it has both `command` and `url`. Keep one".to_owned()),
            (None | Some("stdio"), Some(_), _) => Ok(TransportKind::Stdio),
            (None | Some("http" | "streamablehttp"), _, Some(_)) => Ok(TransportKind::Http),
            (Some("sse"), _, Some(_)) => Ok(TransportKind::Sse),
            (None, None, None) => Err("it needs a `command` or a `url`".to_owned()),
            (Some("stdio"), None, _) => Err("its `type` needs a `command`".to_owned()),
            (Some("http" | "streamablehttp" | "sse"), _, None) => {
                Err("its `type` needs a `url`".to_owned())
            }
            (Some(_), _, _) => Err("`type` must be stdio, http or sse".to_owned()),
        }
    }

    pub(crate) fn members(&self) -> Members<'_> {
        Members(&self.value)
    }
}
