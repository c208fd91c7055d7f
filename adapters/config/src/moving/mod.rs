//! Adding Pegboard to a host, moving that host's servers in, and undoing both.
//!
//! Nothing else writes to another client's file. A command first works out all of its writes, and
//! then makes them in an order that leaves every server in some file at every moment.

mod caveats;
mod checkup;
mod editor;
#[cfg(pegboard_fuzz)]
#[path = "../../../../fuzz/inside/editors.rs"]
pub(crate) mod fuzz;
mod gateway;
mod host_file;
mod install;
mod local_rules;
mod outcome;
mod own_file;
mod plan;
mod privacy;
mod record;
pub(crate) mod saved_file;
mod served;
#[cfg(test)]
mod tests;
mod translate;
mod translate_back;
mod uninstall;

use std::fmt;
use std::path::Path;

pub use outcome::{ChangedFile, Finding, FindingKind, InstallError, Outcome};
use pegboard_core::ports::RecordStore;

use self::plan::Plan;
use crate::{Config, Folders, Host};

/// Adds Pegboard's gateway to a host's own config, and takes it out again.
///
/// A file that is broken, read-only or changed meanwhile is an error, and stays as it was. After
/// an error or a kill no server is lost, and the same call finishes the job.
///
/// ```no_run
/// use pegboard_config::{Folders, Host, Installer};
///
/// # fn with(store: &dyn pegboard_core::ports::RecordStore) -> Result<(), Box<dyn std::error::Error>> {
/// let folders = Folders::locate()?;
/// let installer = Installer::new(&folders, store).dry_run(true);
/// let outcome = installer.move_in(Host::Codex, "/usr/local/bin/pegboard".as_ref())?;
/// println!("would move {}", outcome.servers.join(", "));
/// # Ok(())
/// # }
/// ```
#[derive(Clone, Copy)]
pub struct Installer<'a> {
    folders: &'a Folders,
    store: &'a dyn RecordStore,
    is_dry_run: bool,
}

impl<'a> Installer<'a> {
    /// For the hosts under [`Folders::home`]. `store` remembers what was moved.
    pub fn new(folders: &'a Folders, store: &'a dyn RecordStore) -> Self {
        Self { folders, store, is_dry_run: false }
    }

    /// Whether to only say what would be done.
    #[must_use]
    pub fn dry_run(self, is_dry_run: bool) -> Self {
        Self { is_dry_run, ..self }
    }

    /// Adds the server `pegboard`, which runs `program`, or brings that entry up to date.
    pub fn install(&self, host: Host, program: &Path) -> Result<Outcome, InstallError> {
        self.run(|| install::plan(self, host, program, false))
    }

    /// Installs, and moves the host's user-level servers into the user's `pegboard.toml`.
    pub fn move_in(&self, host: Host, program: &Path) -> Result<Outcome, InstallError> {
        self.run(|| install::plan(self, host, program, true))
    }

    /// Takes Pegboard out, and puts back what was moved. Edits made since then are kept.
    pub fn uninstall(&self, host: Host) -> Result<Outcome, InstallError> {
        self.run(|| uninstall::plan(self, host))
    }

    /// What is wrong with the way that hosts start Pegboard. `config` is what discovery gave.
    pub fn check(&self, config: &Config) -> Vec<Finding> {
        Host::ALL.iter().flat_map(|host| checkup::check(self.folders, *host, config)).collect()
    }

    fn run(&self, plan: impl Fn() -> Result<Plan, InstallError>) -> Result<Outcome, InstallError> {
        let first = plan()?;
        if self.is_dry_run || first.writes.is_empty() {
            return Ok(first.outcome);
        }
        // Taking the lock makes a file, so it waits until there is something to write.
        let _lock = crate::edit::lock(&self.folders.config)
            .map_err(|cause| InstallError::unwritable(&self.folders.user_file(), cause))?;
        let Plan { writes, outcome } = plan()?;
        for write in &writes {
            write.make(self.store)?;
        }
        Ok(outcome)
    }
}

impl fmt::Debug for Installer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Installer").field("folders", self.folders).finish_non_exhaustive()
    }
}
