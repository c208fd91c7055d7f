//! `resume`.

use pegboard::{Answer, QuestionKind, Resumed};

use super::{call, login, prompts, resources};
use crate::error::{CliError, Exit};
use crate::session::Session;
use crate::{args, input};

pub(crate) async fn resume(session: &Session<'_>, args: args::Resume) -> Result<Exit, CliError> {
    let id = args.id.trim();
    let pending = session.toolkit.pending(id).await?;
    let values = input::arguments(args.args.as_deref(), &args.pairs, session.limits.message_bytes)?;
    let (has_values, at_terminal) =
        (args.args.is_some() || !args.pairs.is_empty(), session.person.is_present());
    // `None` has the person asked.
    let answer = match pending.question().kind() {
        _ if args.decline => Some(Answer::decline()),
        QuestionKind::Approval if !at_terminal => return Err(CliError::NoTerminal),
        QuestionKind::Approval => {
            pending.question().check(&Answer::accept(values)).map(|()| None)?
        }
        QuestionKind::SignIn if !has_values => {
            session.person.expect_sign_in();
            None
        }
        QuestionKind::Form if at_terminal && !has_values => None,
        _ => Some(Answer::accept(values)),
    };
    let spinner = session.output.spinner.clone();
    let resume =
        session.toolkit.resume(id, answer).on_progress(move |progress| spinner.report(progress));
    match session.wait("resuming", resume).await? {
        Resumed::Tool(result) => call::print(session, &result, &args.media),
        Resumed::Resource(contents) => resources::print(session, &contents, &args.media),
        Resumed::Prompt(result) => prompts::print(session, &result, &args.media),
        _ => login::print(session, pending.question().server()),
    }
}
