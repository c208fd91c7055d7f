//! Loading a config again when its files have changed.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pegboard_core::ports::RecordStore;

use crate::disk::Disk;
use crate::{Config, ConfigError, Folders, Host, StoreSettings};

/// Loads a [`Config`] as often as it changes, for a program that keeps running.
///
/// ```
/// use pegboard_config::{Folders, Loader};
///
/// # let home = tempfile::tempdir()?;
/// let folders = Folders::under(home.path());
/// let mut loader = Loader::with_files(&folders, &[]);
/// loader.load()?;
/// assert!(!loader.has_changed());
///
/// std::fs::write(folders.user_file(), "limits.hits = 3")?;
/// assert!(loader.has_changed());
/// assert_eq!(loader.load()?.limits.hits, 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Loader {
    folders: Folders,
    files: Files,
    disk: Arc<Disk>,
    is_loaded: bool,
    /// Its own servers are left out.
    host: Option<Host>,
    keeps_secondary_servers: bool,
    /// That of the first load, which a running program goes on using.
    store: Option<StoreSettings>,
}

enum Files {
    Discovered { folder: PathBuf, trust: Box<dyn RecordStore> },
    Named(Vec<PathBuf>),
}

impl Loader {
    /// Loads what [`Config::discover`] does.
    pub fn discover(
        folders: &Folders,
        folder: impl Into<PathBuf>,
        trust: impl RecordStore,
    ) -> Self {
        Self::new(folders, Files::Discovered { folder: folder.into(), trust: Box::new(trust) })
    }

    /// Loads what [`Config::with_files`] does. A file that is a pipe is read only once.
    pub fn with_files(folders: &Folders, files: &[PathBuf]) -> Self {
        Self::new(folders, Files::Named(files.to_vec()))
    }

    fn new(folders: &Folders, files: Files) -> Self {
        Self {
            folders: folders.clone(),
            files,
            disk: Arc::default(),
            is_loaded: false,
            host: None,
            keeps_secondary_servers: true,
            store: None,
        }
    }

    /// Makes loads after the first one safe while someone is editing. A file is taken only once
    /// [`has_changed`](Self::has_changed) has seen it stay the same for `time`, and only if it
    /// parses. Until then its earlier text counts, and other files and trust are still followed.
    #[must_use]
    pub fn settling_for(self, time: Duration) -> Self {
        Self { disk: Arc::new(self.disk.settling_for(time)), is_loaded: false, ..self }
    }

    /// Fills entries in as if this process's working directory were `folder`, for servers that
    /// another process starts there.
    #[must_use]
    pub fn working_in(self, folder: impl Into<PathBuf>) -> Self {
        Self { disk: Arc::new(self.disk.working_in(folder.into())), is_loaded: false, ..self }
    }

    /// Leaves out the servers that `host` [starts by itself](Config::started_by), so that a gateway
    /// doesn't give it each of them twice. The others keep their names.
    #[must_use]
    pub fn without_servers_of(self, host: Host) -> Self {
        Self { host: Some(host), is_loaded: false, ..self }
    }

    /// Leaves out the [secondary](pegboard_core::ServerSpec::secondary) servers, such as those of
    /// plugins, unless an overlay names them. A gateway that others call gives only what its owner chose.
    #[must_use]
    pub fn without_secondary_servers(self) -> Self {
        Self { keeps_secondary_servers: false, is_loaded: false, ..self }
    }

    /// Whether another load may give another result. It is `true` until a load has succeeded.
    ///
    /// It reads the metadata of each file that the last load read or looked for, and the records
    /// of trust that it needed.
    pub fn has_changed(&self) -> bool {
        let trust = match &self.files {
            Files::Discovered { trust, .. } => Some(&**trust),
            Files::Named(_) => None,
        };
        !self.is_loaded || self.disk.has_changed(trust)
    }

