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

pub(crate) fn user_files(folders: &Folders) -> Vec<(Client, PathBuf)> {
    let mut files = vec![(Pegboard, folders.user_file())];
    let Some(home) = &folders.home else { return files };
    // The variables describe this process's user, and no other.
    let is_own = folders.home == env::home_dir();
    let moved = |variable, usual: PathBuf| {
        env::var_os(variable).filter(|path| is_own && !path.is_empty()).map_or(usual, PathBuf::from)
    };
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
    ]);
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
        }
    }

    /// The key that holds its servers.
    pub(crate) fn root_key(self) -> &'static str {
        match self {
            Pegboard | VsCode => "servers",
            Codex => "mcp_servers",
            Opencode => "mcp",
            Zed => "context_servers",
            ClaudeCode | Cursor | Gemini | Windsurf | ClaudeDesktop | Unknown => "mcpServers",
        }
    }

    pub(crate) fn syntax(self) -> Syntax {
        match self {
            Pegboard | ClaudeCode => Syntax::Braces,
            Cursor | VsCode | Windsurf => Syntax::Editor,
            Unknown => Syntax::BracesOrEditor,
            Gemini => Syntax::Shell,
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
            return Some(Some(Codex).filter(has).unwrap_or(Pegboard));
        }
        let Some(servers) = document.get(Unknown.root_key()) else {
            return [VsCode, Zed, Opencode]
                .into_iter()
                .find(has)
                .or(document.get("projects").map(|_| ClaudeCode));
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
}
