//! Where pulled skills are kept.

use std::io;
use std::sync::Arc;

use super::RecordLock;
use crate::model::skill::{SkillPath, VerifiedSkill};

/// Each path in a folder, with its size if it is a regular file.
pub type FolderListing = Vec<(String, Option<u64>)>;

/// Keeps each pulled skill in a folder, with a receipt that records what was pulled.
///
/// People may edit the folders too. Core decides whether one may be replaced, and a store only has
/// to replace it atomically. Its methods may block.
///
/// This one is empty and read-only, which switches pulling off:
///
/// ```
/// use std::io::{self, ErrorKind};
/// use pegboard_core::ports::{FolderListing, RecordLock, SkillStore};
/// use pegboard_core::skills::{SkillPath, VerifiedSkill};
///
/// struct NoSkills;
///
/// impl SkillStore for NoSkills {
///     fn lock(&self) -> io::Result<RecordLock> {
///         Ok(RecordLock::new(()))
///     }
///
///     fn names(&self) -> io::Result<Vec<String>> {
///         Ok(Vec::new())
///     }
///
///     fn receipt(&self, _name: &str) -> io::Result<Option<Vec<u8>>> {
///         Ok(None)
///     }
///
///     fn put_receipt(&self, _name: &str, _receipt: &[u8]) -> io::Result<()> {
///         Err(ErrorKind::ReadOnlyFilesystem.into())
///     }
///
///     fn files(&self, _name: &str) -> io::Result<Option<FolderListing>> {
///         Ok(None)
///     }
///
///     fn read(&self, _name: &str, _path: &SkillPath) -> io::Result<Vec<u8>> {
///         Err(ErrorKind::NotFound.into())
///     }
///
///     fn replace(&self, _skill: &VerifiedSkill) -> io::Result<()> {
///         Err(ErrorKind::ReadOnlyFilesystem.into())
///     }
///
///     fn remove(&self, _name: &str) -> io::Result<()> {
///         Ok(())
///     }
/// }
///
/// assert_eq!(NoSkills.files("pdf")?, None);
/// # Ok::<(), io::Error>(())
/// ```
pub trait SkillStore: Send + Sync + 'static {
    /// Waits until no one else is changing the store, and finishes what a crash interrupted.
    fn lock(&self) -> io::Result<RecordLock>;

    /// The names that have a receipt.
    fn names(&self) -> io::Result<Vec<String>>;

    /// The receipt for `name`, if there is one.
    fn receipt(&self, name: &str) -> io::Result<Option<Vec<u8>>>;

    /// Replaces the receipt for `name`, atomically.
    fn put_receipt(&self, name: &str, receipt: &[u8]) -> io::Result<()>;

    /// All that is under `name`, by path, or `None` if nothing has that name.
    ///
    /// A link is listed, and not followed.
    fn files(&self, name: &str) -> io::Result<Option<FolderListing>>;

    /// A regular file that [`files`](Self::files) gave.
    fn read(&self, name: &str, path: &SkillPath) -> io::Result<Vec<u8>>;

    /// Whether the folder `name` is or contains this [`real_place`](super::SkillSource::real_place).
    fn contains(&self, _name: &str, _real_place: &str) -> bool {
        false
    }

    /// Makes the skill's folder hold exactly its files. A crash leaves the old folder or the new one.
    fn replace(&self, skill: &VerifiedSkill) -> io::Result<()>;

    /// Removes the folder, whole, and then its receipt.
    fn remove(&self, name: &str) -> io::Result<()>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: SkillStore + ?Sized> SkillStore for Arc<T> {
    fn lock(&self) -> io::Result<RecordLock> {
        (**self).lock()
    }

    fn names(&self) -> io::Result<Vec<String>> {
        (**self).names()
    }

    fn receipt(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        (**self).receipt(name)
    }

    fn put_receipt(&self, name: &str, receipt: &[u8]) -> io::Result<()> {
        (**self).put_receipt(name, receipt)
    }

    fn files(&self, name: &str) -> io::Result<Option<FolderListing>> {
        (**self).files(name)
    }

    fn read(&self, name: &str, path: &SkillPath) -> io::Result<Vec<u8>> {
        (**self).read(name, path)
    }

    fn contains(&self, name: &str, real_place: &str) -> bool {
        (**self).contains(name, real_place)
    }

    fn replace(&self, skill: &VerifiedSkill) -> io::Result<()> {
        (**self).replace(skill)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        (**self).remove(name)
    }
}
