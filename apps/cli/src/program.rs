//! This program's own file, and what was installed with it.

use std::env;
use std::path::PathBuf;

/// Differs between any two builds, without reading either. `None` if the file has gone.
pub(crate) fn build_stamp() -> Option<String> {
    let path = env::current_exe().ok()?;
    let file = path.metadata().ok()?;
    // Packages fix the time of modification, but can't fix this one.
    #[cfg(unix)]
    let installed = {
        use std::os::unix::fs::MetadataExt;
        (file.ctime(), file.ctime_nsec())
    };
    #[cfg(not(unix))]
    let installed = file.created().ok();
    let version = env!("CARGO_PKG_VERSION");
    Some(format!("{:?}", (version, path, file.len(), file.modified().ok()?, installed)))
}

/// Where a wheel puts the model: under `share`, beside the `bin` that holds this program.
pub(crate) fn bundled_model() -> Option<PathBuf> {
    // uv and pipx put a link on the PATH.
    let program = env::current_exe().and_then(|path| path.canonicalize()).ok()?;
    Some(program.parent()?.parent()?.join("share/pegboard/all-MiniLM-L6-v2"))
}
