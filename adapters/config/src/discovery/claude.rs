//! The rest of Claude Code's files: an administrator's, and those of its plugins.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pegboard_core::text::one_line;
use serde_json::Value;

use super::Discovery;
use crate::ConfigError;
use crate::client::{self, Client::ClaudeCode};
use crate::file::File;
use crate::members::pairs;
use crate::rules::{Rules, Standing};
use crate::variables::Added;

const PROJECT_DIR: &str = "CLAUDE_PROJECT_DIR";

/// What the settings' `enabledPlugins` come to, by `plugin@marketplace`.
#[derive(Default)]
pub(super) struct Switches(BTreeMap<String, Switch>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Switch {
    On,
    /// Only a project turns it on, which counts if the user installed it for that project.
    OnIfInstalledHere,
    Off,
}

impl Switches {
    pub(super) fn note(&mut self, file: &File, standing: Standing) {
        if file.scope.client != ClaudeCode {
            return;
        }
        for (id, is_on) in pairs(&file.document["enabledPlugins"]) {
            let switch = self.0.entry(id.to_owned()).or_insert(Switch::Off);
            if *is_on != true {
                *switch = Switch::Off;
            } else if matches!(standing, Standing::User | Standing::Managed) {
                *switch = Switch::On;
            } else if *switch == Switch::Off {
                *switch = Switch::OnIfInstalledHere;
            }
        }
    }
}

impl Discovery<'_> {
    pub(super) fn add_rest_of_claude(&mut self, home: &Path) -> Result<(), ConfigError> {
        if !self.wants(ClaudeCode) {
            return Ok(());
        }
        let managed =
            self.system_folder("claude-code", "ClaudeCode", r"C:\Program Files\ClaudeCode");
        if self.disk.exists(&managed) {
            self.add_managed(&managed)?;
        }
        // Claude Code has set it if it started us.
        let project =
            std::env::var(PROJECT_DIR).unwrap_or_else(|_| self.project.top.display().to_string());
        if self.wants_servers() {
            let folder = client::moved(self.folders, "CLAUDE_CONFIG_DIR", home.join(".claude"));
            self.add_plugins(&folder.join("plugins"), &project);
        }
        let for_the_child = [(PROJECT_DIR.to_owned(), project)].into();
        self.layers.servers.add_variables(
            ClaudeCode,
            Standing::User,
            &Added { for_the_child, ..Added::default() },
        );
        Ok(())
    }

    fn add_managed(&mut self, folder: &Path) -> Result<(), ConfigError> {
        let mut paths = vec![folder.join("managed-settings.json")];
        paths.extend(self.files_in(&folder.join("managed-settings.d"), "json"));
        let servers = folder.join("managed-mcp.json");
        if self.disk.exists(&servers) {
            self.layers.servers.add_rules(
                ClaudeCode,
                Standing::Managed,
                Rules::only_managed_servers(),
            );
            paths.push(servers);
        }
        for path in paths {
            let Some(mut file) = self.open(&path, self.user_scope(ClaudeCode, &path))? else {
                continue;
            };
            for entry in &mut file.layer.entries {
                entry.is_secondary = true;
            }
            self.add(file, Standing::Managed);
        }
        Ok(())
    }

    fn add_plugins(&mut self, folder: &Path, project: &str) {
        let mut switches = std::mem::take(&mut self.plugins).0;
        switches.retain(|_, switch| *switch != Switch::Off);
        if switches.is_empty() {
            return;
        }
        let installed = self.read_or_warn(&folder.join("installed_plugins.json"));
        let marketplaces = self.read_or_warn(&folder.join("known_marketplaces.json"));
        for (id, switch) in switches {
            let Some(install) = self.install_of(&installed["plugins"][&id], switch) else {
                continue;
            };
            let (name, marketplace) = id.split_once('@').unwrap_or((&id, ""));
            let Some(root) = root_of(install, &marketplaces[marketplace]) else { continue };
            let is_unsafe =
                |character: char| !character.is_ascii_alphanumeric() && character != '_';
            let data = folder.join("data").join(id.replace(is_unsafe, "-"));
            let variables = [
                ("CLAUDE_PLUGIN_ROOT".to_owned(), root.display().to_string()),
                ("CLAUDE_PLUGIN_DATA".to_owned(), data.display().to_string()),
                (PROJECT_DIR.to_owned(), project.to_owned()),
            ];
            for (path, servers) in self.servers_of_plugin(&root) {
                let mut scope = self.user_scope(ClaudeCode, &path);
                scope.added.overriding.extend(variables.clone());
                let mut file = File::of_add_on(&path, &servers, scope);
                for entry in &mut file.layer.entries {
                    entry.plugin_name = Some(format!("plugin:{name}:{}", entry.name));
                    if entry.value.to_string().contains("${user_config.") {
                        entry.skipped =
                            Some("it needs its plugin's options, which only Claude Code fills in");
                    }
                }
                self.add(file, Standing::User);
            }
        }
    }

    /// The record of the installation that counts here.
    fn install_of<'v>(&self, installs: &'v Value, switch: Switch) -> Option<&'v Value> {
        // An older version has one record, and no list.
        let installs = installs.as_array().map_or(std::slice::from_ref(installs), Vec::as_slice);
        let here = installs.iter().find(|install| {
            install["projectPath"]
                .as_str()
                .is_some_and(|folder| self.project.keys().contains(&Path::new(folder)))
        });
        if here.is_some() || switch != Switch::On {
            return here;
        }
        installs.iter().find(|install| install["projectPath"].is_null())
    }

    /// Each table of servers, with the file that has it. A later one overrides.
    fn servers_of_plugin(&mut self, root: &Path) -> Vec<(PathBuf, Value)> {
        let usual = root.join(".mcp.json");
        let mut tables = vec![(usual.clone(), self.read_or_warn(&usual))];
        let manifest = root.join(".claude-plugin/plugin.json");
        let declared = &self.read_or_warn(&manifest)["mcpServers"];
        for item in declared.as_array().map_or(std::slice::from_ref(declared), Vec::as_slice) {
            match item.as_str() {
                None => tables.push((manifest.clone(), item.clone())),
                Some(file) if file.ends_with(".json") && !file.contains("://") => {
                    let path = root.join(file.trim_start_matches("./"));
                    if path != usual {
                        tables.push((path.clone(), self.read_or_warn(&path)));
                    }
                }
                Some(bundle) => self.layers.config.warnings.push(format!(
                    "{}: the server in `{}` is skipped, since only Claude Code can unpack it.",
                    manifest.display(),
                    one_line(bundle, 200)
                )),
            }
        }
        // A plugin's file may have its servers at the top.
        for (_, table) in &mut tables {
            if let Some(servers) = table.get_mut("mcpServers") {
                *table = servers.take();
            }
        }
        tables
    }
}

/// A plugin of a marketplace on this machine runs from there, and any other from its copy.
fn root_of(install: &Value, marketplace: &Value) -> Option<PathBuf> {
    if marketplace["source"]["source"] == "directory"
        && let Some(folder) = marketplace["installLocation"].as_str()
        && let Some(relative) = install["entryDeclarations"]["relativeSource"].as_str()
    {
        return Some(Path::new(folder).join(relative).components().collect());
    }
    install["installPath"].as_str().map(PathBuf::from).filter(|root| root.is_absolute())
}
