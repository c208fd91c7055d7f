//! Keeping a long-lived process in step with its config files, and with trust.

use std::path::PathBuf;
use std::time::Duration;

use pegboard::adapters::SkillFolders;
use pegboard::config::{Config, ConfigError, GatewaySettings, Loader};
use pegboard::gateway::Gateway;
use pegboard::text::printable;
use pegboard::toolkit::Configuration;
use pegboard::{Builder, ServerSpec};

use crate::wiring::{apply_own_defaults, untrusted_files};

/// How long a file must stay as it is before a gateway takes it. With one [`POLL`] to see the
/// change and another to take it, that is well within two seconds.
pub(crate) const SETTLING: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(200);

pub(crate) struct Follower {
    loader: Loader,
    current: Configuration,
    /// The `[gateway]` table, which is no part of a `Configuration`.
    gateway: GatewaySettings,
    /// With `--via`, no server comes from a file.
    follows_servers: bool,
    skill_dirs: Vec<PathBuf>,
    /// The server of those folders. It and the next are kept, since a new one would count as a change.
    local_skills: Option<ServerSpec>,
    /// Those that come from no file, such as `demo`.
    fixed_servers: Vec<ServerSpec>,
    /// What has been said of the files as they are.
    warnings: Vec<String>,
}

impl Follower {
    /// `config` is what `loader` gave last. `builder` was given that, and then any other servers.
    pub(crate) fn new(loader: Loader, config: &Config, builder: &Builder, is_via: bool) -> Self {
        let current = builder.clone().configuration();
        let from_files = if is_via { 0 } else { config.servers.len() };
        let mut others = current.servers.iter().skip(from_files).cloned();
        let has_skills = !is_via && !config.skill_dirs.is_empty();
        Self {
            loader,
            gateway: config.gateway.clone(),
            follows_servers: !is_via,
            skill_dirs: config.skill_dirs.clone(),
            local_skills: if has_skills { others.next() } else { None },
            fixed_servers: others.collect(),
            warnings: warnings_of(config),
            current,
        }
    }

    /// What to `reconfigure` with, if the files now say something else. It blocks, though only for
    /// their metadata while none has changed. A mistake in them is logged, once.
    pub(crate) fn next(&mut self) -> Option<Configuration> {
        self.reload().unwrap_or_else(|error| {
            self.warn_once(vec![format!("{error}. The config stays as it was.")]);
            None
        })
    }

    fn reload(&mut self) -> Result<Option<Configuration>, ConfigError> {
        if !self.loader.has_changed() {
            return Ok(None);
        }
        let config = self.loader.load()?;
        self.warn_once(warnings_of(&config));
        self.gateway = config.gateway.clone();
        let next = self.configuration(config);
        if next == self.current {
            return Ok(None);
        }
        tracing::info!("the config has changed");
        self.current = next.clone();
        Ok(Some(next))
    }

    /// Gives `gateway` each new config, and `on_settings` each new `[gateway]`, until this is dropped.
    pub(crate) async fn follow(mut self, gateway: Gateway, on_settings: impl Fn(&GatewaySettings)) {
        let mut settings = self.gateway.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let reloading = tokio::task::spawn_blocking(move || (self.next(), self));
            let Ok((next, follower)) = reloading.await else { return };
            self = follower;
            if self.gateway != settings {
                settings = self.gateway.clone();
                on_settings(&settings);
            }
            if let Some(configuration) = next {
                gateway.reconfigure(configuration);
            }
        }
    }

    fn configuration(&mut self, mut config: Config) -> Configuration {
        apply_own_defaults(&mut config);
        let skill_dirs = std::mem::take(&mut config.skill_dirs);
        if !self.follows_servers {
            config.servers.clear();
        } else if skill_dirs != self.skill_dirs {
            self.local_skills = (!skill_dirs.is_empty())
                .then(|| ServerSpec::local_skills(SkillFolders::new(&skill_dirs)));
            self.skill_dirs = skill_dirs;
        }
        let mut configuration = pegboard::builder().config(config).configuration();
        configuration.servers.extend(self.local_skills.iter().chain(&self.fixed_servers).cloned());
        configuration
    }

    fn warn_once(&mut self, warnings: Vec<String>) {
        for warning in warnings.iter().filter(|warning| !self.warnings.contains(warning)) {
            tracing::warn!("{}", printable(warning));
        }
        self.warnings = warnings;
    }
}

fn warnings_of(config: &Config) -> Vec<String> {
    config.warnings.iter().cloned().chain(untrusted_files(config)).collect()
}
