//! The clients whose files are read, and where each keeps them.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::Folders;
use crate::variables::Syntax;

/// Of two servers with one name, that of the earlier client keeps it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Client {
    Pegboard,
    ClaudeCode,
    Cursor,
    VsCode,
    Codex,
    Gemini,
    Opencode,
    Zed,
    Windsurf,
    ClaudeDesktop,
    Copilot,
    Cline,
    Antigravity,
    /// Whoever wrote an `mcpServers` file that has no telling name.
    Unknown,
}

use Client::*;

/// Relative to a project's root. A client's later file overrides its earlier one.
pub(crate) const PROJECT_FILES: &[(Client, &str)] = &[
    (Pegboard, crate::folders::FILE_NAME),
    (ClaudeCode, ".mcp.json"),
    (ClaudeCode, ".claude/settings.json"),
    (ClaudeCode, ".claude/settings.local.json"),
    (Cursor, ".cursor/mcp.json"),
    (VsCode, ".vscode/mcp.json"),
    (Codex, ".codex/config.toml"),
    (Gemini, ".gemini/settings.json"),
    (Opencode, "opencode.json"),
    (Opencode, "opencode.jsonc"),
    (Zed, ".zed/settings.json"),
    (Windsurf, ".devin/mcp_config.json"),
];

/// These don't say where a project is, and they are read after the others.
pub(crate) const OPENCODE_FOLDER: &str = ".opencode";
pub(crate) const OPENCODE_FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
pub(crate) const GEMINI_VARIABLES: &str = ".gemini/.env";

/// Claude Desktop from the Microsoft Store keeps its files in here.
const MSIX_PACKAGE: &str = "Claude_pzs8sxrjxfjjc";
const CLINE_FILE: &str = "cline_mcp_settings.json";

/// Where `variable` has moved something to, or else its `usual` place.
pub(crate) fn moved(folders: &Folders, variable: &str, usual: PathBuf) -> PathBuf {
    match env::var_os(variable) {
        // The variables describe this process's user, and no other.
        Some(path) if !path.is_empty() && folders.home == env::home_dir() => path.into(),
        _ => usual,
    }
}

/// Whether the servers of this file [rank last](pegboard_core::ServerSpec::secondary).
pub(crate) fn is_secondary(client: Client, path: &Path) -> bool {
    match client {
        Copilot | Cline | Antigravity => true,
        Opencode => path.parent().is_some_and(|folder| folder.ends_with(OPENCODE_FOLDER)),
        ClaudeDesktop => path.iter().any(|part| part == MSIX_PACKAGE),
        _ => false,
    }
}

pub(crate) fn user_files(folders: &Folders) -> Vec<(Client, PathBuf)> {
    let mut files = vec![(Pegboard, folders.user_file())];
    let Some(home) = &folders.home else { return files };
    let moved = |variable, usual| moved(folders, variable, usual);
    let xdg = moved("XDG_CONFIG_HOME", home.join(".config"));
    let platform =
        if cfg!(windows) { moved("APPDATA", home.join("AppData/Roaming")) } else { xdg.clone() };
    let apps = if cfg!(target_os = "macos") {
        home.join("Library/Application Support")
    } else {
        platform.clone()
    };
    files.extend([
        (ClaudeCode, moved("CLAUDE_CONFIG_DIR", home.to_owned()).join(".claude.json")),
        (ClaudeCode, moved("CLAUDE_CONFIG_DIR", home.join(".claude")).join("settings.json")),
        (Cursor, home.join(".cursor/mcp.json")),
        (VsCode, apps.join("Code/User/mcp.json")),
        (Codex, moved("CODEX_HOME", home.join(".codex")).join("config.toml")),
        (Gemini, home.join(".gemini/settings.json")),
        (Opencode, xdg.join("opencode/opencode.json")),
        (Opencode, xdg.join("opencode/opencode.jsonc")),
        (Zed, platform.join("zed/settings.json")),
        (Windsurf, home.join(".codeium/windsurf/mcp_config.json")),
        (Windsurf, xdg.join("devin/mcp_config.json")),
        (ClaudeDesktop, apps.join("Claude/claude_desktop_config.json")),
        (Copilot, moved("COPILOT_HOME", home.join(".copilot")).join("mcp-config.json")),
        (
            Cline,
            apps.join("Code/User/globalStorage/saoudrizwan.claude-dev/settings").join(CLINE_FILE),
        ),
        (Cline, home.join(".cline/data/settings").join(CLINE_FILE)),
        (Antigravity, home.join(".gemini/antigravity/mcp_config.json")),
        (Antigravity, home.join(".gemini/config/mcp_config.json")),
    ]);
    if cfg!(windows) {
        let package =
            moved("LOCALAPPDATA", home.join("AppData/Local")).join("Packages").join(MSIX_PACKAGE);
        files.push((
            ClaudeDesktop,
            package.join("LocalCache/Roaming/Claude/claude_desktop_config.json"),
        ));
    }
    files
}

