//! One server entry, from either kind of file.

use std::path::{Path, PathBuf};

use pegboard_core::{Command, Remote, ServerSpec, TransportKind};
use serde_json::Value;

use crate::members::Members;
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
    "idle_timeout",
    "isolate",
    "oauth",
    "prefix",
    "start_timeout",
    "timeout",
    "tool_search",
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
        self.members().flag("disabled")?;
        let mut variables = Expander::new(lookup);
        let mut spec = match self.transport()? {
            TransportKind::Stdio => {
                ServerSpec::stdio(&self.name, self.command(file, &mut variables)?)
            }
            TransportKind::Sse => {
                ServerSpec::http(&self.name, self.remote(file, &mut variables)?.expect_sse())
            }
            _ => ServerSpec::http(&self.name, self.remote(file, &mut variables)?),
        };
        if let Some(timeout) = self.members().duration("timeout")? {
            spec = spec.timeout(timeout);
        }
        if let Some(timeout) = self.members().duration("start_timeout")? {
            spec = spec.start_timeout(timeout);
        }
        let members = self.members();
        if let Some(timeout) = members.millis("idle_timeout", 0.0)? {
            spec = spec.idle_timeout(timeout);
        }
        spec = members.flag("tool_search")?.into_iter().fold(spec, ServerSpec::tool_search);
        spec = spec
            .prefix(members.flag("prefix")?.unwrap_or(true))
            .isolate(members.flag("isolate")?.unwrap_or(false));
        let spec = variables.used.iter().fold(spec, |spec, (name, value)| spec.secret(name, value));
        Ok(spec.description(self.members().string("description")?.unwrap_or_default()))
    }

    fn transport(&self) -> Result<TransportKind, String> {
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

    fn command(&self, file: &Path, variables: &mut Expander<'_>) -> Result<Command, String> {
        let env = self.members().table("env")?;
        // As with mcp-remote, which fills in its arguments from its own environment to keep them out of `ps`.
        let is_own = |variable: &str| {
            env.iter().any(|(name, value)| *name == variable && !value.contains("${"))
        };
        let mut expand = |key: &str, text: &str| {
            let expanded =
                variables.expand(text, Foreign::Keep, |variable| key == "args" && is_own(variable));
            expanded.map_err(|reason| format!("in `{key}`, {reason}"))
        };
        let program =
            expand("command", self.members().string("command")?.unwrap_or_default().trim())?;
        let mut command = Command::new(expand_tilde(&program).to_string_lossy());
        for argument in self.members().list("args")? {
            command = command.args([expand("args", &argument)?]);
        }
        for (name, value) in &env {
            command = command.env(*name, expand("env", value)?);
        }
        if let Some(cwd) = self.members().string("cwd")? {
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

    fn remote(&self, file: &Path, variables: &mut Expander<'_>) -> Result<Remote, String> {
        let mut expand = |key: &str, text: &str| {
            variables
                .expand(text, Foreign::Refuse, |_| false)
                .map_err(|reason| format!("in `{key}`, {reason}"))
        };
        let url = expand("url", self.members().string("url")?.unwrap_or_default())?;
        let mut remote = Remote::new(&url).map_err(|error| error.to_string())?;
        for (name, value) in self.members().table("headers")? {
            remote = remote
                .header(name, &expand("headers", &value)?)
                .map_err(|error| error.to_string())?;
        }
        let oauth = crate::oauth::read(&self.value["oauth"], file, variables)
            .map_err(|reason| format!("in `oauth`, {reason}"))?;
        Ok(match oauth {
            Some(settings) => remote.oauth(settings),
            None => remote.without_oauth(),
        })
    }

    fn members(&self) -> Members<'_> {
        Members(&self.value)
    }
}

fn depends_on_the_folder(command: &Command) -> bool {
    let mut words =
        command.get_args().iter().map(String::as_str).chain([command.get_program()]).map(Path::new);
    words.any(|word| word.is_relative() && word.exists())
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
