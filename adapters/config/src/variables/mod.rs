//! Filling in variables.

mod added;
mod syntax;

use std::collections::BTreeMap;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::Arc;

pub(crate) use added::Added;
use heck::ToShoutySnakeCase;
pub(crate) use syntax::{Piece, Syntax, placeholder};

use crate::client::Client;
use crate::disk::Disk;
use crate::text::read_regular_file;

const FILE_BYTES: usize = 1 << 20;

/// What the variables and relative paths of one file's entries refer to.
#[derive(Debug, Clone)]
pub(crate) struct Scope {
    pub(crate) client: Client,
    /// Where relative paths start.
    pub(crate) base: PathBuf,
    pub(crate) workspace: PathBuf,
    /// Commands run in the workspace, and not wherever the user happens to be.
    pub(crate) is_project: bool,
    /// The defaults of VS Code's `inputs`.
    pub(crate) inputs: BTreeMap<String, String>,
    pub(crate) lookup: added::Lookup,
    pub(crate) added: Added,
    /// The only files that may be read, as they were when their digest was checked.
    pub(crate) pinned: Option<Contents>,
    /// Every file is read through this.
    pub(crate) disk: Arc<Disk>,
}

/// Each file's text, or why it has none.
pub(crate) type Contents = BTreeMap<PathBuf, Result<String, String>>;

pub(crate) fn read_referenced(disk: &Disk, path: &Path) -> Result<String, String> {
    // Its absence is an outcome like any other, and so no earlier text stands in for it.
    let read = disk.read(path, || read_regular_file(path, FILE_BYTES), Ok);
    read.map_err(|error| error.to_string())?
        .map_err(|error| format!("can't read {}: {error}", path.display()))
}

impl Scope {
    pub(crate) fn new(client: Client, base: &Path, workspace: &Path, disk: &Arc<Disk>) -> Self {
        Self {
            client,
            base: base.to_owned(),
            workspace: workspace.to_owned(),
            is_project: false,
            inputs: BTreeMap::new(),
            lookup: |name| std::env::var(name).ok(),
            added: Added::default(),
            pinned: None,
            disk: Arc::clone(disk),
        }
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.added.get(name, self.lookup)
    }

    pub(crate) fn path(&self, written: &str) -> PathBuf {
        self.base.join(expand_tilde(written))
    }

    pub(crate) fn read(&self, written: &str) -> Result<String, String> {
        let path = self.path(written);
        match &self.pinned {
            None => read_referenced(&self.disk, &path),
            Some(pinned) => pinned
                .get(&path)
                .cloned()
                .unwrap_or_else(|| Err("a file's name can't come from another file".to_owned())),
        }
    }
}

/// No shell runs the command, so nothing else would.
pub(crate) fn expand_tilde(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

/// The variable that answers one of VS Code's prompts.
pub(crate) fn input_variable(id: &str) -> String {
    format!("PEGBOARD_INPUT_{}", id.to_shouty_snake_case())
}

/// What to do with a placeholder that can't be filled in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Foreign {
    /// A command's text may be meant for a shell.
    Keep,
    /// Nothing at the other end of a URL or a header will fill it in.
    Refuse,
}

