//! `tools` and `search`.

use pegboard::{Mode, Provider, ToolDefinition};

use super::signature;
use crate::args;
use crate::error::{CliError, Exit};
use crate::session::Session;
use crate::table::Cell;

pub(crate) async fn tools(session: &Session<'_>, args: args::Tools) -> Result<Exit, CliError> {
    if let Some(format) = args.format {
        return declarations(session, format, args).await;
    }
    let output = session.output;
    let mut request = session.toolkit.tools().refresh(args.refresh);
    if let Some(server) = args.server {
        request = request.server(server);
    }
    let tools = session.wait("listing tools", request).await?;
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
    session: &Session<'_>,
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
    let mut request = session.toolkit.declarations(provider, mode).refresh(args.refresh);
    if let Some(server) = args.server {
        request = request.server(server);
    }
    let declared = session.wait("listing tools", request).await?;
    session.output.check(&declared)?;
    session.output.print_json(&declared)?;
    Ok(Exit::Done)
}

pub(crate) async fn search(session: &Session<'_>, args: args::Search) -> Result<Exit, CliError> {
    let output = session.output;
    let mut request = session.toolkit.search(args.words.join(" ")).refresh(args.refresh);
    if let Some(limit) = args.limit {
        request = request.limit(limit.get());
    }
    if let Some(server) = args.server {
        request = request.server(server);
    }
    let hits = session.wait("listing tools", request).await?;
    output.check(&hits)?;
    if output.json {
        output.print_json(&hits)?;
    } else if hits.is_empty() {
        output.note("no tool matches. Try other words, or `pegboard tools` to see them all.");
    } else {
        output.print_table(&hits.iter().map(|hit| row(&hit.tool)).collect())?;
    }
    Ok(Exit::Done)
}

fn row(tool: &ToolDefinition) -> [Cell; 2] {
    let parameters =
        tool.parameters().into_iter().map(|parameter| (parameter.name, parameter.required));
    [Cell::name(&signature(&tool.full_name(), parameters)), Cell::summary(tool.description())]
}
