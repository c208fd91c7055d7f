//! A sandbox's parts, in the order that they are made.

mod enter;
mod installation;
mod paths;
mod private_folders;
mod ruleset;
mod seccomp;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use landlock::ABI;
use pegboard_core::Sandbox;
use pegboard_core::text::one_line;

use self::paths::Grants;
pub(crate) use self::ruleset::best_abi;

/// Why a sandbox can't be made. Each completes "it is never run without its sandbox, and …".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("that needs Linux 5.19 or later, with Landlock turned on")]
    NoLandlock,
    #[error("Landlock refused it: {0}")]
    Landlock(#[from] landlock::RulesetError),
    #[error("its seccomp filter can't be made: {0}")]
    Seccomp(#[from] seccompiler::BackendError),
    #[error("that can't use {}: {cause}", shown(.path))]
    Path { path: PathBuf, cause: io::Error },
    #[error("its `write` names {}, which isn't there. Make it first, or list its folder", shown(.0))]
    MissingFile(PathBuf),
}

impl Error {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Path { path: path.to_owned(), cause }
    }
}

/// Works out all that it can here, since a forked child may not even allocate.
pub(crate) fn confine(
    abi: ABI,
    label: &str,
    private_folder: &Path,
    sandbox: &Sandbox,
    process: &mut Command,
) -> Result<(), Error> {
    let filters = seccomp::filters(abi, sandbox.network)?;
    let mut writable = private_folders::give(private_folder, process)?;
    writable.extend(sandbox.write.iter().cloned());
    let mut grants = Grants::writing(&writable)?;
    grants.add_system();
    for path in &sandbox.read {
        if grants.add_readable(path).is_err() {
            tracing::warn!(
                "{label}: its sandbox's `read` names {}, which isn't there",
                shown(path)
            );
        }
    }
    installation::add_to(&mut grants, process);
    warn_of_closed_folders(label, &grants, process);
    if !sandbox.network {
        // Otherwise they would retry for a minute before they used what they have.
        set_unless_given(process, "npm_config_offline", "true");
        set_unless_given(process, "UV_OFFLINE", "1");
    }
    enter::before_exec(process, ruleset::create(abi, &grants)?, filters);
    Ok(())
}

/// Such a server starts well, and then fails each call.
fn warn_of_closed_folders(label: &str, grants: &Grants, process: &Command) {
    let working_folder = process.get_current_dir().unwrap_or(Path::new("."));
    for argument in process.get_args().map(Path::new).filter(|word| !word.as_os_str().is_empty()) {
        let folder = working_folder.join(argument);
        if folder.is_dir() && !grants.covers(&folder) {
            tracing::warn!(
                "{label}: its `args` name the folder {}, which its sandbox keeps closed. Add it to `read` or `write`.",
                shown(&folder)
            );
        }
    }
}

fn set_unless_given(process: &mut Command, name: &str, value: impl AsRef<std::ffi::OsStr>) {
    if !process.get_envs().any(|(given, _)| given == name) {
        process.env(name, value);
    }
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), 500)
}
