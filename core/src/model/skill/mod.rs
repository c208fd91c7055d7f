//! A skill's manifest, paths and SKILL.md, each of which is checked as it is made.

mod document;
mod manifest;
pub(crate) mod receipt;
mod uri;

pub use document::SkillDocument;
pub(crate) use manifest::{Entry, UNUSABLE_FIELD, check_limits, digest_of};
pub use manifest::{Skill, SkillFile, VerifiedSkill};
pub use uri::{SkillPath, SkillRoot, SkillUri};
pub(crate) use uri::{check_name, encode};

/// The label of the server that stands for local skills.
pub(crate) const LOCAL: &str = "local";
/// The member of a `skills/get` result that says where the skill is kept. It is beside the entry
/// and not in it, so a gateway doesn't pass it on.
pub(crate) const SOURCE_FIELD: &str = "pegboardSource";
pub(crate) const EXTENSION: &str = "io.modelcontextprotocol/skills";
/// The file that makes a folder a skill.
pub const MAIN_FILE: &str = "SKILL.md";

/// Why a skill, or one of its files, can't be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{} {}", crate::base::text::one_line(.file, 300), crate::base::text::one_line(.reason, 500))]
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
