//! Child processes.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use std::{fmt, io};

use futures::future::BoxFuture;
use futures::io::{AsyncRead, AsyncWrite};

use super::UnstartedProcess;
use crate::model::{Exit, Sandbox};

/// Has the last word on a process, before it is started.
pub type Prepare<'a> = dyn Fn(&mut UnstartedProcess) -> io::Result<()> + 'a;

/// Starts the processes of stdio servers.
///
/// ```
/// use std::io;
/// use pegboard_core::ports::{Child, Command, Launcher};
///
/// /// Lets another launcher start only one program.
/// struct Only<L>(&'static str, L);
///
/// impl<L: Launcher> Launcher for Only<L> {
///     fn launch(&self, command: &Command) -> io::Result<Child> {
///         if command.get_program() != self.0 {
///             return Err(io::ErrorKind::PermissionDenied.into());
///         }
///         self.1.launch(command)
///     }
/// }
///
/// # struct Nothing;
/// # impl Launcher for Nothing {
/// #     fn launch(&self, _: &Command) -> io::Result<Child> { Err(io::ErrorKind::NotFound.into()) }
/// # }
/// # let launcher = Nothing;
/// let error = Only("docker", launcher).launch(&Command::new("npx")).unwrap_err();
/// assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
/// ```
pub trait Launcher: Send + Sync + 'static {
    /// Starts `command` with its three streams piped, so that it and its descendants can be ended
    /// together.
    ///
    /// The program is found as the platform's shell would find it, but no shell reads the
    /// arguments. The child gets [`Command::environment`].
    ///
    /// # Errors
    /// [`NotFound`](io::ErrorKind::NotFound) if there is no such program, and
    /// [`NotADirectory`](io::ErrorKind::NotADirectory) if the working directory is bad.
    fn launch(&self, command: &Command) -> io::Result<Child>;

    /// Like [`launch`](Self::launch), but `prepare` is first given the process, with its program's
    /// whole path, its arguments, its folder and its variables. This is how a sandbox is applied.
    ///
    /// # Errors
    /// Also those of `prepare`, and then nothing is started. The default refuses, so a launcher that
    /// knows nothing of sandboxes never runs a server without its own.
    fn launch_with(&self, _command: &Command, _prepare: &Prepare<'_>) -> io::Result<Child> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "this program's launcher can't apply one"))
    }

    /// The file that [`launch`](Self::launch) would run. A gateway asks once for each start.
    fn find_program(&self, _command: &Command) -> Option<PathBuf> {
        None
    }

    /// How the regular file at `path` is now, with links followed. A relative path starts at this
    /// process's working directory.
    ///
    /// A gateway asks about a server's program and source files before each call, and restarts the
    /// server when one has changed. With the default it never does.
    fn file_status(&self, _path: &Path) -> Option<FileStatus> {
        None
    }
}

#[warn(clippy::missing_trait_methods)]
impl<T: Launcher + ?Sized> Launcher for Arc<T> {
    fn launch(&self, command: &Command) -> io::Result<Child> {
        (**self).launch(command)
    }

    fn launch_with(&self, command: &Command, prepare: &Prepare<'_>) -> io::Result<Child> {
        (**self).launch_with(command, prepare)
    }

    fn find_program(&self, command: &Command) -> Option<PathBuf> {
        (**self).find_program(command)
    }

    fn file_status(&self, path: &Path) -> Option<FileStatus> {
        (**self).file_status(path)
    }
}

/// Enough about a file to tell that it has changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileStatus {
    /// Its length in bytes.
    pub size: u64,
    /// When it was last written, if the platform says.
    pub modified: Option<SystemTime>,
    /// Whether it has an executable bit.
    pub is_executable: bool,
}

impl FileStatus {
    /// `None` unless `metadata` is a regular file's.
    pub fn of(metadata: &Metadata) -> Option<Self> {
        #[cfg(unix)]
        let is_executable = std::os::unix::fs::MetadataExt::mode(metadata) & 0o111 != 0;
        #[cfg(not(unix))]
        let is_executable = false;
        let modified = metadata.modified().ok();
        metadata.is_file().then_some(Self { size: metadata.len(), modified, is_executable })
    }
}

