//! Noticing that someone has edited a server's code, and stopping the process that has the old.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Address, Client, Context, Ending};
use crate::ports::{Command, FileStatus, Launcher};

const SOURCE_EXTENSIONS: [&str; 32] = [
    "bash", "cjs", "clj", "cs", "cts", "dart", "dll", "exs", "go", "groovy", "jar", "java", "jl",
    "js", "jsx", "kts", "lua", "mjs", "mts", "php", "pl", "ps1", "py", "pyz", "r", "rb", "rs",
    "sh", "swift", "ts", "tsx", "wasm",
];
/// Some file systems give every file the executable bit, so it says nothing about these.
const DATA_EXTENSIONS: [&str; 16] = [
    "csv", "db", "duckdb", "ini", "json", "jsonl", "log", "md", "parquet", "sqlite", "sqlite3",
    "toml", "txt", "xml", "yaml", "yml",
];
/// How often a server with old code is checked for calls that it still has.
const CALL_CHECK: Duration = Duration::from_millis(20);
/// A call in flight may be waiting for a person, or for the very request that waits for it.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// The files that a process was started from, as they were just before it started.
#[derive(Default)]
pub(super) struct Code(Vec<(PathBuf, FileStatus)>);

impl Code {
    /// It has no files unless this is a process, and the engine follows code.
    pub(super) fn of(context: &Context, address: &Address) -> Self {
        let mut files = Vec::new();
        if context.ports.follows_code
            && let Address::Stdio(command) = address
            && let Some(launcher) = &context.ports.launcher
        {
            if let Some(program) = launcher.find_program(command)
                && let Some(status) = launcher.file_status(&program)
            {
                files.push((program, status));
            }
            for path in paths_in_args(command) {
                if let Some(status) = launcher.file_status(&path)
                    && is_source(&path, &status)
                {
                    files.push((path, status));
                }
            }
        }
        Self(files)
    }

    /// A file that is missing is no change, since a save or a build may be about to put it back.
    fn has_changed(&self, launcher: &dyn Launcher) -> bool {
        self.0.iter().any(|(path, then)| launcher.file_status(path).is_some_and(|now| now != *then))
    }
}

/// Each argument, read as a path.
fn paths_in_args(command: &Command) -> Vec<PathBuf> {
    let mut folder = command.get_cwd().map(Path::to_path_buf).unwrap_or_default();
    let mut paths = Vec::new();
    let mut args = command.get_args().iter();
    while let Some(arg) = args.next() {
        // As in `uv --directory FOLDER run server.py`, which most Python servers' guides give.
        if arg == "--directory" {
            folder.extend(args.next());
        } else {
            paths.push(folder.join(arg));
        }
    }
    paths
}

fn is_source(path: &Path, status: &FileStatus) -> bool {
    let extension = path.extension().and_then(OsStr::to_str).unwrap_or_default();
    let is_among = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(extension));
    is_among(&SOURCE_EXTENSIONS) || (status.is_executable && !is_among(&DATA_EXTENSIONS))
}

impl Client {
    /// Whether a request has to wait for [`Self::stop_old_code`].
    pub(crate) fn has_old_code(&self) -> bool {
        self.context.ports.follows_code
            && (self.runs_old_code() || self.stopping_old_code.try_lock().is_none())
    }

    /// Stops the server once it has no calls, if its code has changed. The next request starts it.
    ///
    /// After [`LONGEST_WAIT`] the old process is left to finish its calls beside the new one.
    pub(crate) async fn stop_old_code(&self) {
        // Other requests wait here too, so that none starts a process while the old one is ending.
        let _only_one = self.stopping_old_code.lock().await;
        let runtime = self.context.runtime();
        let give_up_at = runtime.now() + LONGEST_WAIT;
        while self.runs_old_code() {
            let has_stopped =
                self.stop_if(Ending::NewCode, |_| self.context.idle_for().is_some()).await;
            if !has_stopped && runtime.now() < give_up_at {
                runtime.sleep(CALL_CHECK).await;
                continue;
            }
            if !has_stopped && let Some(connection) = self.running() {
                connection.retire(Ending::NewCode);
            }
            self.context.invalidate_lists();
            return;
        }
    }

    fn runs_old_code(&self) -> bool {
        let Some(launcher) = &self.context.ports.launcher else { return false };
        self.running().is_some_and(|connection| connection.code.has_changed(&**launcher))
    }
}
