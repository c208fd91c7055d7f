//! Agent Skills, as the extension `io.modelcontextprotocol/skills` serves them.
//!
//! A [`Skill`] is a manifest that has been checked to be safe, and a [`VerifiedSkill`] is one with
//! every file checked against it. Neither can be made any other way, so a store that takes only
//! the second never sees an unchecked path or byte. Start from [`Toolkit::skills`](crate::Toolkit::skills).

mod document;
mod installed;
mod library;
mod manifest;
mod uri;

pub use document::SkillDocument;
pub use installed::InstalledSkill;
pub(crate) use installed::{Installer, differing};
pub(crate) use library::{Library, SOURCE_FIELD};
pub(crate) use manifest::Entry;
#[cfg(any(test, feature = "testing"))]
pub(crate) use manifest::digest_of;
pub use manifest::{Skill, SkillFile, VerifiedSkill};
pub use uri::{SkillPath, SkillRoot, SkillUri};

pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/skills";
/// The file that makes a folder a skill.
pub const MAIN_FILE: &str = "SKILL.md";

/// Why a skill, or one of its files, can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} {}", crate::text::one_line(.file, 300), crate::text::one_line(.reason, 500))]
#[non_exhaustive]
pub struct SkillError {
    /// The file's path or URI.
    pub file: String,
    /// What is wrong with it.
    pub reason: String,
}

impl SkillError {
    pub(crate) fn new(file: impl ToString, reason: impl Into<String>) -> Self {
        Self { file: file.to_string(), reason: reason.into() }
    }
}
