//! `tools`.

use pegboard::{Mode, Provider, ToolDefinition};

use super::signature;
use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::Cell;

pub(crate) async fn tools(context: &Context<'_>, args: args::Tools) -> Result<Exit, CliError> {
    if let Some(format) = args.format {
        return declarations(context, format, args).await;
    }
    let output = context.output;
    let mut request = context.toolkit.tools().refresh(args.refresh);
    if let Some(server) = args.only.name() {
        request = request.server(server);
    }
    let tools = context.wait("listing tools", request).await?;
    output.check(&tools)?;
    if output.json {
        output
            .print_json(&tools.iter().map(ToolDefinition::raw_with_server).collect::<Vec<_>>())?;
    } else {
        output.print_table(&tools.iter().map(row).collect())?;
    }
    Ok(Exit::Done)
}

async fn declarations(
    context: &Context<'_>,
    format: args::Format,
    args: args::Tools,
) -> Result<Exit, CliError> {
    let provider = match format {
        args::Format::Openai => Provider::OpenAi,
        args::Format::OpenaiResponses => Provider::OpenAiResponses,
        args::Format::Anthropic => Provider::Anthropic,
        args::Format::Gemini => Provider::Gemini,
    };
    let mode = match args.mode {
        None | Some(args::Mode::Direct) => Mode::Direct,
        Some(args::Mode::Search) => Mode::Search,
    };
    let mut request = context.toolkit.declarations(provider, mode).refresh(args.refresh);
    if let Some(server) = args.only.name() {
        request = request.server(server);
    }
    let declared = context.wait("listing tools", request).await?;
    context.output.check(&declared)?;
    context.output.print_json(&declared)?;
    Ok(Exit::Done)
}

fn row(tool: &ToolDefinition) -> [Cell; 2] {
    [Cell::name(&signature_of(tool)), Cell::summary(tool.description())]
}

pub(super) fn signature_of(tool: &ToolDefinition) -> String {
    let parameters =
        tool.parameters().into_iter().map(|parameter| (parameter.name, parameter.required));
    signature(&tool.full_name(), parameters)
}