    /// Reads the files.
    pub fn load(&mut self) -> Result<Config, ConfigError> {
        let loaded = self.disk.during(|| match &self.files {
            Files::Discovered { folder, trust } => {
                Config::discover_on(&self.disk, &self.folders, folder, &**trust)
            }
            Files::Named(files) => Config::with_files_on(&self.disk, &self.folders, files),
        });
        self.is_loaded = loaded.is_ok();
        let (mut config, warnings) = loaded?;
        config.warnings.extend(warnings);
        if *self.store.get_or_insert_with(|| config.store.clone()) != config.store {
            config.warnings.push("[store] has changed, which takes a restart.".to_owned());
        }
        if !self.keeps_secondary_servers {
            config.leave_out(|facts| facts.is_unasked_for);
        }
        if let Some(host) = self.host {
            config.leave_out(|facts| facts.started_by.contains(&host));
        }
        Ok(config)
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("folders", &self.folders).finish_non_exhaustive()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use std::fs;

    use pegboard_core::Access;
    use pegboard_core::ports::{RecordKey, RecordLock};
    use tempfile::TempDir;

    use super::*;

    const DENY: &str = "policy.deny = ['s/*']";

    pub(crate) struct NoTrust;

    impl RecordStore for NoTrust {
        fn get(&self, _: &RecordKey) -> std::io::Result<Option<Vec<u8>>> {
            Ok(None)
        }

        fn put(&self, _: &RecordKey, _: &[u8]) -> std::io::Result<()> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        fn take(&self, key: &RecordKey) -> std::io::Result<Option<Vec<u8>>> {
            self.get(key)
        }

        fn list(&self, _: &str) -> std::io::Result<Vec<RecordKey>> {
            Ok(Vec::new())
        }

        fn lock(&self, _: &RecordKey) -> std::io::Result<RecordLock> {
            Ok(RecordLock::new(()))
        }
    }

    struct Home(TempDir);

    impl Home {
        fn new() -> Self {
            let home = Self(tempfile::tempdir().unwrap());
            home.write("project/src/main.rs", "");
            home
        }

        fn path(&self, name: &str) -> PathBuf {
            self.0.path().join(name)
        }

        /// The file gets an old time, so that its stamp is relied on at once.
        fn write(&self, name: &str, text: &str) {
            fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
            fs::write(self.path(name), text).unwrap();
            let file = fs::File::options().write(true).open(self.path(name)).unwrap();
            file.set_modified(std::time::UNIX_EPOCH).unwrap();
        }

        fn loader(&self) -> Loader {
            let folders = Folders { home: Some(self.path("")), ..Folders::under(self.path("own")) };
            Loader::discover(&folders, self.path("project/src"), NoTrust)
        }
    }

    fn denies(config: &Config) -> bool {
        config.policy.access("s/work", true) == Access::Deny
    }

    #[test]
    fn each_file_that_was_read_or_looked_for_counts_and_no_other() {
        let home = Home::new();
        let mut loader = home.loader();
        loader.load().unwrap();
        for (name, text, counts) in [
            ("own/pegboard.toml", "servers.s = { command = 's', env_file = 'env' }", true),
            ("own/env", "A=1", true),
            ("own/env", "A=12", true),
            (".cursor/mcp.json", "{}", true),
            ("project/.git/HEAD", "", true),
            ("project/.git/index", "", false),
            ("project/pegboard.toml", DENY, true),
            ("project/src/.mcp.json", "{}", true),
            ("project/notes.txt", "", false),
            (".gemini/policies/a.toml", "", false),
            (".gemini/settings.json", r#"{"mcpServers": {"g": {"command": "g"}}}"#, true),
            (".gemini/policies/b.toml", "", true),
            (".gemini/policies/a.toml", "rule = []", true),
            (".gemini/mcp-server-enablement.json", "{}", true),
            (".gemini/.env", "A=1", true),
            (".gemini/extensions/kit/gemini-extension.json", "{}", true),
            ("project/.opencode/opencode.json", "{}", true),
            (".claude/plugins/installed_plugins.json", "{}", false),
        ] {
            home.write(name, text);
            assert_eq!(loader.has_changed(), counts, "{name}");
            loader.load().unwrap();
            assert!(!loader.has_changed(), "{name}");
        }
    }

    #[test]
    fn a_broken_file_fails_each_load_until_it_is_mended() {
        let home = Home::new();
        let mut loader = home.loader();
        loader.load().unwrap();
        home.write("own/pegboard.toml", "[policy");
        assert!(loader.load().is_err() && loader.has_changed());
        home.write("own/pegboard.toml", DENY);
        assert!(denies(&loader.load().unwrap()));
    }

    #[test]
    fn a_file_that_has_not_settled_keeps_its_earlier_text() {
        for name in ["own/pegboard.toml", "project/pegboard.toml"] {
            let home = Home::new();
            home.write(name, DENY);
            let mut loader = home.loader().settling_for(Duration::MAX);
            assert!(denies(&loader.load().unwrap()));
            home.write(name, "");
            assert!(!loader.has_changed() && denies(&loader.load().unwrap()));
            fs::remove_file(home.path(name)).unwrap();
            assert!(!loader.has_changed() && denies(&loader.load().unwrap()));
        }
    }

    #[test]
    fn a_file_that_no_longer_parses_keeps_its_earlier_text_while_others_are_followed() {
        let home = Home::new();
        home.write(".cursor/mcp.json", r#"{"mcpServers": {"s": {"command": "s"}}}"#);
        let mut loader = home.loader().settling_for(Duration::ZERO);
        loader.load().unwrap();
        home.write(".cursor/mcp.json", r#"{"mcpServers": {"#);
        home.write("own/pegboard.toml", DENY);
        let config = loader.load().unwrap();
        assert!(denies(&config) && config.servers.len() == 1 && !loader.has_changed());
        assert!(matches!(&config.warnings[..], [warning] if warning.contains("stays in force")));
    }

    #[test]
    fn what_a_server_makes_does_not_change_its_entry() {
        let home = Home::new();
        let entry = format!("servers.s = {{ command = 's', args = [{:?}] }}", home.path("out"));
        home.write("own/pegboard.toml", &entry);
        let mut loader = home.loader();
        let before = loader.load().unwrap().servers;
        home.write("out/data", "");
        assert_eq!(loader.load().unwrap().servers, before);
        assert_ne!(home.loader().load().unwrap().servers, before);
    }
}