impl Client {
    /// What tells its server from another client's of the same name.
    pub(crate) fn suffix(self) -> &'static str {
        match self {
            Pegboard | Unknown => "project",
            ClaudeCode => "claude-code",
            Cursor => "cursor",
            VsCode => "vscode",
            Codex => "codex",
            Gemini => "gemini",
            Opencode => "opencode",
            Zed => "zed",
            Windsurf => "windsurf",
            ClaudeDesktop => "claude-desktop",
            Copilot => "copilot",
            Cline => "cline",
            Antigravity => "antigravity",
        }
    }

    /// The key that holds its servers.
    pub(crate) fn root_key(self) -> &'static str {
        match self {
            Pegboard | VsCode => "servers",
            Codex => "mcp_servers",
            Opencode => "mcp",
            Zed => "context_servers",
            ClaudeCode | Cursor | Gemini | Windsurf | ClaudeDesktop | Copilot | Cline
            | Antigravity | Unknown => "mcpServers",
        }
    }

    pub(crate) fn syntax(self) -> Syntax {
        match self {
            Pegboard | ClaudeCode => Syntax::Braces,
            Cursor | VsCode | Windsurf | Cline | Antigravity => Syntax::Editor,
            Unknown => Syntax::BracesOrEditor,
            Gemini | Copilot => Syntax::Shell,
            Opencode => Syntax::Opencode,
            Codex | Zed | ClaudeDesktop => Syntax::Literal,
        }
    }

    /// Whether an unset variable in a command is an empty text to it.
    pub(crate) fn blanks_unset_variables(self) -> bool {
        matches!(self, VsCode | Opencode)
    }

    /// Whose file the user named, by its keys and then by its name.
    pub(crate) fn of_file(path: &Path, document: &Value) -> Option<Self> {
        let has = |client: &Self| document.get(client.root_key()).is_some();
        if crate::document::is_toml(path) {
            let codex_keys =
                ["mcp_servers", "model", "model_provider", "approval_policy", "projects"];
            let has_codex_key = codex_keys.iter().any(|key| document.get(key).is_some());
            let has_own_key =
                ["servers", "policy", "limits"].iter().any(|key| document.get(key).is_some());
            let looks_like_codex = has_codex_key || path.ends_with(".codex/config.toml");
            return Some(if has(&Codex) || (looks_like_codex && !has_own_key) {
                Codex
            } else {
                Pegboard
            });
        }
        let Some(servers) = document.get(Unknown.root_key()) else {
            return [VsCode, Zed, Opencode]
                .into_iter()
                .find(has)
                .or(document.get("projects").map(|_| ClaudeCode))
                .or_else(|| Self::of_settings(path));
        };
        let mut keys =
            crate::members::pairs(servers).flat_map(|(_, entry)| crate::members::pairs(entry));
        let is_gemini =
            keys.any(|(key, _)| matches!(key, "httpUrl" | "includeTools" | "excludeTools"));
        Some(if is_gemini || path.ends_with(".gemini/settings.json") {
            Gemini
        } else if path.ends_with("claude_desktop_config.json") {
            ClaudeDesktop
        } else {
            Unknown
        })
    }

    /// Whose general settings these are. They need not have any servers.
    fn of_settings(path: &Path) -> Option<Self> {
        let names = [
            (ClaudeCode, ".claude.json"),
            (Gemini, ".gemini/settings.json"),
            (Opencode, "opencode.json"),
            (Opencode, "opencode.jsonc"),
            (Zed, "zed/settings.json"),
            (Zed, ".zed/settings.json"),
            (ClaudeDesktop, "claude_desktop_config.json"),
        ];
        names.into_iter().find(|(_, name)| path.ends_with(name)).map(|(client, _)| client)
    }

    /// Whose units and habits the file has. One that the user named may tell by its name.
    pub(crate) fn writer_of(self, path: &Path) -> Self {
        match self {
            Unknown if path.ends_with(".cursor/mcp.json") => Cursor,
            Unknown if path.ends_with(CLINE_FILE) => Cline,
            Unknown if path.ends_with("mcp-config.json") => Copilot,
            client => client,
        }
    }
}
