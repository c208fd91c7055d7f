//! One server entry, from either kind of file.
//!
//! Its members are read by hand, since serde's errors quote the value, and here that is often a key.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pegboard_core::{Command, Remote, ServerSpec, TransportKind};
use serde_json::Value;

use crate::variables::{Expander, Foreign, Lookup};

/// The members that an entry may have.
pub(crate) const KEYS: &[&str] = &[
    "args",
    "command",
    "cwd",
    "description",
    "disabled",
    "env",
    "headers",
    "start_timeout",
    "timeout",
    "type",
    "url",
];

pub(crate) struct Entry {
    pub(crate) name: String,
    pub(crate) value: Value,
}

impl Entry {
    /// An entry with a mistake gives a spec that reports it. `file` is absolute.
    pub(crate) fn to_spec(&self, file: &Path, lookup: Lookup<'_>) -> ServerSpec {
        let spec = self
            .read(file, lookup)
            .unwrap_or_else(|reason| ServerSpec::broken(&self.name, self.transport().ok(), reason));
        spec.source(file.display().to_string()).disabled(self.value["disabled"] == true)
    }

    fn read(&self, file: &Path, lookup: Lookup<'_>) -> Result<ServerSpec, String> {
        if !matches!(self.value["disabled"], Value::Null | Value::Bool(_)) {
            return Err("`disabled` must be true or false, without quotes".to_owned());
        }
        let mut variables = Expander::new(lookup);
        let mut spec = match self.transport()? {
            TransportKind::Stdio => {
                ServerSpec::stdio(&self.name, self.command(file, &mut variables)?)
            }
            TransportKind::Sse => {
                ServerSpec::http(&self.name, self.remote(&mut variables)?.expect_sse())
            }
            _ => ServerSpec::http(&self.name, self.remote(&mut variables)?),
        };
        if let Some(timeout) = self.duration("timeout")? {
            spec = spec.timeout(timeout);
        }
        if let Some(timeout) = self.duration("start_timeout")? {
            spec = spec.start_timeout(timeout);
        }
        let spec = variables.used.iter().fold(spec, |spec, (name, value)| spec.secret(name, value));
        Ok(spec.description(self.string("description")?.unwrap_or_default()))
    }

    fn transport(&self) -> Result<TransportKind, String> {
        let named =
            self.string("type")?.map(|name| name.to_ascii_lowercase().replace(['-', '_'], ""));
        match (named.as_deref(), self.string("command")?, self.string("url")?) {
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

    fn command(&self, file: &Path, variables: &mut Expander<'_>) -> Result<Command, String> {
        let env = self.table("env")?;
        // As with mcp-remote, which fills in its arguments from its own environment to keep them out of `ps`.
        let is_own = |variable: &str| {
            env.iter().any(|(name, value)| *name == variable && !value.contains("${"))
        };
        let mut expand = |key: &str, text: &str| {
            let expanded =
                variables.expand(text, Foreign::Keep, |variable| key == "args" && is_own(variable));
            expanded.map_err(|reason| format!("in `{key}`, {reason}"))
        };
        let program = expand("command", self.string("command")?.unwrap_or_default().trim())?;
        let mut command = Command::new(expand_tilde(&program).to_string_lossy());
        for argument in self.list("args")? {
            command = command.args([expand("args", &argument)?]);
        }
        for (name, value) in &env {
            command = command.env(*name, expand("env", value)?);
        }
        if let Some(cwd) = self.string("cwd")? {
            command = command.cwd(beside(file, &expand("cwd", cwd)?));
        } else if depends_on_the_folder(&command) {
            // Saying it outright gives each folder a catalogue of its own.
            command = command.cwd(
                std::env::current_dir()
                    .map_err(|error| format!("there is no current folder: {error}"))?,
            );
        }
        Ok(command)
    }

    fn remote(&self, variables: &mut Expander<'_>) -> Result<Remote, String> {
        let mut expand = |key: &str, text: &str| {
            variables
                .expand(text, Foreign::Refuse, |_| false)
                .map_err(|reason| format!("in `{key}`, {reason}"))
        };
        let url = expand("url", self.string("url")?.unwrap_or_default())?;
        let mut remote = Remote::new(&url).map_err(|error| error.to_string())?;
        for (name, value) in self.table("headers")? {
            remote = remote
                .header(name, &expand("headers", &value)?)
                .map_err(|error| error.to_string())?;
        }
        Ok(remote)
    }

    /// An empty string counts as absent: editors' forms leave those behind.
    fn string(&self, key: &str) -> Result<Option<&str>, String> {
        match &self.value[key] {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.as_str()).filter(|text| !text.trim().is_empty())),
            _ => Err(format!("`{key}` must be a string")),
        }
    }

    fn list(&self, key: &str) -> Result<Vec<String>, String> {
        let items = match &self.value[key] {
            Value::Null => Some(Vec::new()),
            value => value.as_array().and_then(|items| items.iter().map(scalar).collect()),
        };
        items.ok_or_else(|| format!("`{key}` must be an array of strings"))
    }

    fn table(&self, key: &str) -> Result<Vec<(&str, String)>, String> {
        let pairs = match &self.value[key] {
            Value::Null => Some(Vec::new()),
            value => value.as_object().and_then(|members| {
                let present = members.iter().filter(|(_, value)| !value.is_null());
                present.map(|(name, value)| Some((name.as_str(), scalar(value)?))).collect()
            }),
        };
        pairs.ok_or_else(|| format!("`{key}` must map names to strings"))
    }

    fn duration(&self, key: &str) -> Result<Option<Duration>, String> {
        if self.value[key].is_null() {
            return Ok(None);
        }
        let millis = scalar(&self.value[key]).and_then(|text| text.trim().parse::<f64>().ok());
        let millis = millis
            .filter(|millis| *millis >= 1.0)
            .ok_or_else(|| format!("`{key}` must be a number of milliseconds above 0"))?;
        Ok(Some(Duration::from_millis(millis as u64)))
    }
}

fn depends_on_the_folder(command: &Command) -> bool {
    let mut words =
        command.get_args().iter().map(String::as_str).chain([command.get_program()]).map(Path::new);
    words.any(|word| word.is_relative() && word.exists())
}

/// People write `"PORT": 8080`, and mean the text.
fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

/// A path in a config file is relative to that file.
pub(crate) fn beside(file: &Path, path: &str) -> PathBuf {
    file.parent().unwrap_or(file).join(expand_tilde(path))
}

/// No shell runs the command, so nothing else would.
fn expand_tilde(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
