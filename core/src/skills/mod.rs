//! Agent Skills, as the extension `io.modelcontextprotocol/skills` serves them.
//!
//! A [`Skill`] is a manifest that has been checked to be safe, and a [`VerifiedSkill`] is one with
//! every file checked against it. Neither can be made any other way, so a store that takes only
//! the second never sees an unchecked path or byte.
//!
//! Start from [`Toolkit::skills`](crate::Toolkit::skills).

mod installed;

pub use installed::InstalledSkill;
pub(crate) use installed::{Installer, differing};

pub use crate::model::skill::{
    MAIN_FILE, Skill, SkillDocument, SkillError, SkillFile, SkillPath, SkillRoot, SkillUri,
    VerifiedSkill,
};
