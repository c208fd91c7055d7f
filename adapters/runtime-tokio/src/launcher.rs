//! Children in a process group or job object of their own, so that the whole tree can be ended.

use std::ffi::OsStr;
use std::io;
use std::path::{self, Path, PathBuf};
use std::process::Stdio;

use futures::{FutureExt, TryFutureExt};
use pegboard_core::ports::{
    BoxFuture, Child, Command, Exit, FileStatus, Launcher, Prepare, Process,
};
use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

use crate::TokioRuntime;
#[cfg(unix)]
use crate::watchdog::Watchdog;

impl Launcher for TokioRuntime {
    fn launch(&self, command: &Command) -> io::Result<Child> {
        self.launch_with(command, &|_| Ok(()))
    }

    fn launch_with(&self, command: &Command, prepare: &Prepare<'_>) -> io::Result<Child> {
        let cwd = path::absolute(command.get_cwd().unwrap_or(Path::new(".")))?;
        if !cwd.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let environment = command.environment(std::env::vars_os());
        // On Windows this finds `npx.cmd` for `npx`, as a shell does.
        let program =
            which::which_in(command.get_program(), environment.get(OsStr::new("PATH")), &cwd);
        let mut tree =
            CommandWrap::with_new(program.map_err(|_| io::ErrorKind::NotFound)?, |process| {
                process.args(command.get_args()).current_dir(&cwd).env_clear().envs(&environment);
                process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
            });
        prepare(tree.command_mut().as_std_mut())?;
        // A session is also a group. In a mere group the child would share our terminal, and job
        // control would stop it for touching that, as `bash -i` does.
        #[cfg(unix)]
        tree.wrap(process_wrap::tokio::ProcessSession);
        #[cfg(windows)]
        tree.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);
        let _entered = self.handle.enter();
        let mut tree = Tree::new(tree.spawn()?);
        let streams =
            (tree.child.stdin().take(), tree.child.stdout().take(), tree.child.stderr().take());
        let (Some(stdin), Some(stdout), Some(stderr)) = streams else {
            return Err(io::Error::other("the child has no pipes"));
        };
        Ok(Child {
            stdin: Box::new(stdin.compat_write()),
            stdout: Box::new(stdout.compat()),
            stderr: Box::new(stderr.compat()),
            process: Box::new(tree),
        })
    }

    fn find_program(&self, command: &Command) -> Option<PathBuf> {
        crate::program::find(command)
    }

    fn file_status(&self, path: &Path) -> Option<FileStatus> {
        FileStatus::of(&path.metadata().ok()?)
    }
}

struct Tree {
    child: Box<dyn ChildWrapper>,
    /// `None` once the group is seen to be empty, since its number may then be reused.
    #[cfg(unix)]
    group: Option<rustix::process::Pid>,
    #[cfg(unix)]
    watchdog: Option<Watchdog>,
}

impl Tree {
    fn new(child: Box<dyn ChildWrapper>) -> Self {
        Self {
            #[cfg(unix)]
            group: child.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?)),
            #[cfg(unix)]
            watchdog: child.id().and_then(Watchdog::over),
            child,
        }
    }
}

impl Process for Tree {
    fn id(&self) -> Option<u32> {
        self.child.id()
    }

    fn wait(&mut self) -> BoxFuture<'_, io::Result<Exit>> {
        self.child.inner_mut().wait().map_ok(Exit::from).boxed()
    }

    #[cfg(unix)]
    fn is_alive(&mut self) -> bool {
        // Until it is reaped, a dead leader still counts as a member.
        self.child.inner_mut().try_wait().ok();
        self.group =
            self.group.filter(|group| rustix::process::test_kill_process_group(*group).is_ok());
        if self.group.is_none() {
            self.watchdog = None;
        }
        self.group.is_some()
    }

    #[cfg(not(unix))]
    fn is_alive(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(Some(_)))
    }

    fn terminate(&mut self) {
        #[cfg(unix)]
        self.group
            .map(|group| rustix::process::kill_process_group(group, rustix::process::Signal::TERM));
        #[cfg(not(unix))]
        self.kill();
    }

    fn kill(&mut self) {
        if self.is_alive() {
            self.child.start_kill().ok();
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}
