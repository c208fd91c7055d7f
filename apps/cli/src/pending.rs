//! Telling a caller that has no terminal what is needed, and how to give it.

use std::fmt::Write;

use pegboard::text::one_line;
use pegboard::{BackgroundCall, Error, Pending, QuestionKind};

use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::person::{approval_text, field_summary};

#[derive(serde::Serialize)]
struct Shown<'a> {
    pending: &'a Pending,
}

/// Prints `error` as a pending request, if it is one or a sign-in would cure it. Otherwise gives it back.
pub(crate) async fn offer(context: &Context<'_>, error: CliError) -> Result<Exit, CliError> {
    let pending = match error {
        CliError::Toolkit(Error::Pending(pending)) => pending,
        CliError::Toolkit(Error::Server(failure))
            if failure.needs_login() && context.person.is_never_asked() =>
        {
            match context.wait("starting a sign-in", context.toolkit.login(failure.server())).await
            {
                Err(CliError::Toolkit(Error::Pending(pending))) => pending,
                // The server has been asked, so the status must not say that nothing was sent.
                Err(error) if error.exit() == Exit::Usage => {
                    context.output.warn(format_args!("can't start a sign-in: {error}"));
                    return Err(Error::Server(failure).into());
                }
                Err(error) => return Err(error),
                Ok(()) => return Err(Error::Server(failure).into()),
            }
        }
        error => return Err(error),
    };
    if !BackgroundCall::is_id(pending.id()) {
        context.sessions.remember(&pending);
    }
    context.output.pending(instructions(context, &pending));
    if context.output.json {
        context.output.print_json(&Shown { pending: &pending })?;
    }
    Ok(Exit::Pending)
}

fn instructions(context: &Context<'_>, pending: &Pending) -> String {
    let question = pending.question();
    let resume = context.command_line(&["resume", pending.id()]);
    let mut text = if question.kind() == QuestionKind::Approval {
        approval_text(question)
    } else {
        pending.to_string()
    };
    for field in question.fields() {
        write!(text, "\n  {}: {}", one_line(&field.parameter.name, 200), field_summary(&field))
            .ok();
    }
    let open = question.url().map_or(String::new(), |url| format!("Open {url}"));
    let next = match question.kind() {
        _ if !pending.outlives_the_process() => {
            "This server is older than 2026-07-28, or keeps its task only while it runs, so its question can't outlive the process, and the call is now cancelled. \
             Part of it may have run. Make the call at a terminal, or after `pegboard start`."
                .to_owned()
        }
        QuestionKind::Form => format!("Answer with: {resume} KEY=VALUE…, or with --decline"),
        QuestionKind::Approval => format!("A person can approve it at a terminal with: {resume}"),
        QuestionKind::SignIn => format!(
            "1. Run {resume}, which waits for the browser.\n  2. {open}\n  If the browser is elsewhere, do step 2 first, and add url='THE ADDRESS THAT IT ENDS AT' to step 1.\n  Or sign in with: {}",
            context.command_line(&["login", question.server()])
        ),
        _ => format!("1. {open}\n  2. Run {resume}"),
    };
    format!("{text}\n  {next}")
}
