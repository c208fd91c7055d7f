//! The storage ports on the filesystem.
//!
//! Every change of a record is a rename, which the filesystem makes atomic. So processes share a store with
//! no daemon, readers take no lock, and a crash leaves the old record or the new one.

mod counters;
mod pruning;
mod records;
mod skill_folders;
mod skill_store;

use std::io::{self, ErrorKind, Write};
use std::path::Path;

pub use records::FsStore;
pub use skill_folders::SkillFolders;
pub use skill_store::FsSkillStore;

fn write_atomically(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// The part of `path` below `root`, with `/` between its names.
fn relative(path: &Path, root: &Path) -> String {
    let names: Vec<_> =
        path.strip_prefix(root).unwrap_or(path).iter().map(|name| name.to_string_lossy()).collect();
    names.join("/")
}

fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
