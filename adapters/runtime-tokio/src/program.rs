//! Finding the file that a command's program is.

use std::ffi::OsStr;
use std::path::{self, Path, PathBuf};

use pegboard_core::ports::Command;

pub(crate) fn find(command: &Command) -> Option<PathBuf> {
    let cwd = path::absolute(command.get_cwd().unwrap_or(Path::new("."))).ok()?;
    let environment = command.environment(std::env::vars_os());
    which::which_in(command.get_program(), environment.get(OsStr::new("PATH")), cwd).ok()
}
