//! An index on disk: sharing it between processes, and noticing damage.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use tantivy::directory::MmapDirectory;
use tantivy::error::DataCorruption;

use crate::fields;
use crate::searcher::Searcher;
use crate::update::Catalogue;

/// Brings the index in `folder` up to `catalogue`.
///
/// The lock is held until the searcher has opened its files. Those stay readable after that,
/// whatever another process then writes or deletes.
pub(crate) fn open(folder: &Path, catalogue: &Catalogue<'_>) -> tantivy::Result<Searcher> {
    // Only this subfolder is ever removed, since `folder` may hold other things.
    let ours = folder.join(format!("tantivy-{}", fields::FORMAT));
    fs::create_dir_all(&ours)?;
    let lock = File::create(ours.with_extension("lock"))?;
    lock.lock()?;
    let attempt = || {
        fs::create_dir_all(&ours)?;
        let index = fields::builder().open_or_create(MmapDirectory::open(&ours)?)?;
        // A flipped bit would otherwise give wrong hits and no error.
        if let Some(path) = index.validate_checksum()?.into_iter().next() {
            return Err(DataCorruption::new(path, "wrong checksum".to_owned()).into());
        }
        catalogue.apply(&index)
    };
    // tantivy trusts its own metadata, which has no checksum, and may panic where that is wrong.
    match catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Ok(searcher)) => return Ok(searcher),
        Ok(Err(error)) => tracing::debug!("building {} again: {error}", ours.display()),
        Err(_) => {}
    }
    fs::remove_dir_all(&ours)?;
    attempt()
}
