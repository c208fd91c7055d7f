//! `resume`.

use std::time::Duration;

use pegboard::{Answer, BackgroundCall, Pending, QuestionKind, Resumed};

use super::delivery::Delivery;
use super::{call, login, prompts, resources};
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::{args, input};

pub(crate) async fn resume(context: &Context<'_>, args: args::Resume) -> Result<Exit, CliError> {
    let id = args.id.trim();
    let pending = context.toolkit.pending(id).await?;
    let values = input::arguments(args.args.as_deref(), &args.pairs, context.limits.message_bytes)?;
    let delivery = Delivery::prepare(context, &args.options)?;
    let (has_values, at_terminal) =
        (args.args.is_some() || !args.pairs.is_empty(), context.person.is_present());
    // `None` has the person asked.
    let answer = match pending.question().kind() {
        _ if args.decline => Some(Answer::decline()),
        QuestionKind::Approval if !at_terminal => return Err(CliError::NoTerminal),
        QuestionKind::Approval => {
            pending.question().check(&Answer::accept(values)).map(|()| None)?
        }
        QuestionKind::SignIn if !has_values => {
            context.wait("signing in", await_sign_in(context, &pending)).await?
        }
        QuestionKind::Form if at_terminal && !has_values => None,
        _ => Some(Answer::accept(values)),
    };
    let resume = context.toolkit.resume(id, answer);
    let resumed = call::run(context, "resuming", resume, &args.options).await.map_err(|error| {
        if BackgroundCall::is_id(id) { error.while_waiting_for(id) } else { error }
    })?;
    if args.options.shape_the_result() && !matches!(resumed, Resumed::Tool(_)) {
        context.output.warn(
            "this was no tool call, so --output, --max-chars and --structured don't apply to it.",
        );
    }
    match resumed {
        Resumed::Tool(result) => delivery.deliver(&result, &args.media),
        Resumed::Resource(contents) => resources::print(context, &contents, &args.media),
        Resumed::Prompt(result) => prompts::print(context, &result, &args.media),
        _ => login::print(context, pending.question().server()),
    }
}

/// The browser's answer, or `None` once there has been a sign-in elsewhere.
async fn await_sign_in(
    context: &Context<'_>,
    pending: &Pending,
) -> Result<Option<Answer>, CliError> {
    let elsewhere = async {
        while !context.toolkit.pending(pending.id()).await?.is_settled() {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(None)
    };
    tokio::select! {
        settled = elsewhere => settled,
        answer = context.person.finish_sign_in(pending.question()), if !pending.is_settled() => answer.map(Some).map_err(CliError::StillPending),
    }
}