/// A running process and all that it has started. Dropping it kills them all.
pub trait Process: Send + 'static {
    /// The id that the system gave the first process. Core asks right after the launch.
    fn id(&self) -> Option<u32> {
        None
    }

    /// Waits for the first process to end. The future may be dropped and asked for again.
    fn wait(&mut self) -> BoxFuture<'_, io::Result<Exit>>;

    /// Whether any process of the tree still exists.
    fn is_alive(&mut self) -> bool;

    /// Asks the whole tree to end: SIGTERM, or the nearest thing that the platform has.
    fn terminate(&mut self);

    /// Ends the whole tree at once.
    fn kill(&mut self);
}

/// A started child.
pub struct Child {
    /// Its standard input. Dropping this closes it.
    pub stdin: Box<dyn AsyncWrite + Send + Unpin>,
    /// Its standard output.
    pub stdout: Box<dyn AsyncRead + Send + Unpin>,
    /// Its standard error.
    pub stderr: Box<dyn AsyncRead + Send + Unpin>,
    /// The process itself.
    pub process: Box<dyn Process>,
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").finish_non_exhaustive()
    }
}

/// How to start a stdio server.
///
/// ```
/// use pegboard_core::Command;
///
/// let command = Command::new("notes-server").args(["--stdio"]).env("LOG", "info");
/// let environment = command.environment([("PEGBOARD_TOKEN".into(), "secret".into())]);
/// assert!(environment.keys().eq(["LOG"]));
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Command {
    program: String,
    args: Vec<String>,
    env: BTreeMap<String, String>,
    inherited: BTreeMap<String, String>,
    cwd: Option<PathBuf>,
    pub(crate) sandbox: Option<Box<Sandbox>>,
}

impl Command {
    /// A command that runs `program`, a path or a name on `PATH`.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env: BTreeMap::new(),
            inherited: BTreeMap::new(),
            cwd: None,
            sandbox: None,
        }
    }

    /// Adds arguments.
    #[must_use]
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Sets an environment variable.
    #[must_use]
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Gives the child a variable as if this process had it. Unlike [`env`](Self::env), it is no
    /// part of the server's entry, so a saved catalogue outlasts a change to it.
    #[must_use]
    pub fn inherit(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.inherited.insert(name.into(), value.into());
        self
    }

    pub(crate) fn get_inherited(&self) -> &BTreeMap<String, String> {
        &self.inherited
    }

    /// Sets the working directory. By default it is this process's.
    #[must_use]
    pub fn cwd(mut self, directory: impl Into<PathBuf>) -> Self {
        self.cwd = Some(directory.into());
        self
    }

    /// The program to run.
    pub fn get_program(&self) -> &str {
        &self.program
    }

    /// Its arguments.
    pub fn get_args(&self) -> &[String] {
        &self.args
    }

    /// The variables to set.
    pub fn get_env(&self) -> &BTreeMap<String, String> {
        &self.env
    }

    /// The working directory, if one is set.
    pub fn get_cwd(&self) -> Option<&Path> {
        self.cwd.as_deref()
    }

    /// The child's whole environment: the `inherited` one, then the command's own variables.
    /// Pegboard's settings are left out, since one of them may be a token, and so is all that a
    /// sandbox doesn't allow.
    pub fn environment(
        &self,
        inherited: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> BTreeMap<OsString, OsString> {
        let added = self.inherited.iter().map(|(name, value)| (name.into(), value.into()));
        let inherited = inherited.into_iter().chain(added).filter(|(name, _)| {
            !is_pegboard_setting(name)
                && self.sandbox.as_ref().is_none_or(|sandbox| sandbox.inherits(name))
        });
        let own = self.env.iter().map(|(name, value)| (name.into(), value.into()));
        let mut environment = BTreeMap::new();
        for (mut name, value) in inherited.chain(own) {
            // Windows ignores case, so `PATH` must replace the inherited `Path`.
            if cfg!(windows) {
                name.make_ascii_uppercase();
            }
            environment.insert(name, value);
        }
        environment
    }
}

fn is_pegboard_setting(name: &OsStr) -> bool {
    name.to_ascii_uppercase().as_encoded_bytes().starts_with(b"PEGBOARD_")
}

/// Leaves out the program, arguments and values, which may hold credentials.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Command").field("env", &self.env.keys()).finish_non_exhaustive()
    }
}
