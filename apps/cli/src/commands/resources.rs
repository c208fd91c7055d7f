//! `resources` and `read`.

use pegboard::{Resource, ResourceContents};

use super::content;
use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::Cell;

pub(crate) async fn resources(
    context: &Context<'_>,
    server: Option<&str>,
    templates: bool,
) -> Result<Exit, CliError> {
    let output = context.output;
    let toolkit = &context.toolkit;
    let list = async {
        if templates {
            toolkit.resource_templates(server).await
        } else {
            toolkit.resources(server).await
        }
    };
    let resources = context.wait("listing resources", list).await?;
    output.check(&resources)?;
    if output.json {
        output.print_json(&resources.iter().map(Resource::raw_with_server).collect::<Vec<_>>())?;
    } else if resources.is_empty() {
        output.note(if templates { "there are no templates." } else { "there are no resources." });
    } else {
        let row = |resource: &Resource| {
            [
                Cell::plain(resource.server()),
                Cell::name(resource.uri()),
                Cell::summary(&resource.summary()),
            ]
        };
        output.print_table(&resources.iter().map(row).collect())?;
    }
    Ok(Exit::Done)
}

pub(crate) async fn read(
    context: &Context<'_>,
    server: &str,
    uri: &str,
    media: &args::Media,
) -> Result<Exit, CliError> {
    let contents = context.wait(uri, context.toolkit.read(server, uri)).await;
    print(context, &contents.map_err(CliError::without_tool_advice)?, media)
}

pub(super) fn print(
    context: &Context<'_>,
    contents: &ResourceContents,
    media: &args::Media,
) -> Result<Exit, CliError> {
    if context.output.json {
        context.output.print_json(&contents)?;
    } else {
        context.output.print_data(&content::render(context, &contents.parts(), media))?;
    }
    Ok(Exit::Done)
}
