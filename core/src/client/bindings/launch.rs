//! Starting a server's process, in its sandbox if it has one.

use std::io::{self, ErrorKind};

use crate::client::context::Context;
use crate::model::Failure;
use crate::ports::{Child, Command, UnstartedProcess};

const NO_SANDBOXER: &str = "this program has no sandboxer. Turn on the `sandbox` feature and call \
                            `Builder::folders`, or call `Builder::sandboxer`";

pub(super) fn launch(context: &Context, command: &Command) -> Result<Child, Failure> {
    let Some(launcher) = &context.ports.launcher else {
        return Err(Failure::transport("this program was built with no way to start processes"));
    };
    let Some(sandbox) = &command.sandbox else {
        return launcher.launch(command).map_err(|error| launch_failure(command, &error));
    };
    let confine = |process: &mut UnstartedProcess| {
        let confined = match &context.ports.sandboxer {
            Some(sandboxer) => {
                sandboxer.confine(&context.label, &context.sandbox_name, sandbox, process)
            }
            None => Err(io::Error::other(NO_SANDBOXER)),
        };
        // Its own kind could be taken for one of the launcher's.
        confined.map_err(|error| io::Error::new(ErrorKind::Unsupported, error))
    };
    launcher.launch_with(command, &confine).map_err(|error| match error.kind() {
        ErrorKind::Unsupported => {
            Failure::transport(format!("it is never run without its sandbox, and {error}"))
                .explained()
        }
        _ => launch_failure(command, &error),
    })
}

fn launch_failure(command: &Command, error: &io::Error) -> Failure {
    let program = command.get_program();
    let reason = match (error.kind(), command.get_cwd()) {
        (ErrorKind::NotFound, _) if program.contains(' ') => "no executable file has that name. \
             `command` is the program alone; its arguments go in `args`"
            .to_owned(),
        (ErrorKind::NotFound, _) => "no executable file has that name".to_owned(),
        (ErrorKind::NotADirectory, Some(cwd)) => {
            format!("its `cwd`, {}, is no folder", cwd.display())
        }
        _ => error.to_string(),
    };
    let failure = Failure::transport(format!("can't run `{program}`: {reason}"));
    if error.kind() == ErrorKind::NotFound { failure.lacking_program() } else { failure }
}
