//! Finding the user's files and the project's.

mod claude;
mod gemini;
mod project;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pegboard_core::ports::RecordStore;
use serde_json::Value;

use self::project::Project;
use crate::client::{
    self, Client, GEMINI_VARIABLES, OPENCODE_FILES, OPENCODE_FOLDER, PROJECT_FILES, user_files,
};
use crate::disk::Disk;
use crate::error::Source;
use crate::file::{File, holds_only_rules, may_restrict_other_files};
use crate::layers::Layers;
use crate::rules::{Rulebook, Rules, Standing};
use crate::variables::Scope;
use crate::{Config, ConfigError, Folders, ProjectFile, document, trust};

const LEFT_OUT: &str = "This file is left out.";

impl Config {
    /// Loads what the command line does when it is given no file: Pegboard's and other clients'
    /// files, the user's and those of the project around `folder`, then `PEGBOARD_*` variables.
    ///
    /// A project's file only tightens policy, unless `trust` holds the record that
    /// [`ProjectFile::trust`] wrote for it. Another client's broken file is a warning.
    pub fn discover(
        folders: &Folders,
        folder: &Path,
        trust: &dyn RecordStore,
    ) -> Result<Self, ConfigError> {
        Self::discover_on(&Arc::default(), folders, folder, trust)
    }

    pub(crate) fn discover_on(
        disk: &Arc<Disk>,
        folders: &Folders,
        folder: &Path,
        trust: &dyn RecordStore,
    ) -> Result<Self, ConfigError> {
        let project = Project::around(folder, folders, disk)?;
        let mut layers = Layers::discovering();
        Discovery::new(&mut layers, disk, folders, &project, Purpose::Everything(trust)).run()?;
        layers.with_environment().finish()
    }
}

/// Naming a file leaves other clients' servers out, but must not lift their rules from a moved entry.
pub(crate) fn add_rules_for_moved_entries(
    layers: &mut Layers,
    disk: &Arc<Disk>,
    folders: &Folders,
) -> Result<(), ConfigError> {
    let clients = layers.servers.moved_from();
    if clients.is_empty() {
        return Ok(());
    }
    let folder =
        disk.working_folder().map_err(|cause| ConfigError::Read { path: ".".into(), cause })?;
    let project = Project::around(&folder, folders, disk)?;
    Discovery::new(layers, disk, folders, &project, Purpose::RulesOf(clients)).run()
}

/// The rules that hold for `client` outside any project.
pub(crate) fn rules_of(client: Client, folders: &Folders) -> Result<Rulebook, ConfigError> {
    let disk = Arc::default();
    let project =
        Project::around(folders.home.as_ref().ok_or(ConfigError::NoHome)?, folders, &disk)?;
    let mut layers = Layers::default();
    Discovery::new(&mut layers, &disk, folders, &project, Purpose::RulesOf([client].into()))
        .run()?;
    Ok(layers.servers.rules)
}

/// Takes back all trust in the project around `folder`, and returns the files that had it. A file
/// need not be there, or be readable, now.
pub fn revoke_trust(
    folders: &Folders,
    folder: &Path,
    store: &dyn RecordStore,
) -> Result<Vec<PathBuf>, ConfigError> {
    let project = Project::around(folder, folders, &Disk::default())?;
    let users = user_files(folders).into_iter().map(|(_, path)| (project.nearest(), path));
    let mut projects = Vec::new();
    for root in project.current.ancestors() {
        if project.keys().contains(&root) {
            let names = PROJECT_FILES.iter().map(|(_, name)| *name).chain([GEMINI_VARIABLES]);
            projects.extend(names.map(|name| (root, root.join(name))));
        }
        if root.starts_with(&project.top) || project.files().iter().any(|(_, own, _)| *own == root)
        {
            projects
                .extend(OPENCODE_FILES.map(|name| (root, root.join(OPENCODE_FOLDER).join(name))));
        }
    }
    let mut revoked = Vec::new();
    for (root, path) in projects.into_iter().chain(users) {
        let taken =
            store.take(&trust::key(&path, root)).map_err(|cause| trust::unsaved(&path, cause))?;
        revoked.extend(taken.map(|_| path));
    }
    Ok(revoked)
}

