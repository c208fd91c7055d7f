//! Finding the user's files and the project's.

use std::path::{self, Path, PathBuf};

use pegboard_core::ports::RecordStore;

use crate::client::{Client, PROJECT_FILES, user_files};
use crate::file::File;
use crate::layers::Layers;
use crate::variables::Scope;
use crate::{Config, ConfigError, Folders, ProjectFile};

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
        let folder = path::absolute(Path::new(".").join(folder))
            .and_then(|folder| if cfg!(unix) { folder.canonicalize() } else { Ok(folder) });
        let folder = folder.map_err(|cause| ConfigError::Read { path: ".".into(), cause })?;
        let root = project_root(&folder);
        let mut layers = Layers::discovering();

        let mut local_parts = Vec::new();
        let user_files = user_files(folders);
        for (client, path) in &user_files {
            let scope = Scope::new(*client, path.parent().unwrap_or(path), root);
            if let Some(file) = open(&mut layers.config, path, scope)? {
                local_parts.extend(file.part_for(&[&folder, root]));
                layers.add(file);
            }
        }

        let real = |path: &Path| path.canonicalize().ok();
        let own: Vec<PathBuf> = user_files.iter().filter_map(|(_, path)| real(path)).collect();
        for (client, name) in PROJECT_FILES {
            let (path, scope) =
                (root.join(name), Scope { is_project: true, ..Scope::new(*client, root, root) });
            if real(&path).is_some_and(|path| own.contains(&path)) {
                continue;
            }
            let Some(mut file) = open(&mut layers.config, &path, scope)? else { continue };
            let reviewed = ProjectFile::review(&mut file, trust);
            if reviewed.as_ref().is_some_and(|reviewed| reviewed.is_trusted) {
                layers.add(file);
            } else {
                layers.add_untrusted(file);
            }
            layers.config.project.extend(reviewed);
        }

        local_parts.into_iter().for_each(|part| layers.add(part));
        layers.with_environment().finish()
    }
}

fn open(config: &mut Config, path: &Path, scope: Scope) -> Result<Option<File>, ConfigError> {
    config.searched.push(path.to_owned());
    let is_ours = scope.client == Client::Pegboard;
    File::usual(path, scope).or_else(|error| {
        if is_ours {
            return Err(error);
        }
        config.warnings.push(format!("{error}. This file is left out."));
        Ok(None)
    })
}

/// The nearest folder with a project's file or a repository, below the home folder.
fn project_root(folder: &Path) -> &Path {
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let marks = || PROJECT_FILES.iter().map(|(_, name)| *name).chain([".git"]);
    let mut candidates =
        folder.ancestors().take_while(|ancestor| Some(*ancestor) != home.as_deref());
    candidates.find(|ancestor| marks().any(|name| ancestor.join(name).exists())).unwrap_or(folder)
}
