//! Confines servers with Landlock, and with seccomp for what that leaves open.
//!
//! It needs Linux 5.19 or later, and no root or container. Elsewhere it refuses every sandbox.

#[cfg(target_os = "linux")]
mod linux;

use std::io;
use std::path::PathBuf;

use pegboard_core::Sandbox;
use pegboard_core::ports::{Sandboxer, UnstartedProcess};

/// A [`Sandboxer`] for Linux.
#[derive(Debug, Clone)]
pub struct LandlockSandboxer {
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "nothing is confined there"))]
    folder: PathBuf,
}

impl LandlockSandboxer {
    /// It keeps each server's private home, cache and temporary folder in `folder`, which it makes
    /// when a server first starts.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }
}

impl Sandboxer for LandlockSandboxer {
    #[cfg(target_os = "linux")]
    fn confine(
        &self,
        label: &str,
        id: &str,
        sandbox: &Sandbox,
        process: &mut UnstartedProcess,
    ) -> io::Result<()> {
        let abi = linux::best_abi().map_err(io::Error::other)?;
        linux::confine(abi, label, &self.folder.join(id), sandbox, process)
            .map_err(io::Error::other)
    }

    #[cfg(not(target_os = "linux"))]
    fn confine(&self, _: &str, _: &str, _: &Sandbox, _: &mut UnstartedProcess) -> io::Result<()> {
        Err(io::Error::other("only Linux can enforce one"))
    }
}
