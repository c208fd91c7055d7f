//! Removing, in passing, what a killed process left behind and what nothing uses any more.
//!
//! Only what can be made again is removed. Failures are ignored, since the next pass tries again.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, SystemTime};

use pegboard::adapters::FsStore;
use pegboard::config::Folders;

pub(crate) const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// An empty file in the state folder. Its time is that of the last pass.
const LAST_PASS: &str = "pruned";
/// Long enough for a gateway to read its saved lists, which marks them as used.
const GATEWAY_START: Duration = Duration::from_secs(5);

/// Prunes, unless that was done in the last day. Then it costs one look at one file. Says
/// whether it pruned.
pub(crate) fn if_due() -> bool {
    let Ok(folders) = Folders::locate() else { return false };
    let last_pass = folders.state.join(LAST_PASS);
    if age_of(&last_pass).is_some_and(|age| age < DAY) {
        return false;
    }
    match File::create(last_pass).and_then(|file| file.set_modified(SystemTime::now())) {
        // A folder that is missing or read-only has nothing that we can remove.
        Err(error) if error.kind() != ErrorKind::StorageFull => return false,
        _ => prune(&folders),
    }
    true
}

/// For a gateway, whose host may kill it before it comes to its end.
pub(crate) async fn after_the_start() {
    tokio::time::sleep(GATEWAY_START).await;
    tokio::task::spawn_blocking(if_due);
}

fn prune(folders: &Folders) {
    FsStore::new(&folders.state).prune();
    for folder in [folders.cache.join("memos"), folders.model(), folders.model().join("onnx")] {
        remove_temporary_files(&folder, ".tmp");
    }
    // With `PEGBOARD_HOME`, other programs may write here too.
    remove_temporary_files(&folders.config, ".pegboard-tmp");
    remove_old(&folders.cache, FsStore::UNUSED_FOR, is_unused_index);
}

fn remove_temporary_files(folder: &Path, prefix: &str) {
    remove_old(folder, DAY, |path| has_prefix(path, prefix) && path.is_file());
}

/// Each search with tantivy empties the lock file beside the index, and so renews that file's time.
fn is_unused_index(path: &Path) -> bool {
    let last_search = age_of(&path.with_extension("lock"));
    has_prefix(path, "tantivy-")
        && path.is_dir()
        && last_search.is_none_or(|age| age > FsStore::UNUSED_FOR)
}

fn has_prefix(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(prefix))
}

/// How long ago `path` last changed.
pub(crate) fn age_of(path: &Path) -> Option<Duration> {
    SystemTime::now().duration_since(fs::metadata(path).ok()?.modified().ok()?).ok()
}

/// Removes what hasn't changed in `folder` for longer than `kept_for`, if it `is_unused`.
pub(crate) fn remove_old(folder: &Path, kept_for: Duration, is_unused: impl Fn(&Path) -> bool) {
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        if age_of(&path).is_some_and(|age| age > kept_for) && is_unused(&path) {
            if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }.ok();
        }
    }
}
