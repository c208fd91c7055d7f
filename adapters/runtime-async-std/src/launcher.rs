//! Children through async-process, the crate behind `async_std::process`.

use std::ffi::OsStr;
use std::io;
use std::path::{self, Path, PathBuf};
use std::process::Stdio;

use futures::{FutureExt, TryFutureExt};
use pegboard_core::ports::{
    BoxFuture, Child, Command, Exit, FileStatus, Launcher, Prepare, Process,
};

use crate::AsyncStdRuntime;
#[cfg(unix)]
use crate::watchdog::Watchdog;

impl Launcher for AsyncStdRuntime {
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
        let mut process = std::process::Command::new(program.map_err(|_| io::ErrorKind::NotFound)?);
        process.args(command.get_args()).current_dir(cwd).env_clear().envs(environment);
        prepare(&mut process)?;
        #[cfg(unix)]
        platform::start_in_new_session(&mut process);
        let mut process = async_process::Command::from(process);
        let child =
            process.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let mut tree = Tree {
            #[cfg(unix)]
            watchdog: Watchdog::over(child.id()),
            child,
            is_gone: false,
        };
        match (tree.child.stdin.take(), tree.child.stdout.take(), tree.child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok(Child {
                stdin: Box::new(stdin),
                stdout: Box::new(stdout),
                stderr: Box::new(stderr),
                process: Box::new(tree),
            }),
            _ => Err(io::Error::other("the child has no pipes")),
        }
    }

    fn find_program(&self, command: &Command) -> Option<PathBuf> {
        crate::program::find(command)
    }

    fn file_status(&self, path: &Path) -> Option<FileStatus> {
        FileStatus::of(&path.metadata().ok()?)
    }
}

struct Tree {
    child: async_process::Child,
    /// Once the tree has been seen to be empty, its number may be someone else's.
    is_gone: bool,
    #[cfg(unix)]
    watchdog: Option<Watchdog>,
}

impl Process for Tree {
    fn id(&self) -> Option<u32> {
        Some(self.child.id())
    }

    fn wait(&mut self) -> BoxFuture<'_, io::Result<Exit>> {
        self.child.status().map_ok(Exit::from).boxed()
    }

    fn is_alive(&mut self) -> bool {
        // This also reaps a dead leader, which would otherwise count as a member.
        let leader_has_ended = matches!(self.child.try_status(), Ok(Some(_)));
        self.is_gone =
            self.is_gone || (leader_has_ended && !platform::has_members(self.child.id()));
        #[cfg(unix)]
        if self.is_gone {
            self.watchdog = None;
        }
        !self.is_gone
    }

    fn terminate(&mut self) {
        if self.is_alive() {
            platform::terminate(self.child.id());
        }
    }

    fn kill(&mut self) {
        if self.is_alive() {
            platform::kill(self.child.id());
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        self.kill();
    }
}

#[cfg(unix)]
mod platform {
    use std::os::unix::process::CommandExt;

    use rustix::process::{Pid, Signal, kill_process_group, setsid, test_kill_process_group};

    /// The child then leads a process group, and has no terminal whose job control could stop it.
    #[allow(unsafe_code, reason = "std has no stable way to call `setsid` in a child")]
    pub(super) fn start_in_new_session(process: &mut std::process::Command) {
        // SAFETY: `setsid` is async-signal-safe, and the closure neither allocates nor locks.
        unsafe { process.pre_exec(|| Ok(setsid().map(drop)?)) };
    }

    fn group(leader: u32) -> Option<Pid> {
        Pid::from_raw(leader.try_into().ok()?)
    }

    pub(super) fn has_members(leader: u32) -> bool {
        group(leader).is_some_and(|group| test_kill_process_group(group).is_ok())
    }

    pub(super) fn terminate(leader: u32) {
        group(leader).map(|group| kill_process_group(group, Signal::TERM));
    }

    pub(super) fn kill(leader: u32) {
        group(leader).map(|group| kill_process_group(group, Signal::KILL));
    }
}

/// async-process has no job objects, so a tree can be found only while its leader lives.
#[cfg(not(unix))]
mod platform {
    pub(super) use kill as terminate;

    pub(super) fn has_members(_: u32) -> bool {
        false
    }

    pub(super) fn kill(leader: u32) {
        std::process::Command::new("taskkill")
            .args(["/T", "/F", "/PID", &leader.to_string()])
            .output()
            .ok();
    }
}
