//! Confining a child process.

use std::io;
use std::sync::Arc;

use crate::model::Sandbox;

/// A process that a [`Launcher`](super::Launcher) is about to start.
#[expect(clippy::disallowed_types, reason = "core only passes it from one adapter to another")]
pub type UnstartedProcess = std::process::Command;

/// Holds a server's process, and all that it starts, to a [`Sandbox`].
///
/// ```
/// use std::io;
/// use pegboard_core::Sandbox;
/// use pegboard_core::ports::{Sandboxer, UnstartedProcess};
///
/// /// Refuses any sandbox that has a network, and leaves the rest to another.
/// struct Offline<S>(S);
///
/// impl<S: Sandboxer> Sandboxer for Offline<S> {
///     fn confine(&self, label: &str, id: &str, sandbox: &Sandbox, process: &mut UnstartedProcess) -> io::Result<()> {
///         if sandbox.network {
///             return Err(io::Error::other("no server may use the network here"));
///         }
///         self.0.confine(label, id, sandbox, process)
///     }
/// }
/// ```
pub trait Sandboxer: Send + Sync + 'static {
    /// Arranges that `process` is confined before any of its program runs, and gives it a private
    /// home, cache and temporary folder.
    ///
    /// `process` has its program's whole path, its arguments, its folder and the variables that
    /// `sandbox` allows. `label` is the server's, for messages. `id` is safe as a file name, and is
    /// the same at each start of one server.
    ///
    /// # Errors
    /// If any part of `sandbox` can't be enforced. The server is then not started.
    fn confine(
        &self,
        label: &str,
        id: &str,
        sandbox: &Sandbox,
        process: &mut UnstartedProcess,
    ) -> io::Result<()>;
}

#[warn(clippy::missing_trait_methods)]
impl<T: Sandboxer + ?Sized> Sandboxer for Arc<T> {
    fn confine(
        &self,
        label: &str,
        id: &str,
        sandbox: &Sandbox,
        process: &mut UnstartedProcess,
    ) -> io::Result<()> {
        (**self).confine(label, id, sandbox, process)
    }
}
