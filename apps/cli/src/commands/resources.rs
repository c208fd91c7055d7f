//! `resources` and `read`.

use pegboard::{Resource, ResourceContents};

use super::content;
use crate::args;
use crate::error::{CliError, Exit};
use crate::session::Session;
use crate::table::Cell;

pub(crate) async fn resources(
    session: &Session<'_>,
    server: Option<&str>,
    templates: bool,
) -> Result<Exit, CliError> {
    let (output, toolkit) = (session.output, &session.toolkit);
    let list = async {
        if templates {
            toolkit.resource_templates(server).await
        } else {
            toolkit.resources(server).await
        }
    };
    let resources = session.wait("listing resources", list).await?;
    output.check(&resources)?;
    if output.json {
        output.print_json(&resources.iter().map(Resource::raw_with_server).collect::<Vec<_>>())?;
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
    session: &Session<'_>,
    server: &str,
    uri: &str,
    media: &args::Media,
) -> Result<Exit, CliError> {
    let contents = session.wait(uri, session.toolkit.read(server, uri)).await?;
    print(session, &contents, media)
}

pub(super) fn print(
    session: &Session<'_>,
    contents: &ResourceContents,
    media: &args::Media,
) -> Result<Exit, CliError> {
    if session.output.json {
        session.output.print_json(&contents)?;
    } else {
        session.output.print_data(&content::render(session, &contents.parts(), media))?;
    }
    Ok(Exit::Done)
}
