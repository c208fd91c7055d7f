//! Which tools may be used.

use wildmatch::WildMatch;

/// Globs over `server/tool`, in which `*` is any text and `?` is any one character.
///
/// `deny` beats `allow`. A tool that neither names is allowed if it is marked read-only, and
/// otherwise as [`writes`](Self::writes) says. Denying `server/*` hides the whole server.
///
/// ```
/// use pegboard_core::toolkit::{Policy, Writes};
///
/// let policy = Policy::new().writes(Writes::Deny).allow(["notes/*"]).deny(["*/delete_*"]);
/// assert!(policy.permits("notes/append", false));
/// assert!(policy.permits("files/read", true));
/// assert!(!policy.permits("files/write", false));
/// assert!(!policy.permits("notes/delete_all", false));
/// ```
#[derive(Debug, Clone, Default)]
pub struct Policy {
    allow: Vec<WildMatch>,
    deny: Vec<WildMatch>,
    writes: Writes,
    also: Vec<Policy>,
}

/// What happens to a tool that no list names and that isn't marked read-only.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Writes {
    /// It may be used.
    #[default]
    Allow,
    /// It may not.
    Deny,
}

impl Policy {
    /// A policy that permits everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Exempts the matching tools from [`writes`](Self::writes).
    #[must_use]
    pub fn allow(mut self, globs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.allow.extend(globs.into_iter().map(|glob| WildMatch::new(glob.as_ref())));
        self
    }

    /// Forbids the matching tools. Case is ignored, since a slip here would fail silently.
    #[must_use]
    pub fn deny(mut self, globs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.deny
            .extend(globs.into_iter().map(|glob| WildMatch::new_case_insensitive(glob.as_ref())));
        self
    }

    /// Decides for tools that no list names and that aren't marked read-only.
    #[must_use]
    pub fn writes(self, writes: Writes) -> Self {
        Self { writes, ..self }
    }

    /// Permits only what both permit, so that adding a policy never loosens one.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.also.push(other);
        self
    }

    /// Whether the tool `server/tool` may be used.
    pub fn permits(&self, full_name: &str, read_only: bool) -> bool {
        self.permits_any_of(&[full_name], read_only)
    }

    /// A server whose label was derived also goes by the name in its config.
    pub(super) fn permits_any_of(&self, aliases: &[&str], read_only: bool) -> bool {
        let names = |globs: &[WildMatch]| {
            globs.iter().any(|glob| aliases.iter().any(|name| glob.matches(name)))
        };
        !names(&self.deny)
            && (read_only || self.writes == Writes::Allow || names(&self.allow))
            && self.also.iter().all(|other| other.permits_any_of(aliases, read_only))
    }

    /// Whether every tool that `server` could ever have is denied.
    pub(super) fn hides(&self, server: &str) -> bool {
        let prefix = format!("{server}/");
        self.deny.iter().any(|glob| glob.pattern_chars().ends_with(&['*']) && glob.matches(&prefix))
            || self.also.iter().any(|other| other.hides(server))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_layer_cannot_loosen_the_first() {
        let user = Policy::new().deny(["files/move_*"]).writes(Writes::Deny);
        let both = user.and(Policy::new().allow(["*"]).deny(["web/*"]));
        assert!(!both.permits("files/move_file", true));
        assert!(!both.permits("files/write", false));
        assert!(!both.permits("web/a/b", true));
        assert!(both.permits("files/read", true));
    }

    #[test]
    fn only_a_glob_that_covers_every_tool_hides_a_server() {
        let hides = |glob| Policy::new().deny([glob]).hides("files");
        assert!(["files/*", "Files/*", "*", "*/*", "fi*"].into_iter().all(hides));
        assert!(!["files/m*", "files/", "files/*x", "file/*", "*/delete*"].into_iter().any(hides));
    }
}