enum Purpose<'a> {
    Everything(&'a dyn RecordStore),
    /// No server is taken, and no project's file is trusted.
    RulesOf(HashSet<Client>),
}

/// One pass over the files.
struct Discovery<'a> {
    layers: &'a mut Layers,
    disk: &'a Arc<Disk>,
    folders: &'a Folders,
    project: &'a Project,
    purpose: Purpose<'a>,
    plugins: claude::Switches,
    /// The files and folders of policies that Gemini's settings name.
    policy_paths: Vec<(Standing, PathBuf)>,
}

impl<'a> Discovery<'a> {
    fn new(
        layers: &'a mut Layers,
        disk: &'a Arc<Disk>,
        folders: &'a Folders,
        project: &'a Project,
        purpose: Purpose<'a>,
    ) -> Self {
        Self {
            layers,
            disk,
            folders,
            project,
            purpose,
            plugins: claude::Switches::default(),
            policy_paths: Vec::new(),
        }
    }

    fn run(mut self) -> Result<(), ConfigError> {
        let user_files = user_files(self.folders);
        let mut local_parts = Vec::new();
        for (client, path) in &user_files {
            let Some(mut file) = self.open(path, self.user_scope(*client, path))? else { continue };
            local_parts.extend(file.part_for(&self.project.keys()));
            let readers = file.split_off_readers_of_the_project();
            self.add(file, Standing::User);
            self.add_reviewed(readers);
        }
        self.add_project_files(&user_files)?;
        for part in local_parts {
            self.add(part, Standing::User);
        }
        if let Some(home) = &self.folders.home {
            self.add_rest_of_claude(home)?;
            self.add_rest_of_gemini(home);
            if self.layers.servers.has_any_of(Client::Copilot) {
                let path = client::moved(self.folders, "COPILOT_HOME", home.join(".copilot"))
                    .join("settings.json");
                if let Some(file) = self.open(&path, self.user_scope(Client::Copilot, &path))? {
                    self.layers.servers.add_without_servers(file, Standing::User);
                }
            }
        }
        // No one is asked to trust variables that no server would get.
        let Layers { config, servers, .. } = self.layers;
        config
            .project
            .retain(|file| file.client == Client::Pegboard || servers.has_any_of(file.client));
        Ok(())
    }

    fn add_project_files(&mut self, user_files: &[(Client, PathBuf)]) -> Result<(), ConfigError> {
        // Most of these files are missing, which one call shows.
        let real = |path: &Path| if path.exists() { path.canonicalize().ok() } else { None };
        let mut own: Option<Vec<PathBuf>> = None;
        for (client, root, path) in self.project.files() {
            if let Some(path) = real(&path) {
                let own = own.get_or_insert_with(|| {
                    user_files.iter().filter_map(|(_, path)| real(path)).collect()
                });
                if own.contains(&path) {
                    continue;
                }
            }
            let Some(mut file) = self.open(&path, self.project_scope(client, root))? else {
                continue;
            };
            for table in file.layer.remove_users_tables() {
                file.layer.warnings.push(format!(
                    "{}: [{table}] is not read from a project's file. Move it to {}.",
                    path.display(),
                    self.folders.user_file().display()
                ));
            }
            self.add_reviewed(file);
        }
        Ok(())
    }

    fn user_scope(&self, client: Client, path: &Path) -> Scope {
        match (client, &self.folders.home) {
            // It knows no projects, and `python -m` would load a repository's module.
            (Client::ClaudeDesktop, Some(home)) => self.project_scope(client, home),
            _ => {
                Scope::new(client, path.parent().unwrap_or(path), self.project.nearest(), self.disk)
            }
        }
    }

    fn project_scope(&self, client: Client, root: &Path) -> Scope {
        Scope { is_project: true, ..Scope::new(client, root, root, self.disk) }
    }

