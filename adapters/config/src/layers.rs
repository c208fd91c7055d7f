//! Putting files and variables together.

use std::collections::HashMap;
use std::mem;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use figment::Figment;
use figment::providers::{Env, Serialized};
use figment::value::Dict;
use pegboard_core::{Limits, Policy, ServerSpec};
use serde::Deserialize;

use crate::client::Client;
use crate::disk::Disk;
use crate::file::File;
use crate::merge::{Facts, Servers};
use crate::rules::Standing;
use crate::store::StoreLayer;
use crate::toml_file::{Layer, SearchTable};
use crate::variables::Scope;
use crate::{ConfigError, Folders, Host, ProjectFile};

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
    /// When a command uses a session.
    pub session: crate::SessionSettings,
    /// Where shared records are kept.
    pub store: crate::StoreSettings,
    /// Who may use a gateway over HTTP.
    pub gateway: crate::GatewaySettings,
    /// Sizes and times.
    pub limits: Limits,
    /// The name of the ranker, if one is set.
    pub ranker: Option<String>,
    /// The folder of the embedding model, if one is set.
    pub model_dir: Option<PathBuf>,
    /// Things that are probably mistakes, for the person who wrote the files.
    pub warnings: Vec<String>,
    /// The project's files that need trust, whether or not they have it.
    pub project: Vec<ProjectFile>,
    /// Every place where discovery looked for a file.
    pub searched: Vec<PathBuf>,
    /// The keys of `limits` that a file or a variable sets.
    limits_set: Vec<String>,
    /// By each server's name.
    facts: HashMap<String, Facts>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    limits: Limits,
    search: SearchTable,
}

impl Config {
    /// Reads one file and nothing else: a `pegboard.toml`, or another client's. Naming it is trusting it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let mut layers = Layers::default();
        layers.add_named(path.as_ref(), &Arc::default())?;
        layers.finish()
    }

    /// Loads what the command line does with `--config`: servers come only from `files`, while the
    /// user's policy and settings and `PEGBOARD_*` variables still apply. So do the rules of the
    /// hosts that an entry names in `from`.
    pub fn with_files(folders: &Folders, files: &[PathBuf]) -> Result<Self, ConfigError> {
        Self::with_files_on(&Arc::default(), folders, files)
    }

    pub(crate) fn with_files_on(
        disk: &Arc<Disk>,
        folders: &Folders,
        files: &[PathBuf],
    ) -> Result<Self, ConfigError> {
        let mut layers = Layers::default();
        let scope = Scope::new(Client::Pegboard, &folders.config, &folders.config, disk);
        if let Some(mut file) = File::usual(&folders.user_file(), scope)? {
            layers.add_policy(&mut file.layer);
            layers.add_settings(&mut file.layer);
        }
        files.iter().try_for_each(|path| layers.add_named(path, disk))?;
        crate::discovery::add_rules_for_moved_entries(&mut layers, disk, folders)?;
        layers.with_environment().finish()
    }

    /// Whether a file or a variable sets `limits.KEY`. A program can give the others defaults of its own.
    pub fn sets_limit(&self, key: &str) -> bool {
        self.limits_set.iter().any(|set| set == key)
    }

    /// The hosts that start the server of this [name](ServerSpec::name) by themselves: it is in their
    /// own files, and they haven't switched it off. Only discovery finds any, and only for trusted entries.
    pub fn started_by(&self, server: &str) -> &[Host] {
        self.facts.get(server).map_or(&[], |facts| &facts.started_by)
    }

    /// The variable that keeps the server of this [name](ServerSpec::name) from starting, since it
    /// is not set, or is empty where it can't be.
    pub fn unset_variable(&self, server: &str) -> Option<&str> {
        self.facts.get(server)?.unset_variable.as_deref()
    }

    /// Whether the entry of this [name](ServerSpec::name) starts `pegboard serve`, which discovery skips.
    pub fn is_own_gateway(&self, server: &str) -> bool {
        self.facts.get(server).is_some_and(|facts| facts.is_own_gateway)
    }

    /// By each server's name.
    pub(crate) fn facts(&self) -> &HashMap<String, Facts> {
        &self.facts
    }

    pub(crate) fn leave_out(&mut self, is_unwanted: impl Fn(&Facts) -> bool) {
        self.servers.retain(|spec| !self.facts.get(spec.name()).is_some_and(&is_unwanted));
    }
}

#[derive(Default)]
pub(crate) struct Layers {
    pub(crate) config: Config,
    pub(crate) servers: Servers,
    settings: Figment,
    store: Option<StoreLayer>,
}

impl Layers {
    pub(crate) fn discovering() -> Self {
        Self { servers: Servers::of_many_clients(), ..Self::default() }
    }

    pub(crate) fn add(&mut self, mut file: File, standing: Standing) {
        self.add_policy(&mut file.layer);
        self.add_settings(&mut file.layer);
        self.config.skill_dirs.append(&mut file.layer.skill_dirs);
        self.config.diagnostics.override_with(mem::take(&mut file.layer.diagnostics));
        self.servers.add(file, standing);
    }

    /// A policy can only tighten, so it needs no trust.
    pub(crate) fn add_untrusted(&mut self, mut file: File) {
        self.add_policy(&mut file.layer);
        self.servers.add_untrusted(file);
    }

    fn add_named(&mut self, path: &Path, disk: &Arc<Disk>) -> Result<(), ConfigError> {
        let file = File::named(path, disk)?;
        let local_part = file.part_for(&[&file.scope.workspace]);
        [file].into_iter().chain(local_part).for_each(|file| self.add(file, Standing::User));
        Ok(())
    }

    fn add_policy(&mut self, layer: &mut Layer) {
        self.config.policy = mem::take(&mut self.config.policy).and(mem::take(&mut layer.policy));
        self.config.warnings.append(&mut layer.warnings);
    }

    fn add_settings(&mut self, layer: &mut Layer) {
        self.config.session.override_with(layer.session.take().unwrap_or_default());
        self.store = layer.store.take().or(self.store.take());
        self.config.gateway.override_with(layer.gateway.take().unwrap_or_default());
        self.settings = mem::take(&mut self.settings)
            .merge(Serialized::defaults(mem::take(&mut layer.settings)));
    }

    /// `PEGBOARD_LIMITS_START_TIMEOUT` sets `limits.start_timeout`. Servers and policy can't be set so.
    pub(crate) fn with_environment(mut self) -> Self {
        let nested = |name: &str| name.to_ascii_lowercase().replacen('_', ".", 1);
        self.settings = self
            .settings
            .merge(Env::prefixed("PEGBOARD_").map(move |name| nested(name.as_str()).into()));
        self.store = crate::StoreSettings::from_environment().or(self.store);
        self
    }

    pub(crate) fn finish(self) -> Result<Config, ConfigError> {
        // The files were checked as they were read, so a mistake here is a variable's.
        let Settings { limits, search } = self.settings.extract().map_err(|error| {
            ConfigError::Environment(format!(
                "PEGBOARD_{}: {}",
                error.path.join("_").to_ascii_uppercase(),
                error.kind
            ))
        })?;
        let limits_set: Dict = self.settings.extract_inner("limits").unwrap_or_default();
        let mut config = self.config;
        for (spec, facts) in self.servers.list() {
            config.facts.insert(spec.name().to_owned(), facts);
            config.servers.push(spec);
        }
        Ok(Config {
            limits_set: limits_set.into_keys().collect(),
            limits,
            store: self.store.transpose()?.unwrap_or_default(),
            ranker: search.ranker,
            model_dir: search.model_dir,
            ..config
        })
    }
}
