//! `prompts` and `prompt`.

use pegboard::{Prompt, PromptResult};

use super::{content, signature};
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::Cell;
use crate::{args, input};

pub(crate) async fn prompts(context: &Context<'_>, server: Option<&str>) -> Result<Exit, CliError> {
    let output = context.output;
    let prompts = context.wait("listing prompts", context.toolkit.prompts(server)).await?;
    output.check(&prompts)?;
    if output.json {
        output.print_json(&prompts.iter().map(Prompt::raw_with_server).collect::<Vec<_>>())?;
    } else if prompts.is_empty() {
        output.note("there are no prompts.");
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
    context: &Context<'_>,
    name: &str,
    typed: &[String],
    media: &args::Media,
) -> Result<Exit, CliError> {
    let pairs = input::pairs(typed, context.limits.message_bytes)?;
    let arguments: Vec<_> = pairs.iter().map(|(key, value)| (*key, value.as_str())).collect();
    let result = context.wait(name, context.toolkit.prompt(name, &arguments)).await;
    print(context, &result.map_err(CliError::without_tool_advice)?, media)
}

pub(super) fn print(
    context: &Context<'_>,
    result: &PromptResult,
    media: &args::Media,
) -> Result<Exit, CliError> {
    if context.output.json {
        context.output.print_json(&result)?;
    } else {
        let message =
            |(role, part)| format!("[{role}]\n{}", content::render(context, &[part], media));
        context.output.print_data(
            &result.messages().into_iter().map(message).collect::<Vec<_>>().join("\n\n"),
        )?;
    }
    Ok(Exit::Done)
}
