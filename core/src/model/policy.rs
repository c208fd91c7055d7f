//! Which tools may be used.

use wildmatch::WildMatch;

use super::globs::Globs;

/// Globs over `server/tool`, in which `*` is any text and `?` is any one character.
///
/// `deny` beats `ask`, which beats `allow`. A tool that no glob matches is allowed if it is marked
/// read-only, and otherwise [`writes`](Self::writes) decides. Denying `server/*` hides the whole
/// server.
///
/// ```
/// use pegboard_core::{Access, Policy};
///
/// let policy = Policy::new().writes(Access::Ask).allow(["notes/*"]).deny(["*/delete_*"]);
/// assert_eq!(policy.access("notes/append", false), Access::Allow);
/// assert_eq!(policy.access("files/read", true), Access::Allow);
/// assert_eq!(policy.access("files/write", false), Access::Ask);
/// assert_eq!(policy.access("notes/delete_all", false), Access::Deny);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Policy {
    allow: Globs,
    ask: Globs,
    deny: Globs,
    /// The punctuation that stays in the other spelling of a name, if the globs may use one.
    kept_punctuation: Option<String>,
    writes: Access,
    others: Access,
    changed: OnChange,
    /// Further policies, of which the strictest answer counts.
    also: Vec<Policy>,
}

/// Whether a tool may be used. The stricter compares greater.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Access {
    /// It may.
    #[default]
    Allow,
    /// Each call needs a person's approval.
    Ask,
    /// It may not.
    Deny,
}

/// What becomes of a tool that is new or changed since its server was pinned, until that is accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum OnChange {
    /// It may be used, with a warning.
    #[default]
    Warn,
    /// It is hidden, and refused.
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
        for glob in globs {
            self.allow.add(WildMatch::new(glob.as_ref()));
        }
        self
    }

    /// Makes each call of the matching tools wait for a person's approval. Case is ignored.
    #[must_use]
    pub fn ask(mut self, globs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for glob in globs {
            self.ask.add(WildMatch::new_case_insensitive(glob.as_ref()));
        }
        self
    }

    /// Forbids the matching tools. Case is ignored, so that a wrong capital can't leave one allowed.
    #[must_use]
    pub fn deny(mut self, globs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        for glob in globs {
            self.deny.add(WildMatch::new_case_insensitive(glob.as_ref()));
        }
        self
    }

    /// Decides for tools that no list names and that aren't marked read-only.
    #[must_use]
    pub fn writes(self, writes: Access) -> Self {
        Self { writes, ..self }
    }

    /// Decides for every tool that no list names, read-only or not. With [`Access::Deny`], `allow`
    /// becomes the list of the only tools that may be used.
    #[must_use]
    pub fn others(self, others: Access) -> Self {
        Self { others, ..self }
    }

    /// Decides for tools that [need a review](crate::ToolDefinition::needs_review), whatever list names them.
    #[must_use]
    pub fn changed(self, changed: OnChange) -> Self {
        Self { changed, ..self }
    }

    /// Lets its globs also match a name as a host spells it for a model: with `_` for each character
    /// but ASCII letters, digits and those in `kept`. It doesn't reach a policy given to [`and`](Self::and).
    ///
    /// ```
    /// use pegboard_core::{Access, Policy};
    ///
    /// let filter = Policy::new().deny(["admin_delete"]).or_underscored("-");
    /// assert_eq!(filter.access("admin.delete", false), Access::Deny);
    /// assert_eq!(filter.access("admin-delete", false), Access::Allow);
    /// ```
    #[must_use]
    pub fn or_underscored(self, kept: &str) -> Self {
        Self { kept_punctuation: Some(kept.to_owned()), ..self }
    }

    /// Permits only what both permit, so that adding a policy never loosens one.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        if !other.is_open() {
            self.also.push(other);
        }
        self
    }

    /// Whether the tool `server/tool` may be used.
    pub fn access(&self, full_name: &str, read_only: bool) -> Access {
        self.access_by_any_of(&[full_name], read_only)
    }

    /// Like [`Self::access`], for a tool with several full names. A server whose label was derived
    /// also goes by the name in its config.
    pub(crate) fn access_by_any_of(&self, aliases: &[&str], read_only: bool) -> Access {
        let respelled: Vec<String> = match &self.kept_punctuation {
            Some(kept) => aliases.iter().map(|name| underscored(name, kept)).collect(),
            None => Vec::new(),
        };
        let is_in = |globs: &Globs| {
            let mut names = aliases.iter().copied().chain(respelled.iter().map(String::as_str));
            names.any(|name| globs.matching(name).next().is_some())
        };
        let mut access = if is_in(&self.deny) {
            Access::Deny
        } else if is_in(&self.ask) {
            Access::Ask
        } else if is_in(&self.allow) {
            Access::Allow
        } else if read_only {
            self.others
        } else {
            self.writes.max(self.others)
        };
        for other in &self.also {
            access = access.max(other.access_by_any_of(aliases, read_only));
        }
        access
    }

    /// Whether it allows every tool, whatever its name.
    pub(crate) fn is_open(&self) -> bool {
        self.deny.is_empty()
            && self.ask.is_empty()
            && self.writes.max(self.others) == Access::Allow
            && self.changed == OnChange::Warn
            && self.also.iter().all(Self::is_open)
    }

    pub(crate) fn denies_changed(&self) -> bool {
        self.changed == OnChange::Deny || self.also.iter().any(Self::denies_changed)
    }

    /// Whether every tool that `server` could ever have is denied.
    pub(crate) fn hides(&self, server: &str) -> bool {
        let prefix = format!("{server}/");
        self.deny.matching(&prefix).any(|glob| glob.pattern_chars().ends_with(&['*']))
            || self.also.iter().any(|other| other.hides(server))
    }
}

fn underscored(name: &str, kept: &str) -> String {
    let mut spelled = String::with_capacity(name.len());
    for character in name.chars() {
        if character.is_ascii_alphanumeric() || kept.contains(character) {
            spelled.push(character);
        } else {
            // The hosts are JavaScript, to which an emoji is two characters.
            spelled.extend(std::iter::repeat_n('_', character.len_utf16()));
        }
    }
    spelled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_layer_cannot_loosen_the_first() {
        let user = Policy::new().deny(["files/move_*"]).writes(Access::Deny);
        let both = user.and(Policy::new().allow(["*"]).deny(["web/*"]));
        assert_eq!(both.access("files/move_file", true), Access::Deny);
        assert_eq!(both.access("files/write", false), Access::Deny);
        assert_eq!(both.access("web/a/b", true), Access::Deny);
        assert_eq!(both.access("files/read", true), Access::Allow);
        assert_eq!(
            both.and(Policy::new().allow(["*"]).ask(["FILES/*"])).access("files/read", true),
            Access::Ask
        );
    }

    #[test]
    fn only_a_glob_that_covers_every_tool_hides_a_server() {
        let hides = |glob| Policy::new().deny([glob]).hides("files");
        assert!(["files/*", "Files/*", "*", "*/*", "fi*"].into_iter().all(hides));
        assert!(!["files/m*", "files/", "files/*x", "file/*", "*/delete*"].into_iter().any(hides));
    }
}
