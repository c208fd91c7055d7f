//! Putting files and variables together.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};

use figment::Figment;
use figment::providers::{Env, Serialized};
use pegboard_core::{Limits, Policy, ServerSpec};
use serde::Deserialize;

use crate::error::{ConfigError, Source};
use crate::toml_file::{self, Layer, SearchTable};
use crate::{Folders, json_file, read_text_file};

pub(crate) const FILE_NAME: &str = "pegboard.toml";

/// Servers, policy and settings, ready for a toolkit.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Config {
    /// The servers, in the order of their files.
    pub servers: Vec<ServerSpec>,
    /// What all of the files permit.
    pub policy: Policy,
    /// The folders of local skills.
    pub skill_dirs: Vec<PathBuf>,
    /// Diagnostics, which `pegboard::diagnostics::from_config` builds.
    pub diagnostics: crate::DiagnosticsSettings,
    /// Sizes and times.
    pub limits: Limits,
    /// The name of the ranker, if one is set.
    pub ranker: Option<String>,
    /// The folder of the embedding model, if one is set.
    pub model_dir: Option<PathBuf>,
    /// Things that are probably mistakes, for the person who wrote the files.
    pub warnings: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    limits: Limits,
    search: SearchTable,
}

impl Config {
    /// Reads one file and nothing else: a `pegboard.toml`, or JSON with `mcpServers`.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let mut layers = Layers::default();
        layers.add(path.as_ref(), Servers::Use)?;
        layers.finish()
    }

    /// Loads what the command line does when it is given no file: the user's `pegboard.toml`, the
    /// one in `project`, then `PEGBOARD_*` variables.
    pub fn discover(folders: &Folders, project: &Path) -> Result<Self, ConfigError> {
        let mut layers = Layers::default();
        layers.add_if_present(&folders.user_file(), Servers::Use)?;
        layers.add_if_present(&project.join(FILE_NAME), Servers::Use)?;
        layers.with_environment().finish()
    }

    /// Loads what the command line does with `--config`: servers come only from `files`, while the
    /// user's policy and settings and `PEGBOARD_*` variables still apply.
    pub fn with_files(folders: &Folders, files: &[PathBuf]) -> Result<Self, ConfigError> {
        let mut layers = Layers::default();
        layers.add_if_present(&folders.user_file(), Servers::Ignore)?;
        for file in files {
            layers.add(file, Servers::Use)?;
        }
        layers.with_environment().finish()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Servers {
    Use,
    Ignore,
}

#[derive(Default)]
struct Layers {
    config: Config,
    /// Each server's place in `config.servers`, by name.
    places: HashMap<String, usize>,
    settings: Figment,
}

impl Layers {
    fn add_if_present(&mut self, path: &Path, servers: Servers) -> Result<(), ConfigError> {
        // Any other failure counts: a policy that can't be read must not be taken for none.
        match self.add(path, servers) {
            Err(ConfigError::Read { cause, .. })
                if cause.kind() == std::io::ErrorKind::NotFound =>
            {
                Ok(())
            }
            added => added,
        }
    }

    fn add(&mut self, path: &Path, servers: Servers) -> Result<(), ConfigError> {
        let unreadable = |cause| ConfigError::Read { path: path.to_owned(), cause };
        let text = read_text_file(path, Limits::default().message_bytes).map_err(unreadable)?;
        let source = Source { path, text: &text };
        let layer =
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
                toml_file::read(source)?
            } else {
                Layer { entries: json_file::read(source)?, ..Layer::default() }
            };
        let file = path::absolute(path).map_err(unreadable)?;
        for entry in layer.entries.into_iter().filter(|_| servers == Servers::Use) {
            let spec = entry.to_spec(&file, &|name| std::env::var(name).ok());
            let specs = &mut self.config.servers;
            let place = *self.places.entry(entry.name).or_insert(specs.len());
            match specs.get_mut(place) {
                Some(earlier) => *earlier = spec,
                None => specs.push(spec),
            }
        }
        self.config.policy = std::mem::take(&mut self.config.policy).and(layer.policy);
        self.config
            .skill_dirs
            .extend(layer.skill_dirs.into_iter().filter(|_| servers == Servers::Use));
        if servers == Servers::Use {
            self.config.diagnostics.override_with(layer.diagnostics);
        }
        self.config.warnings.extend(layer.warnings);
        self.settings =
            std::mem::take(&mut self.settings).merge(Serialized::defaults(layer.settings));
        Ok(())
    }

    /// `PEGBOARD_LIMITS_START_TIMEOUT` sets `limits.start_timeout`. Servers and policy can't be set so.
    fn with_environment(mut self) -> Self {
        let nested = |name: &str| name.to_ascii_lowercase().replacen('_', ".", 1);
        self.settings = self
            .settings
            .merge(Env::prefixed("PEGBOARD_").map(move |name| nested(name.as_str()).into()));
        self
    }

    fn finish(self) -> Result<Config, ConfigError> {
        // The files were checked as they were read, so a mistake here is a variable's.
        let Settings { limits, search } = self.settings.extract().map_err(|error| {
            ConfigError::Environment(format!(
                "PEGBOARD_{}: {}",
                error.path.join("_").to_ascii_uppercase(),
                error.kind
            ))
        })?;
        Ok(Config { limits, ranker: search.ranker, model_dir: search.model_dir, ..self.config })
    }
}
