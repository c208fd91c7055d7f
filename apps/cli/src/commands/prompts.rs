//! `prompts` and `prompt`.

use pegboard::{Prompt, PromptResult};

use super::{content, signature};
use crate::error::{CliError, Exit};
use crate::session::Session;
use crate::table::Cell;
use crate::{args, input};

pub(crate) async fn prompts(session: &Session<'_>, server: Option<&str>) -> Result<Exit, CliError> {
    let output = session.output;
    let prompts = session.wait("listing prompts", session.toolkit.prompts(server)).await?;
    output.check(&prompts)?;
    if output.json {
        output.print_json(&prompts.iter().map(Prompt::raw_with_server).collect::<Vec<_>>())?;
    } else {
        output.print_table(&prompts.iter().map(row).collect())?;
    }
    Ok(Exit::Done)
}

fn row(prompt: &Prompt) -> [Cell; 2] {
    let arguments =
        prompt.arguments().into_iter().map(|argument| (argument.name, argument.required));
    [Cell::name(&signature(&prompt.full_name(), arguments)), Cell::summary(&prompt.description())]
}

pub(crate) async fn prompt(
    session: &Session<'_>,
    name: &str,
    typed: &[String],
    media: &args::Media,
) -> Result<Exit, CliError> {
    let pairs = input::pairs(typed, session.limits.message_bytes)?;
    let arguments: Vec<_> = pairs.iter().map(|(key, value)| (*key, value.as_str())).collect();
    let result = session.wait(name, session.toolkit.prompt(name, &arguments)).await?;
    print(session, &result, media)
}

pub(super) fn print(
    session: &Session<'_>,
    result: &PromptResult,
    media: &args::Media,
) -> Result<Exit, CliError> {
    if session.output.json {
        session.output.print_json(&result)?;
    } else {
        let message =
            |(role, part)| format!("[{role}]\n{}", content::render(session, &[part], media));
        session.output.print_data(
            &result.messages().into_iter().map(message).collect::<Vec<_>>().join("\n\n"),
        )?;
    }
    Ok(Exit::Done)
}
