//! The logs that a caller may name.

use std::path::PathBuf;

use pegboard_core::text::one_line;

use crate::{Format, Inner, Options, lock};

pub(crate) const ACCESS: &str = "access";
pub(crate) const OWN: &str = "pegboard";
pub(crate) const STDERR: &str = "stderr/";

#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) path: PathBuf,
    pub(crate) format: Format,
    /// The journal writes it.
    pub(crate) is_ours: bool,
}

/// A log was given the name of a built-in source.
#[derive(Debug, Clone, thiserror::Error)]
#[error("a log can't be named `{0}`: `access`, `pegboard` and `stderr/…` are built in")]
pub struct TakenName(String);

impl Options {
    /// Lets callers read the file at `path`, and `path.1` after a rotation, as the source `name`.
    pub fn log(
        mut self,
        name: &str,
        path: impl Into<PathBuf>,
        format: Format,
    ) -> Result<Self, TakenName> {
        if matches!(name, ACCESS | OWN) || name.starts_with(STDERR) {
            return Err(TakenName(name.to_owned()));
        }
        self.sources.insert(name.to_owned(), Source { path: path.into(), format, is_ours: false });
        Ok(self)
    }
}

impl Inner {
    pub(crate) fn sources(&self) -> Vec<(String, Source)> {
        let stderr: Vec<_> =
            lock(&self.upstreams).keys().map(|label| format!("{STDERR}{label}")).collect();
        let mut sources = Vec::new();
        if let Some(journal) = &self.journal {
            for name in [ACCESS.to_owned(), OWN.to_owned()].into_iter().chain(stderr) {
                let path = journal.path(&name);
                sources.push((name, Source { path, format: Format::Json, is_ours: true }));
            }
        }
        sources.extend(self.options.sources.clone());
        sources
    }

    /// Our own lines are written out first, so that the answer has them.
    pub(crate) fn source(&self, name: &str) -> Result<Source, String> {
        let all = self.sources();
        let Some((_, source)) = all.iter().find(|(known, _)| known == name) else {
            let names: Vec<&str> = all.iter().map(|(name, _)| &**name).collect();
            return Err(format!(
                "There is no such source. The sources are: {}",
                one_line(&names.join(", "), 2000)
            ));
        };
        if source.is_ours
            && let Some(journal) = &self.journal
        {
            journal.flush();
        }
        Ok(source.clone())
    }
}
