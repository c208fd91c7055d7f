//! `call --background`, `wait` and `cancel`.

use std::time::Duration;

use pegboard::{Arguments, json};

use super::call;
use super::delivery::Delivery;
use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};

const LOOK_INTERVAL: Duration = Duration::from_millis(200);

pub(super) async fn start(
    context: &Context<'_>,
    args: &args::Call,
    arguments: Arguments,
) -> Result<Exit, CliError> {
    let Context { toolkit, sessions, output, .. } = context;
    let check = toolkit.check_for_background(&args.tool, arguments).validate(!args.no_validate);
    let checked = call::run(context, &args.tool, check, &args.options).await?;
    let id: String = match sessions.holder_for(&checked.server).await {
        Some(session) => context.wait(&args.tool, session.hold(checked)).await?,
        None => context.wait(&args.tool, toolkit.hold(checked)).await?,
    };
    sessions.remember_call(&id);
    if output.json {
        output.print_json(&json!({ "id": id }))?;
    } else {
        output.print_data(&id)?;
    }
    // With no session to hold the call, it needs this process.
    let holding = async {
        while toolkit.holds_calls() {
            tokio::time::sleep(LOOK_INTERVAL).await;
        }
        Ok::<_, CliError>(Exit::Done)
    };
    context.wait(&args.tool, holding).await
}

pub(crate) async fn wait(context: &Context<'_>, args: args::Wait) -> Result<Exit, CliError> {
    let id = args.id.trim();
    let delivery = Delivery::prepare(context, &args.options)?;
    let waited = call::run(context, "waiting", context.toolkit.wait(id), &args.options).await;
    delivery.deliver(&waited.map_err(|error| error.while_waiting_for(id))?, &args.media)
}

pub(crate) async fn cancel(context: &Context<'_>, id: &str) -> Result<Exit, CliError> {
    let is_cancelled = context.wait("cancelling", context.toolkit.cancel(id)).await?;
    let message = if is_cancelled {
        "cancelled. Part of it may have run."
    } else {
        "it had ended already. `pegboard wait` says how."
    };
    context.output.done(message, &json!({ "id": id, "cancelled": is_cancelled }))
}
