//! Shells, terminals and disks.

mod disks;
mod pasting;
mod processes;
mod statuses;

use std::process::Command;

use crate::Scratch;

/// `program`, in the folder and with the variables that `scratch` gives the command `line`.
/// It finds the binary as `pegboard`.
fn beside_pegboard(scratch: &Scratch, line: &str, program: &str) -> Command {
    let folder = scratch.path("bin");
    if std::fs::create_dir(&folder).is_ok() {
        std::os::unix::fs::symlink(crate::binary(), folder.join("pegboard")).unwrap();
    }
    let mut command = Command::new(program);
    command.current_dir(scratch.path("")).env_clear();
    command.envs(scratch.command(line).get_envs().map(|(name, value)| (name, value.unwrap())));
    command.env("PATH", format!("{}:{}", folder.display(), std::env::var("PATH").unwrap()));
    command
}
