//! Where local skills come from.

use std::io;
use std::sync::Arc;

use crate::model::skill::SkillPath;

/// Finds and reads local skills, which are folders that have a SKILL.md. Its methods may block.
///
/// A *place* names one such folder in a way that a person would recognise, such as its path.
///
/// ```
/// use std::io;
/// use pegboard_core::ports::SkillSource;
/// use pegboard_core::skills::SkillPath;
///
/// const GREET: &[u8] = b"---\nname: greet\ndescription: Says hello\n---\n";
///
/// struct BuiltIn;
///
/// impl SkillSource for BuiltIn {
///     fn find(&self) -> Vec<io::Result<String>> {
///         vec![Ok("built-in/greet".to_owned())]
///     }
///
///     fn files(&self, _place: &str, most: usize) -> io::Result<Vec<(String, u64)>> {
///         let mut files = vec![("SKILL.md".to_owned(), GREET.len() as u64)];
///         files.truncate(most);
///         Ok(files)
///     }
///
///     fn read(&self, _place: &str, _path: &SkillPath, most: usize) -> io::Result<Vec<u8>> {
///         if GREET.len() > most {
///             return Err(io::ErrorKind::FileTooLarge.into());
///         }
///         Ok(GREET.to_vec())
///     }
/// }
///
/// let place = BuiltIn.find().remove(0)?;
/// assert_eq!(BuiltIn.files(&place, 10)?[0].0, "SKILL.md");
/// # Ok::<(), io::Error>(())
/// ```
pub trait SkillSource: Send + Sync + 'static {
    /// The place of each skill, and an error for each location that could not be searched.
    fn find(&self) -> Vec<io::Result<String>>;

    /// The path and size of the files at `place`, in order, and no more than `most` of them.
    fn files(&self, place: &str, most: usize) -> io::Result<Vec<(String, u64)>>;

    /// Reads one of those files.
    ///
    /// # Errors
    /// If it can't be read, or is longer than `most` bytes. It is never cut short.
    fn read(&self, place: &str, path: &SkillPath, most: usize) -> io::Result<Vec<u8>>;

    /// The canonical name of `place`, which is the same however it was reached.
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