/// Fills in one entry's variables, and remembers their values, which may be secret.
pub(crate) struct Expander<'a> {
    pub(crate) scope: &'a Scope,
    pub(crate) used: Vec<(String, String)>,
    /// The variable that last failed for want of a value.
    pub(crate) unset: Option<String>,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(scope: &'a Scope) -> Self {
        Self { scope, used: Vec::new(), unset: None }
    }

    /// For a part of the entry that another file wrote.
    pub(crate) fn within<T>(
        &mut self,
        scope: &Scope,
        fill: impl FnOnce(&mut Expander<'_>) -> T,
    ) -> T {
        let mut inner = Expander::new(scope);
        let filled = fill(&mut inner);
        self.used.append(&mut inner.used);
        self.unset = inner.unset;
        filled
    }

    /// A `${VAR}` that `is_left_to_the_child` accepts stays as written.
    pub(crate) fn expand(
        &mut self,
        text: &str,
        foreign: Foreign,
        is_left_to_the_child: impl Fn(&str) -> bool,
    ) -> Result<String, String> {
        let scope = self.scope;
        let is_unset = |name: &str| foreign == Foreign::Keep && scope.variable(name).is_none();
        let shown = |path: &Path| path.display().to_string();
        let fill = |(written, piece): (&str, Piece<'_>)| {
            Ok(match piece {
                Piece::Foreign if foreign == Foreign::Refuse => {
                    return Err("it has a `${…}` that can't be filled in".to_owned());
                }
                Piece::Text | Piece::Foreign => written.to_owned(),
                Piece::Variable { name, .. }
                    if !written.contains("env:") && is_left_to_the_child(name) =>
                {
                    written.to_owned()
                }
                Piece::Variable { name, default: None }
                    if scope.client.blanks_unset_variables() && is_unset(name) =>
                {
                    String::new()
                }
                Piece::Variable { name, default } => self.variable(name, default, foreign)?,
                Piece::Bare(name) if is_unset(name) => written.to_owned(),
                Piece::Bare(name) => self.variable(name, None, foreign)?,
                Piece::Input(id) => self
                    .variable(
                        &input_variable(id),
                        scope.inputs.get(id).map(String::as_str),
                        foreign,
                    )
                    .map_err(|reason| format!("the input `{id}` has no default, and {reason}"))?,
                Piece::File(path) => {
                    let contents = scope.read(path)?.trim().to_owned();
                    self.used.push(("secret".to_owned(), contents.clone()));
                    contents
                }
                Piece::Workspace => shown(&scope.workspace),
                Piece::WorkspaceName => {
                    shown(Path::new(scope.workspace.file_name().unwrap_or_default()))
                }
                Piece::Home => shown(&std::env::home_dir().ok_or("there is no home folder")?),
                Piece::Separator => MAIN_SEPARATOR_STR.to_owned(),
            })
        };
        scope.client.syntax().pieces(text).map(fill).collect()
    }

    pub(crate) fn variable(
        &mut self,
        name: &str,
        default: Option<&str>,
        foreign: Foreign,
    ) -> Result<String, String> {
        match (
            self.scope.variable(name).filter(|value| default.is_none() || !value.is_empty()),
            default,
        ) {
            (Some(value), _) if value.is_empty() && foreign == Foreign::Refuse => {
                self.unset = Some(name.to_owned());
                Err(format!("the variable {name} is empty. Give it a value"))
            }
            (Some(value), _) => {
                self.used.push((name.to_owned(), value.clone()));
                Ok(value)
            }
            (None, Some(default)) => Ok(default.to_owned()),
            (None, None) => {
                self.unset = Some(name.to_owned());
                Err(format!("the variable {name} is not set. Export it"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Client::*;

    fn expand(client: Client, text: &str, foreign: Foreign) -> Result<String, String> {
        let mut scope =
            Scope::new(client, Path::new("/base"), Path::new("/my/app"), &Arc::default());
        scope.inputs.insert("level".to_owned(), "info".to_owned());
        scope.pinned = Some([("/base/key".into(), Ok("k\n".to_owned()))].into());
        scope.lookup = |name| match name {
            "SET" | "PEGBOARD_INPUT_API_KEY" => Some("${OTHER}".to_owned()),
            "EMPTY" => Some(String::new()),
            _ => None,
        };
        Expander::new(&scope).expand(text, foreign, |name| name == "OWN")
    }

    #[test]
    fn only_a_clients_own_forms_are_filled_in_and_only_once() {
        let untouched = "é pa$$word $SET ${1} ${f%.txt} ${OWN} {env:SET} ${open";
        for (client, text, expected) in [
            (Pegboard, "a${SET}b${EMPTY}", "a${OTHER}b"),
            (Pegboard, "${UNSET:-x} ${EMPTY:-y} ${UNSET:-}", "x y "),
            (ClaudeCode, untouched, untouched),
            (
                Cursor,
                "${env:SET} ${SET} ${workspaceFolder} ${workspaceFolderBasename}",
                "${OTHER} ${SET} /my/app app",
            ),
            (VsCode, "${input:level} ${input:api-key} ${env:UNSET}.", "info ${OTHER} ."),
            (Windsurf, "${file:key}", "k"),
            (Gemini, "$SET/${SET} pa$word $1 $", "${OTHER}/${OTHER} pa$word $1 $"),
            (Opencode, r#"{"a": "{env:SET}"} {file:key} ${SET}"#, r#"{"a": "${OTHER}"} k ${SET}"#),
            (Codex, "${SET} $SET", "${SET} $SET"),
            (
                Unknown,
                "${SET} ${env:SET} ${workspaceFolder} $SET",
                "${OTHER} ${OTHER} /my/app $SET",
            ),
        ] {
            assert_eq!(expand(client, text, Foreign::Keep).unwrap(), expected);
        }
    }

    #[test]
    fn no_placeholder_is_passed_on_to_a_server() {
        for (client, text, reason) in [
            (Pegboard, "${UNSET}", "UNSET is not set"),
            (Pegboard, "${EMPTY}", "EMPTY is empty"),
            (Pegboard, "${env:SET}", "can't be filled in"),
            (Pegboard, "${UNSET:-${SET}}", "can't be filled in"),
            (VsCode, "${env:UNSET}", "UNSET is not set"),
            (VsCode, "${input:token}", "PEGBOARD_INPUT_TOKEN is not set"),
            (Gemini, "$UNSET", "UNSET is not set"),
            (Opencode, "{env:UNSET}", "UNSET is not set"),
        ] {
            assert!(expand(client, text, Foreign::Refuse).unwrap_err().contains(reason), "{text}");
        }
    }
}
