//! An entry's `sandbox`, and how several files' come to one.

use std::path::{Component, Path, PathBuf};

use pegboard_core::{Sandbox, ServerSpec};
use serde_json::Value;

use crate::members::{Members, pairs};
use crate::variables::{Added, Expander, Foreign, Scope};

pub(crate) const KEYS: &[&str] = &["env", "network", "read", "write"];

/// What one or more files say of a server's sandbox.
#[derive(Clone, Default)]
pub(crate) enum SandboxSetting {
    #[default]
    Unset,
    Off,
    On(Box<Sandbox>),
    Mistake(String),
}

impl SandboxSetting {
    pub(crate) fn read(value: &Value, scope: &Scope) -> Self {
        match value {
            Value::Null => Self::Unset,
            Value::Bool(false) => Self::Off,
            Value::Bool(true) => Self::On(Box::default()),
            Value::Object(_) => match read_table(Members(value), scope) {
                Ok(sandbox) => Self::On(Box::new(sandbox)),
                Err(reason) => Self::Mistake(format!("in `sandbox`, {reason}")),
            },
            _ => Self::Mistake("`sandbox` must be true, false or a table".to_owned()),
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        matches!(self, Self::On(_))
    }

    pub(crate) fn is_set(&self) -> bool {
        !matches!(self, Self::Unset)
    }

    /// Takes `later` instead, if it says anything.
    pub(crate) fn replace_with(&mut self, later: &Self) {
        if later.is_set() {
            self.clone_from(later);
        }
    }

    /// Allows only what `other` allows too.
    pub(crate) fn tighten(&mut self, other: &Self) {
        match (&mut *self, other) {
            (Self::Mistake(_), _) | (_, Self::Unset | Self::Off) => {}
            (Self::On(ours), Self::On(theirs)) => **ours = allowed_by_both(ours, theirs),
            _ => self.clone_from(other),
        }
    }

    pub(crate) fn apply_to(self, spec: ServerSpec) -> ServerSpec {
        match self {
            Self::Unset | Self::Off => spec,
            Self::On(sandbox) => spec.sandbox(*sandbox),
            Self::Mistake(reason) => spec.with_mistake(reason),
        }
    }
}

fn read_table(table: Members<'_>, scope: &Scope) -> Result<Sandbox, String> {
    if let Some((unknown, _)) = pairs(table.0).find(|(key, _)| !KEYS.contains(key)) {
        return Err(format!("the key `{unknown}` is not one of {}", KEYS.join(", ")));
    }
    // Only this process's own variables count, since a project may have added to a client's.
    let scope = Scope { added: Added::default(), ..scope.clone() };
    let paths = |key: &str| -> Result<Vec<PathBuf>, String> {
        let mut paths = Vec::new();
        for written in table.list(key)? {
            let path = Expander::new(&scope).expand(&written, Foreign::Refuse, |_| false)?;
            // It would mean the whole of the config file's folder.
            if path.trim().is_empty() {
                return Err(format!("`{key}` has an empty path"));
            }
            if path.contains('*') {
                return Err(format!("`{key}` takes no globs. A folder includes all that is in it"));
            }
            paths.push(scope.path(&path).components().collect());
        }
        Ok(paths)
    };
    let mut sandbox = Sandbox::default();
    sandbox.read = paths("read")?;
    sandbox.write = paths("write")?;
    sandbox.network = table.flag("network")?.unwrap_or(false);
    sandbox.env = table.list("env")?;
    if sandbox.env.iter().any(|name| name.contains(['=', '*', '$'])) {
        return Err("`env` takes whole names. A value goes in the entry's own `env`".to_owned());
    }
    Ok(sandbox)
}

fn allowed_by_both(ours: &Sandbox, theirs: &Sandbox) -> Sandbox {
    let readable = |sandbox: &Sandbox| [&sandbox.read[..], &sandbox.write].concat();
    let mut both = Sandbox::default();
    both.write = within_both(&ours.write, &theirs.write);
    both.read = within_both(&readable(ours), &readable(theirs));
    both.read.retain(|path| !both.write.contains(path));
    both.network = ours.network && theirs.network;
    both.env = ours.env.iter().filter(|name| theirs.env.contains(name)).cloned().collect();
    both
}

/// Each path of either list that is inside one of the other.
fn within_both(ours: &[PathBuf], theirs: &[PathBuf]) -> Vec<PathBuf> {
    let ours: Vec<_> = ours.iter().filter_map(|path| real_path(path)).collect();
    let theirs: Vec<_> = theirs.iter().filter_map(|path| real_path(path)).collect();
    let mut both = Vec::new();
    for (paths, others) in [(&ours, &theirs), (&theirs, &ours)] {
        let inside = paths.iter().filter(|path| others.iter().any(|other| path.starts_with(other)));
        both.extend(inside.cloned());
    }
    both.sort();
    both.dedup();
    both
}

/// `path` with its links followed, though its last parts may not be there yet.
fn real_path(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|part| part.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok()?;
    if rest.components().any(|part| part == Component::ParentDir) {
        return None;
    }
    Some(existing.canonicalize().ok()?.components().chain(rest.components()).collect())
}
