//! Where skills of one's own come from.

use std::io;
use std::sync::Arc;

use crate::model::skill::SkillPath;

/// Folders that have a SKILL.md. Its methods may block.
pub trait SkillSource: Send + Sync + 'static {
    /// Each folder's place, in words that a person would know it by, or why somewhere can't be searched.
    fn find(&self) -> Vec<io::Result<String>>;

    /// The path and size of the files at `place`, in order, and no more than `most` of them.
    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>>;

    /// One of those files. It is an error if it is longer than `most` bytes.
    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>>;

    /// One name for `place`, however it was reached: on a disk, its canonical path.
    fn real_place(&self, place: &str) -> String {
        place.to_owned()
    }

    /// The receipt that a [`SkillStore`](super::SkillStore) keeps for `place`, if it was pulled there.
    fn receipt_of(&self, _place: &str) -> Option<Vec<u8>> {
        None
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: SkillSource + ?Sized> SkillSource for Arc<T> {
    fn find(&self) -> Vec<io::Result<String>> {
        (**self).find()
    }

    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>> {
        (**self).files(place, most)
    }

    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>> {
        (**self).read(place, path, most)
    }

    fn real_place(&self, place: &str) -> String {
        (**self).real_place(place)
    }

    fn receipt_of(&self, place: &str) -> Option<Vec<u8>> {
        (**self).receipt_of(place)
    }
}
