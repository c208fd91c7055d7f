//! `call`.

use pegboard::ToolResult;
use pegboard::text::printable;

use super::content;
use crate::error::{CliError, Exit};
use crate::session::Session;
use crate::{args, input};

pub(crate) async fn call(session: &Session<'_>, args: args::Call) -> Result<Exit, CliError> {
    let arguments =
        input::arguments(args.args.as_deref(), &args.pairs, session.limits.message_bytes)?;
    let spinner = session.output.spinner.clone();
    let call = session.toolkit.call(&args.tool, arguments).validate(!args.no_validate);
    let result = session
        .wait(&args.tool, call.on_progress(move |progress| spinner.report(progress)))
        .await?;
    print(session, &result, &args.media)
}

pub(super) fn print(
    session: &Session<'_>,
    result: &ToolResult,
    media: &args::Media,
) -> Result<Exit, CliError> {
    let output = session.output;
    let text = || content::render(session, &result.parts(), media);
    let printed = match (output.json, result.is_error()) {
        (true, _) => output.print_json(result),
        (false, true) => output.print(&printable(&text())),
        (false, false) => output.print_data(&text()),
    };
    printed.map_err(CliError::ResultLost)?;
    Ok(if result.is_error() { Exit::ToolError } else { Exit::Done })
}
