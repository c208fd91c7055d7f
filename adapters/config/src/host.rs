//! The programs that Pegboard can be installed in.

use std::fmt;

use crate::client::Client;

/// A program that starts MCP servers, and that Pegboard can serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Host {
    /// Claude Code.
    ClaudeCode,
    /// Claude Desktop.
    ClaudeDesktop,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
    /// opencode.
    Opencode,
    /// Cursor.
    Cursor,
    /// VS Code.
    VsCode,
    /// Windsurf.
    Windsurf,
    /// Zed.
    Zed,
}

impl Host {
    /// Every host.
    pub const ALL: &[Self] = &[
        Self::ClaudeCode,
        Self::ClaudeDesktop,
        Self::Codex,
        Self::Gemini,
        Self::Opencode,
        Self::Cursor,
        Self::VsCode,
        Self::Windsurf,
        Self::Zed,
    ];

    /// Its name on the command line and in an entry's `from`, such as `claude-code`.
    pub fn as_str(self) -> &'static str {
        self.client().suffix()
    }

    /// The host for which [`as_str`](Self::as_str) gives `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|host| host.as_str() == name)
    }

    pub(crate) fn of(client: Client) -> Option<Self> {
        Self::ALL.iter().copied().find(|host| host.client() == client)
    }

    pub(crate) fn client(self) -> Client {
        match self {
            Self::ClaudeCode => Client::ClaudeCode,
            Self::ClaudeDesktop => Client::ClaudeDesktop,
            Self::Codex => Client::Codex,
            Self::Gemini => Client::Gemini,
            Self::Opencode => Client::Opencode,
            Self::Cursor => Client::Cursor,
            Self::VsCode => Client::VsCode,
            Self::Windsurf => Client::Windsurf,
            Self::Zed => Client::Zed,
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
