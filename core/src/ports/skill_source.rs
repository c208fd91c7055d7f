//! Where skills of one's own come from.

use std::io;

use crate::skills::SkillPath;

/// Folders that have a SKILL.md. Its methods may block.
pub trait SkillSource: Send + Sync + 'static {
    /// Each folder's place, in words that a person would know it by, or why somewhere can't be searched.
    fn find(&self) -> Vec<io::Result<String>>;

    /// The path and size of the files at `place`, in order, and no more than `most` of them.
    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>>;

    /// One of those files. It is an error if it is longer than `most` bytes.
    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>>;
}
