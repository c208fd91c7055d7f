//! `call`.

use std::time::Duration;

use humantime::format_duration;
use pegboard::Error;
use pegboard::toolkit::Invocation;

use super::delivery::Delivery;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::{args, input};

pub(crate) async fn call(context: &Context<'_>, args: args::Call) -> Result<Exit, CliError> {
    let arguments =
        input::arguments(args.args.as_deref(), &args.pairs, context.limits.message_bytes)?;
    let delivery = Delivery::prepare(context, &args.options)?;
    if args.no_validate && context.is_via_gateway {
        context.output.warn(
            "--no-validate skips only this command's check. The gateway validates the arguments itself.",
        );
    }
    if args.background {
        return super::background::start(context, &args, arguments).await;
    }
    let call = context.toolkit.call(&args.tool, arguments).validate(!args.no_validate);
    let outcome = run(context, &args.tool, call, &args.options).await;
    if let Err(CliError::Toolkit(Error::Server(failure))) = &outcome
        && let Some(id) = failure.background_id()
    {
        context.sessions.remember_call(id);
    }
    delivery.deliver(&outcome?, &args.media)
}

/// Waits for a new or a resumed call, and shows its progress.
pub(super) async fn run<T>(
    context: &Context<'_>,
    doing: &str,
    mut call: Invocation<T>,
    options: &args::CallOptions,
) -> Result<T, CliError> {
    if let Some(timeout) = options.timeout {
        explain_other_limits(context, timeout);
        call = call.timeout(timeout);
    }
    let spinner = context.output.spinner.clone();
    let outcome =
        context.wait(doing, call.on_progress(move |progress| spinner.report(progress))).await;
    if options.shape_the_result()
        && let Err(CliError::Toolkit(Error::Pending(pending))) = &outcome
        && pending.outlives_the_process()
    {
        context.output.note(
            "there is no result yet. --output, --max-chars and --structured aren't kept, so give them to `resume`.",
        );
    }
    outcome
}

/// Says what may end the call before `timeout` does.
fn explain_other_limits(context: &Context<'_>, timeout: Duration) {
    let total = context.limits.total_timeout;
    if timeout > total {
        context.output.warn(format_args!(
            "--timeout is {}, but limits.total_timeout ends any call after {}. Raise it under [limits], or with PEGBOARD_LIMITS_TOTAL_TIMEOUT.",
            format_duration(timeout),
            format_duration(total)
        ));
    }
    if context.is_via_gateway {
        context.output.note("--timeout doesn't raise the gateway's own limits, which also apply.");
    }
}
