//! An index on disk: sharing it between processes, and noticing damage.

use std::fs::{self, DirBuilder, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use tantivy::Index;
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
    fs::create_dir_all(folder)?;
    let lock = File::create(ours.with_extension("lock"))?;
    lock.lock()?;
    let attempt = || {
        // Tool descriptions may be private to an account.
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&ours)?;
        let index = fields::builder().open_or_create(MmapDirectory::open(&ours)?)?;
        verify(&index, &ours)?;
        catalogue.apply(&index)
    };
    // tantivy trusts its own metadata, which has no checksum, and may panic where that is wrong.
    match catch_unwind(AssertUnwindSafe(attempt)) {
        Ok(Ok(searcher)) => return Ok(searcher),
        Ok(Err(error)) => tracing::debug!("building {} again: {error}", ours.display()),
        Err(_) => {}
    }
    if ours.is_dir() { fs::remove_dir_all(&ours) } else { fs::remove_file(&ours) }?;
    attempt()
}

/// A flipped bit would otherwise give wrong hits, or a panic in mid-search. tantivy's own check
/// covers only the files that its list names, and that list may be what is damaged.
fn verify(index: &Index, folder: &Path) -> tantivy::Result<()> {
    const SMALLEST_FOOTER: u64 = 8;
    for entry in fs::read_dir(folder)? {
        let (name, length) =
            entry.and_then(|entry| Ok((entry.file_name(), entry.metadata()?.len())))?;
        let is_segment = name != "meta.json" && !name.as_encoded_bytes().starts_with(b".");
        if is_segment
            && (length < SMALLEST_FOOTER || !index.directory().validate_checksum(name.as_ref())?)
        {
            return Err(DataCorruption::new(name.into(), "wrong checksum".to_owned()).into());
        }
    }
    Ok(())
}
