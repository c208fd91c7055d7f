//! The `[session]` table.

use serde::Deserialize;
use wildmatch::WildMatch;

/// When a command uses the process that keeps servers running between commands.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct SessionSettings {
    /// Whether a command starts its project's session unasked.
    pub auto: bool,
    ignore_env: Vec<WildMatch>,
}

/// What one file sets.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SessionTable {
    auto: Option<bool>,
    ignore_env: Option<Vec<String>>,
}

impl SessionSettings {
    /// Whether `ignore_env` lets a command's value of `variable` differ from its session's.
    pub fn ignores(&self, variable: &str) -> bool {
        self.ignore_env.iter().any(|glob| glob.matches(variable))
    }

    pub(crate) fn override_with(&mut self, later: SessionTable) {
        self.auto = later.auto.unwrap_or(self.auto);
        if let Some(globs) = later.ignore_env {
            self.ignore_env = globs.iter().map(|glob| WildMatch::new(glob)).collect();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use crate::{Config, Folders};

    #[test]
    fn a_named_file_overrides_the_users_key_by_key() {
        let home = tempfile::tempdir().unwrap();
        let folders = Folders::under(home.path());
        let named = home.path().join("named.toml");
        fs::write(folders.user_file(), "[session]\nauto = true\nignore_env = ['CI_*']").unwrap();
        let servers = "servers.a = { command = 'a', share = true }\nservers.b.command = 'b'";
        fs::write(&named, format!("session.auto = false\n{servers}")).unwrap();
        assert!(Config::with_files(&folders, &[]).unwrap().session.auto);

        let config = Config::with_files(&folders, &[named]).unwrap();
        assert!(!config.session.auto);
        assert!(config.session.ignores("CI_JOB") && !config.session.ignores("AWS_PROFILE"));
        assert!(config.servers[0].is_shared() && !config.servers[1].is_shared());
    }
}
