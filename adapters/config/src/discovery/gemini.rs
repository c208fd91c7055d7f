//! The rest of Gemini CLI's files: its extensions, switches, policies and variables.

use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};

use pegboard_core::text::one_line;
use serde_json::Value;
use wildmatch::WildMatch;

use super::{Discovery, LEFT_OUT};
use crate::ConfigError;
use crate::client::{self, Client::Gemini, GEMINI_VARIABLES};
use crate::file::File;
use crate::members::strings;
use crate::rules::{Rules, Standing};
use crate::variables::{Scope, expand_tilde};

impl Discovery<'_> {
    pub(super) fn add_rest_of_gemini(&mut self, home: &Path) {
        if !self.wants(Gemini) {
            return;
        }
        let folder = home.join(".gemini");
        self.add_extensions(&folder.join("extensions"));
        if !self.layers.servers.has_any_of(Gemini) {
            return;
        }
        match self.read_strictly(&folder.join("mcp-server-enablement.json")) {
            Ok(None) => {}
            Ok(Some(switches)) => {
                self.add_gemini_rules(Standing::User, Rules::of_enablement(&switches))
            }
            Err(error) => {
                self.add_gemini_rules(Standing::User, Rules::disabling_all());
                self.warn(
                    &error,
                    "Until it is mended, Gemini CLI's servers are off, as they are there.",
                );
            }
        }
        let system = self.system_folder("gemini-cli", "GeminiCli", r"C:\ProgramData\gemini-cli");
        self.add_system_settings(&system);
        self.add_policies(&system.join("policies"), Standing::Managed);

        // Where the user names other policies, those in the usual folder allow nothing.
        let named = std::mem::take(&mut self.policy_paths);
        let is_replaced = named.iter().any(|(standing, _)| *standing == Standing::User);
        self.add_policies(
            &folder.join("policies"),
            if is_replaced { Standing::TighteningOnly } else { Standing::User },
        );
        for (standing, path) in named {
            self.add_policies(&path, standing);
        }
        self.add_env_files(home);
    }

    pub(super) fn note_policy_paths(&mut self, file: &File, standing: Standing) {
        if file.scope.client != Gemini || standing == Standing::TighteningOnly {
            return;
        }
        for (key, standing) in [("policyPaths", standing), ("adminPolicyPaths", Standing::Managed)]
        {
            for path in strings(&file.document[key]) {
                self.policy_paths.push((standing, self.project.current.join(expand_tilde(path))));
            }
        }
    }

    /// Gemini takes such a file for broken if it is empty, or has a comment.
    fn read_strictly(&self, path: &Path) -> Result<Option<Value>, ConfigError> {
        self.disk.read_if_there(path, |text| match serde_json::from_str::<Value>(&text) {
            Ok(document) if document.is_object() => Ok(document),
            parsed => Err(ConfigError::Invalid {
                path: path.to_owned(),
                line: parsed.as_ref().err().map_or(1, |error| error.line().max(1)),
                column: parsed.err().map_or(1, |error| error.column().max(1)),
                message: "the file must hold one object, in strict JSON".to_owned(),
            }),
        })
    }

    fn add_gemini_rules(&mut self, standing: Standing, rules: Rules) {
        self.layers.servers.add_rules(Gemini, standing, rules);
    }

    /// Gemini checks who can write these files before it starts a server of theirs. We start none.
    fn add_system_settings(&mut self, folder: &Path) {
        let settings = client::moved(
            self.folders,
            "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
            folder.join("settings.json"),
        );
        let defaults = settings.with_file_name("system-defaults.json");
        for path in
            [client::moved(self.folders, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH", defaults), settings]
        {
            let file = match File::usual(&path, self.user_scope(Gemini, &path)) {
                Ok(Some(file)) => file,
                Ok(None) => continue,
                Err(error) => {
                    self.doubt_gemini(&error);
                    continue;
                }
            };
            for entry in &file.layer.entries {
                self.layers.config.warnings.push(format!(
                    "{}: the server `{}` is skipped, since only rules are read from this file.",
                    path.display(),
                    one_line(&entry.name, 200)
                ));
            }
            self.note_policy_paths(&file, Standing::Managed);
            self.layers.servers.add_without_servers(file, Standing::Managed);
        }
    }

    fn add_policies(&mut self, place: &Path, standing: Standing) {
        let is_file = crate::document::is_toml(place);
        for path in if is_file { vec![place.to_owned()] } else { self.files_in(place, "toml") } {
            match self.read(&path) {
                Ok(None) => {}
                Ok(Some(policy)) => {
                    let (rules, warning) = Rules::of_policy(&policy);
                    self.add_gemini_rules(standing, rules);
                    if let Some(warning) = warning {
                        self.layers.config.warnings.push(format!("{}: {warning}", path.display()));
                    }
                }
                Err(error) => self.doubt_gemini(&error),
            }
        }
    }

    fn doubt_gemini(&mut self, error: &ConfigError) {
        self.add_gemini_rules(Standing::TighteningOnly, Rules::unknown());
        self.warn(error, "Until it is mended, calls to Gemini CLI's servers need approval.");
    }

    fn add_env_files(&mut self, home: &Path) {
        for path in [home.join(GEMINI_VARIABLES), home.join(".env")] {
            if let Some(file) = self.open_env_file(&path, self.user_scope(Gemini, &path)) {
                self.add(file, Standing::User);
                break;
            }
        }
        for root in self.project.roots_inwards().filter(|root| *root != home) {
            if let Some(file) =
                self.open_env_file(&root.join(GEMINI_VARIABLES), self.project_scope(Gemini, root))
            {
                self.add_reviewed(file);
            }
        }
    }

    fn open_env_file(&mut self, path: &Path, scope: Scope) -> Option<File> {
        match File::of_variables(path, scope) {
            Ok(file) => file,
            // `.env` is also a usual name for Python's virtual environment.
            Err(_) if path.is_dir() => None,
            Err(error) => {
                self.warn(&error, LEFT_OUT);
                None
            }
        }
    }

    fn add_extensions(&mut self, folder: &Path) {
        let installed = self.disk.list(folder);
        if installed.is_empty() {
            return;
        }
        let switches = match self.read(&folder.join("extension-enablement.json")) {
            Ok(switches) => switches.unwrap_or_default(),
            Err(error) => {
                return self
                    .warn(&error, "Until it is mended, Gemini CLI's extensions are left out.");
            }
        };
        for home in installed {
            let install = self.read_or_warn(&home.join(".gemini-extension-install.json"));
            let root = match install["source"].as_str() {
                Some(source) if install["type"] == "link" => PathBuf::from(source),
                _ => home.clone(),
            };
            let path = root.join("gemini-extension.json");
            let mut manifest = self.read_or_warn(&path);
            let Some(name) = manifest["name"].as_str() else {
                if manifest.is_object() {
                    let warning = format!("{}: it has no `name`. {LEFT_OUT}", path.display());
                    self.layers.config.warnings.push(warning);
                }
                continue;
            };
            if !is_on_in(&self.project.current, &switches[name]["overrides"]) {
                continue;
            }
            self.add_gemini_rules(
                Standing::TighteningOnly,
                Rules::excluding(&manifest["excludeTools"]),
            );
            self.add_policies(&root.join("policies"), Standing::TighteningOnly);
            if self.wants_servers() && manifest["mcpServers"].is_object() {
                let (root, workspace) =
                    (root.to_string_lossy(), self.project.top.to_string_lossy());
                let placeholders = [
                    ("${extensionPath}", &*root),
                    ("${workspacePath}", &*workspace),
                    ("${pathSeparator}", MAIN_SEPARATOR_STR),
                    ("${/}", MAIN_SEPARATOR_STR),
                ];
                fill_in(&mut manifest["mcpServers"], &placeholders);
                let mut scope = self.user_scope(Gemini, &path);
                self.add_extension_settings(&mut scope, &home.join(".env"), &manifest["settings"]);
                self.layers.servers.add_extension(File::of_add_on(
                    &path,
                    &manifest["mcpServers"],
                    scope,
                ));
            }
        }
    }

    /// The user's answers to an extension's questions, but for those that are in the keychain.
    fn add_extension_settings(&mut self, scope: &mut Scope, path: &Path, declared: &Value) {
        let Some(declared) = declared.as_array() else { return };
        let Some(file) = self.open_env_file(path, scope.clone()) else { return };
        for (name, value) in file.variables.fallback {
            if declared.iter().any(|setting| setting["envVar"] == name) {
                scope.added.overriding.insert(name, value);
            }
        }
    }
}

/// Each override is a glob over folders, with `!` in front if it switches off. The last match wins.
fn is_on_in(folder: &Path, overrides: &Value) -> bool {
    let slashed = folder.to_string_lossy().replace('\\', "/");
    let folder = format!("/{}/", slashed.trim_matches('/'));
    let last = strings(overrides)
        .filter(|glob| WildMatch::new(glob.trim_start_matches('!')).matches(&folder))
        .last();
    last.is_none_or(|glob| !glob.starts_with('!'))
}

fn fill_in(value: &mut Value, placeholders: &[(&str, &str)]) {
    match value {
        Value::String(text) => {
            for (placeholder, meant) in placeholders {
                *text = text.replace(placeholder, meant);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill_in(item, placeholders)),
        Value::Object(members) => {
            members.values_mut().for_each(|member| fill_in(member, placeholders))
        }
        _ => {}
    }
}