    fn wants(&self, client: Client) -> bool {
        match &self.purpose {
            Purpose::Everything(_) => true,
            Purpose::RulesOf(clients) => clients.contains(&client),
        }
    }

    fn wants_servers(&self) -> bool {
        matches!(self.purpose, Purpose::Everything(_))
    }

    fn add(&mut self, file: File, standing: Standing) {
        self.plugins.note(&file, standing);
        self.note_policy_paths(&file, standing);
        if self.wants_servers() {
            self.layers.add(file, standing);
        } else {
            self.layers.servers.add_without_servers(file, standing);
        }
    }

    fn add_reviewed(&mut self, mut file: File) {
        let Purpose::Everything(trust) = self.purpose else {
            return self.add(file, Standing::TighteningOnly);
        };
        let mut reviewed = ProjectFile::review(&mut file, trust);
        for server in reviewed.iter_mut().flat_map(|reviewed| &mut reviewed.servers) {
            server.overrides = self.layers.servers.has_or_moved(file.scope.client, &server.name);
        }
        if reviewed.as_ref().is_some_and(|reviewed| reviewed.is_trusted) {
            self.add(file, Standing::Project);
        } else {
            self.plugins.note(&file, Standing::TighteningOnly);
            self.layers.add_untrusted(file);
        }
        self.layers.config.project.extend(reviewed);
    }

    fn open(&mut self, path: &Path, scope: Scope) -> Result<Option<File>, ConfigError> {
        let client = scope.client;
        if !self.wants(client) {
            return Ok(None);
        }
        self.layers.config.searched.push(path.to_owned());
        match File::usual(path, scope) {
            Ok(file) => return Ok(file),
            Err(error) if client == Client::Pegboard => return Err(error),
            Err(error) if holds_only_rules(client, path) => {
                self.layers.servers.add_rules(client, Standing::TighteningOnly, Rules::unknown());
                self.warn(
                    &error,
                    "Until it is mended, calls to Claude Code's servers need approval.",
                );
            }
            Err(error) if may_restrict_other_files(client, path) => {
                self.layers.servers.add_rules(client, Standing::TighteningOnly, Rules::unknown());
                let client = client.suffix();
                self.warn(&error, &format!("This file is left out. Until it is mended, calls to {client}'s other servers need approval."));
            }
            Err(error) if self.layers.servers.moved_from().contains(&client) => {
                self.layers.servers.note_unreadable(client);
                let client = client.suffix();
                self.warn(&error, &format!("This file is left out, and calls to the servers that were moved from {client} need approval."));
            }
            Err(error) => {
                self.layers.servers.note_unreadable(client);
                self.warn(&error, LEFT_OUT);
            }
        }
        Ok(None)
    }

    fn read(&self, path: &Path) -> Result<Option<Value>, ConfigError> {
        self.disk
            .read_if_there(path, |text| Ok(document::parse(Source { path, text: &text })?.value))
    }

    /// A file that can only add servers. It is null if it is missing or broken.
    fn read_or_warn(&mut self, path: &Path) -> Value {
        match self.read(path) {
            Ok(document) => document.unwrap_or_default(),
            Err(error) => {
                self.warn(&error, LEFT_OUT);
                Value::Null
            }
        }
    }

    fn files_in(&self, folder: &Path, extension: &str) -> Vec<PathBuf> {
        let mut paths = self.disk.list(folder);
        paths.retain(|path| path.extension().is_some_and(|own| own == extension));
        paths
    }

    fn warn(&mut self, error: &ConfigError, outcome: &str) {
        self.layers.config.warnings.push(format!("{error}. {outcome}"));
    }

    /// Where an administrator keeps a client's files: one of these names, by platform.
    fn system_folder(&self, unix: &str, macos: &str, windows: &str) -> PathBuf {
        if let Some(system) = &self.folders.system {
            system.join(unix)
        } else if cfg!(target_os = "macos") {
            Path::new("/Library/Application Support").join(macos)
        } else if cfg!(windows) {
            windows.into()
        } else {
            Path::new("/etc").join(unix)
        }
    }
}
