//! The entry of a server that a command starts.

use std::path::Path;

use pegboard_core::{Command, ServerSpec};
use serde_json::json;

use super::{Entry, Resolved};
use crate::command_line;
use crate::disk::SeenPaths;
use crate::rules::Target;
use crate::variables::{Expander, Foreign, Scope, expand_tilde};

/// What the words of a command turn out to be.
#[derive(Clone, Copy)]
pub(crate) struct NamedPaths {
    has_relative_file: bool,
    has_folder: bool,
}

impl Entry {
    pub(super) fn command(&self, variables: &mut Expander<'_>) -> Result<Resolved, String> {
        let (scope, env) = (variables.scope, self.members().table("env")?);
        // As with mcp-remote, which fills in its arguments from its own environment to keep them out of `ps`.
        let is_own = |variable: &str| {
            env.iter().any(|(name, value)| *name == variable && !value.contains("${"))
        };
        let mut expand = |key: &str, text: &str| {
            let expanded =
                variables.expand(text, Foreign::Keep, |variable| key == "args" && is_own(variable));
            expanded.map_err(|reason| format!("in `{key}`, {reason}"))
        };
        let usual = if scope.is_project {
            scope.workspace.clone()
        } else {
            scope.disk.working_folder().unwrap_or_default()
        };
        let words = self.program_words(scope, &usual, &mut expand)?;
        let mut words = words.into_iter();
        let program = words.next().unwrap_or_default();
        let mut command = Command::new(expand_tilde(&program).to_string_lossy()).args(words);
        for (name, value) in scope.added.inherited(scope.lookup) {
            command = command.inherit(name, value);
        }
        for argument in self.members().list("args")? {
            command = command.args([expand("args", &argument)?]);
        }
        if let Some(path) = self.members().string("env_file")? {
            for (name, value) in crate::env_file::parse(&scope.read(&expand("env_file", path)?)?) {
                command = command.env(name, value);
            }
        }
        for (name, value) in &env {
            command = command.env(*name, expand("env", value)?);
        }
        let mut cwd = match self.members().string("cwd")? {
            Some(cwd) => Some(scope.path(&expand("cwd", cwd)?)),
            None => None,
        };
        let folder = cwd.as_deref().unwrap_or(&usual);
        let words = (command.get_program().into(), command.get_args().into(), folder.into());
        let named = scope.disk.named_paths(words, |seen| NamedPaths {
            has_relative_file: names_a_file_in(&command, folder, seen),
            has_folder: names_a_folder(&command, folder, seen),
        });
        if named.has_relative_file {
            // Saying it outright gives each folder a catalogue of its own.
            cwd.get_or_insert_with(|| usual.clone());
        }
        let identity = json!([
            command.get_program(),
            command.get_args(),
            command.get_env(),
            cwd.as_deref().map(Path::to_string_lossy)
        ]);
        let target = Target::Command([&[program], command.get_args()].concat());
        let command = match cwd {
            Some(cwd) => command.cwd(cwd),
            None if scope.is_project => command.cwd(usual),
            None => command,
        };
        // server-filesystem lets roots replace the folders that its user confined it to.
        let spec = ServerSpec::stdio(&self.name, command).roots(!named.has_folder);
        Ok(Resolved { target: Some(target), ..Resolved::new(spec, identity) })
    }

    /// What `command` comes to: the program, and any arguments that were written after it.
    fn program_words(
        &self,
        scope: &Scope,
        usual_folder: &Path,
        expand: &mut impl FnMut(&str, &str) -> Result<String, String>,
    ) -> Result<Vec<String>, String> {
        let written = self.members().string("command")?.unwrap_or_default().trim();
        let whole = expand("command", written)?;
        if !self.may_be_a_command_line || !written.contains(char::is_whitespace) {
            return Ok(vec![whole]);
        }
        let folder = match self.members().string("cwd")? {
            Some(cwd) => scope.path(&expand("cwd", cwd)?),
            None => usual_folder.to_owned(),
        };
        let path = match self.value["env"]["PATH"].as_str() {
            Some(path) => Some(expand("env", path)?),
            None => (scope.lookup)("PATH"),
        };
        if command_line::is_a_program(&whole, path, &folder) {
            return Ok(vec![whole]);
        }
        command_line::words(written).iter().map(|word| expand("command", word)).collect()
    }
}

fn names_a_file_in(command: &Command, folder: &Path, seen: &mut SeenPaths) -> bool {
    let mut words = command.get_args().iter().map(String::as_str).chain([command.get_program()]);
    words.any(|word| {
        !word.is_empty() && Path::new(word).is_relative() && seen.kind(folder.join(word)).is_some()
    })
}

/// A server that takes folders fills in `~` itself.
fn names_a_folder(command: &Command, cwd: &Path, seen: &mut SeenPaths) -> bool {
    command.get_args().iter().any(|word| {
        !word.is_empty() && seen.kind(cwd.join(expand_tilde(word))).is_some_and(|it| it.is_dir())
    })
}
