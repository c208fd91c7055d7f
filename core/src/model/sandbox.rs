//! What a confined server may reach.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

/// Every sandbox inherits these, and those that start with `LC_`.
const USUAL_VARIABLES: [&str; 4] = ["PATH", "LANG", "LANGUAGE", "TZ"];
/// These download the server when they first start it.
const PACKAGE_RUNNERS: [&str; 6] = ["npx", "uvx", "bunx", "pipx", "pnpx", "uv"];

/// What a local server, and all that it starts, may reach. Give it to
/// [`ServerSpec::sandbox`](crate::ServerSpec::sandbox).
///
/// The default reads the system's folders and the program's own installation, and writes a private
/// home, cache and temporary folder. It has no network, and inherits only `PATH` and the locale.
///
/// ```
/// use pegboard_core::{Command, Sandbox, ServerSpec};
///
/// let mut sandbox = Sandbox::default();
/// sandbox.read.push("/srv/notes".into());
/// let files = ServerSpec::stdio("files", Command::new("notes-server")).sandbox(sandbox);
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sandbox {
    /// More files and folders that it may read, and run.
    pub read: Vec<PathBuf>,
    /// More that it may also write.
    pub write: Vec<PathBuf>,
    /// Whether it may use TCP and UDP. Unix sockets outside stay closed either way.
    pub network: bool,
    /// The names of more variables that it inherits.
    pub env: Vec<String>,
}

impl Sandbox {
    pub(crate) fn inherits(&self, name: &OsStr) -> bool {
        let Some(name) = name.to_str() else { return false };
        USUAL_VARIABLES.contains(&name)
            || name.starts_with("LC_")
            || self.env.iter().any(|listed| listed == name)
    }

    /// Its part in what tells one entry from another.
    pub(crate) fn identity(&self) -> Value {
        let texts = |paths: &[PathBuf]| -> Vec<String> {
            paths.iter().map(|path| path.to_string_lossy().into_owned()).collect()
        };
        json!([texts(&self.read), texts(&self.write), self.network, self.env])
    }

    /// What to tell someone whose `program` failed to start in it, and wrote `stderr`.
    pub(crate) fn advice(&self, program: &str, stderr: &[String]) -> String {
        let name = Path::new(program).file_stem().and_then(OsStr::to_str).unwrap_or_default();
        let names_denied_file =
            |line: &String| line.to_lowercase().contains("permission denied") && line.contains('/');
        if self.network || stderr.iter().any(names_denied_file) {
            "It runs in a sandbox, so add any file or variable that it lacks to `read`, `write` or `env` there"
                .to_owned()
        } else if PACKAGE_RUNNERS.contains(&name) {
            format!(
                "It runs in a sandbox with no network, and {name} downloads into that. So its first start \
                 needs `network = true` there, and later ones don't. If it has started before, add what it \
                 lacks to `read`, `write` or `env`"
            )
        } else {
            "It runs in a sandbox, so add any file or variable that it lacks to `read`, `write` or `env` there, \
             or set `network = true`"
                .to_owned()
        }
    }
}
