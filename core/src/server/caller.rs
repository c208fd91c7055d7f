//! Who is asking, and what they may use.

use std::sync::Arc;

use wildmatch::WildMatch;

/// A principal and their grants. Cloning is cheap.
///
/// A grant is a glob over permissions, in which `*` is any text and `?` is any one character.
///
/// ```
/// let caller = pegboard_core::server::Caller::new("ci", ["tools/files/read_*"]);
/// assert!(caller.holds("tools/files/read_text_file") && !caller.holds("tools/files/move_file"));
/// ```
#[derive(Debug, Clone)]
pub struct Caller(Arc<(String, Vec<WildMatch>)>);

impl Caller {
    pub(crate) const OWNER: &str = "owner";

    /// The principal `name`.
    pub fn new(name: impl Into<String>, grants: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(Arc::new((
            name.into(),
            grants.into_iter().map(|glob| WildMatch::new(glob.as_ref())).collect(),
        )))
    }

    /// The principal `owner`, who holds every permission.
    pub fn owner() -> Self {
        Self::new(Self::OWNER, ["*"])
    }

    /// The principal's name.
    pub fn name(&self) -> &str {
        &self.0.0
    }

    /// Their grants.
    pub fn grants(&self) -> Vec<String> {
        self.0.1.iter().map(WildMatch::pattern).collect()
    }

    /// Whether a grant covers `permission`.
    pub fn holds(&self, permission: &str) -> bool {
        self.0.1.iter().any(|grant| grant.matches(permission))
    }

    /// Whether a grant could cover some permission that starts with `prefix`.
    #[cfg(feature = "gateway")]
    pub(crate) fn may_hold_under(&self, prefix: &str) -> bool {
        let starts_so = |glob: String| {
            glob.char_indices()
                .any(|(at, last)| WildMatch::new(&glob[..at + last.len_utf8()]).matches(prefix))
        };
        self.0.1.iter().map(WildMatch::pattern).any(starts_so)
    }
}
