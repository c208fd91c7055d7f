//! A server's own home, cache and temporary folder, which last between its runs.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use super::{Error, set_unless_given};

const FOLDERS: [(&str, &str); 3] =
    [("HOME", "home"), ("XDG_CACHE_HOME", "cache"), ("TMPDIR", "tmp")];

/// Makes them in `parent`, and tells `process` of them. It can't write `parent` itself, so it can't
/// put a link in the place of one.
pub(super) fn give(parent: &Path, process: &mut Command) -> Result<Vec<PathBuf>, Error> {
    let parent = path::absolute(parent).map_err(Error::at(parent))?;
    let mut folders = Vec::new();
    for (variable, name) in FOLDERS {
        let folder = parent.join(name);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .map_err(Error::at(&folder))?;
        set_unless_given(process, variable, &folder);
        folders.push(folder);
    }
    Ok(folders)
}
