//! Who is asking, and what they may use.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use wildmatch::WildMatch;

use super::ToolDefinition;

/// A principal and their grants. Cloning is cheap.
///
/// A grant is a glob over permissions, in which `*` is any text and `?` is any one character.
///
/// ```
/// let caller = pegboard_core::server::Caller::new("ci", ["tools/files/read_*"]);
/// assert!(caller.holds("tools/files/read_text_file") && !caller.holds("tools/files/move_file"));
/// ```
#[derive(Debug, Clone)]
pub struct Caller(Arc<Inner>);

#[derive(Debug, Clone)]
struct Inner {
    name: String,
    identity: String,
    description: Option<String>,
    grants: Vec<WildMatch>,
    holds_everything: bool,
    is_read_only: bool,
}

/// The length keeps a name from running into a credential.
fn identity(name: &str, credential: &str) -> String {
    format!("{}:{name}{credential}", name.len())
}

impl Caller {
    pub(crate) const OWNER: &str = "owner";

    /// The principal `name`.
    pub fn new(name: impl Into<String>, grants: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let name = name.into();
        let grants: Vec<_> = grants.into_iter().map(|glob| WildMatch::new(glob.as_ref())).collect();
        let holds_everything = grants.iter().any(|grant| grant.pattern_chars() == ['*']);
        let identity = identity(&name, "");
        Self(Arc::new(Inner {
            name,
            identity,
            description: None,
            grants,
            holds_everything,
            is_read_only: false,
        }))
    }

    /// Says which credential they came with, so that a later holder of the name doesn't inherit their
    /// sessions, signed state or isolated servers. `id` is no secret, and is the same on every replica.
    #[must_use]
    pub fn with_credential(mut self, id: &str) -> Self {
        let inner = Arc::make_mut(&mut self.0);
        inner.identity = identity(&inner.name, id);
        self
    }

    /// Says who they are, such as by an email address, to a person who approves their call. It
    /// decides nothing.
    #[must_use]
    pub fn description(mut self, text: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).description = Some(text.into());
        self
    }

    /// Their [`description`](Self::description), if they have one.
    pub fn get_description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    /// Narrows the tools that they are granted to those that are marked read-only, and don't
    /// [need a review](ToolDefinition::needs_review). The others look absent. Grants of anything but tools apply as they are written.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        Arc::make_mut(&mut self.0).is_read_only = true;
        self
    }

    /// Whether they reach only [read-only](Self::read_only) tools.
    pub fn is_read_only(&self) -> bool {
        self.0.is_read_only
    }

    /// Whether `tool` is of a kind that they may use, if it is granted.
    pub(crate) fn may_reach(&self, tool: &ToolDefinition) -> bool {
        !self.0.is_read_only || tool.is_pinned_as_read_only()
    }

    /// What anything that is kept for them is bound to.
    pub(crate) fn identity(&self) -> &str {
        &self.0.identity
    }

    /// Their identity as a number, for counting what they use. It differs between builds.
    pub(crate) fn key(&self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one(self.identity())
    }

    /// The principal `owner`, who holds every permission.
    pub fn owner() -> Self {
        Self::new(Self::OWNER, ["*"])
    }

    /// The principal's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Their grants.
    pub fn grants(&self) -> Vec<String> {
        self.0.grants.iter().map(WildMatch::pattern).collect()
    }

    /// Whether a grant covers `permission`.
    pub fn holds(&self, permission: &str) -> bool {
        self.0.grants.iter().any(|grant| grant.matches(permission))
    }

    /// Where there is an owner, as on stdio, every caller is the owner.
    pub(crate) fn is_owner(&self) -> bool {
        self.name() == Self::OWNER && self.holds_everything()
    }

    /// Spares building a permission's name for the owner.
    pub(crate) fn holds_everything(&self) -> bool {
        self.0.holds_everything
    }

    pub(crate) fn holds_nothing(&self) -> bool {
        self.0.grants.is_empty()
    }

    /// Whether they have lost none of the grants that they had as `earlier`. An issuer's next token
    /// for one subject may grant less.
    pub(crate) fn keeps_grants_of(&self, earlier: &Self) -> bool {
        self.holds_everything() || earlier.0.grants.iter().all(|old| self.0.grants.contains(old))
    }

    /// Whether a grant could cover some permission that starts with `prefix`.
    pub(crate) fn may_hold_under(&self, prefix: &str) -> bool {
        // If the start of a glob matches the prefix, the rest of it can match what follows.
        let has_matching_start = |glob: String| {
            glob.char_indices()
                .any(|(at, last)| WildMatch::new(&glob[..at + last.len_utf8()]).matches(prefix))
        };
        self.0.grants.iter().map(WildMatch::pattern).any(has_matching_start)
    }
}
