//! `call`.

use pegboard::text::printable;

use super::content;
use crate::error::{CliError, Exit};
use crate::session::Session;
use crate::{args, input};

pub(crate) async fn call(session: &Session<'_>, args: args::Call) -> Result<Exit, CliError> {
    let (output, limit) = (session.output, session.limits.message_bytes);
    let mut arguments =
        args.args.map(|typed| input::json(&typed, limit)).transpose()?.unwrap_or_default();
    for (key, value) in input::pairs(&args.pairs, limit)? {
        arguments = arguments.text(key, value);
    }
    let spinner = output.spinner.clone();
    let call = session.toolkit.call(&args.tool, arguments).validate(!args.no_validate);
    let result = session
        .wait(&args.tool, call.on_progress(move |progress| spinner.report(progress)))
        .await?;
    let text = || content::render(session, &result.parts(), &args.media);
    let printed = match (output.json, result.is_error()) {
        (true, _) => output.print_json(&result),
        (false, true) => output.print(&printable(&text())),
        (false, false) => output.print_data(&text()),
    };
    printed.map_err(CliError::ResultLost)?;
    Ok(if result.is_error() { Exit::ToolError } else { Exit::Done })
}
