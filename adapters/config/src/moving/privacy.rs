//! Any text of an entry may be a secret, so none moves to a file that more users can read.

use std::io;
use std::path::Path;

#[cfg(unix)]
pub(super) fn has_more_readers(path: &Path, than: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let readers = |path: &Path| path.metadata().map_or(0, |metadata| metadata.mode() & 0o044);
    readers(path) & !readers(than) != 0
}

#[cfg(unix)]
pub(super) fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o600))
}

/// Files in a user's profile inherit its access list.
#[cfg(not(unix))]
pub(super) fn has_more_readers(_: &Path, _: &Path) -> bool {
    false
}

#[cfg(not(unix))]
pub(super) fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}
