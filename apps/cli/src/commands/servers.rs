//! `servers`.

use std::path::Path;

use console::Style;
use pegboard::text::printable;
use pegboard::toolkit::{ServerReport, ServerStatus};
use serde::Serialize;

use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::table::{Cell, Table};

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    source: Option<&'a str>,
    transport: Option<&'static str>,
    status: &'static str,
    protocol: Option<&'static str>,
    tools: usize,
    error: Option<String>,
    instructions: Option<&'a str>,
}

impl<'a> From<&'a ServerReport> for Row<'a> {
    fn from(report: &'a ServerReport) -> Self {
        Self {
            name: &report.label,
            source: report.source.as_deref(),
            transport: report.transport.map(|transport| transport.as_str()),
            status: report.status.as_str(),
            protocol: report.protocol.map(|protocol| protocol.as_str()),
            tools: report.tools,
            error: report.error.as_ref().map(ToString::to_string),
            instructions: report.instructions.as_deref(),
        }
    }
}

pub(crate) async fn servers(context: &Context<'_>, name: Option<&str>) -> Result<Exit, CliError> {
    let output = context.output;
    let connecting = async {
        match name {
            Some(name) => context.toolkit.server_report(name).await.map(|report| vec![report]),
            None => Ok(context.toolkit.servers().await),
        }
    };
    let reports = context.wait("connecting", connecting).await?;
    if output.json {
        output.print_json(&reports.iter().map(Row::from).collect::<Vec<_>>())?;
    } else {
        let table: Table = reports.iter().map(cells).collect();
        output.print_table(&table.with_heading(&[
            "SERVER",
            "STATUS",
            "TRANSPORT",
            "PROTOCOL",
            "TOOLS",
            "SOURCE",
        ]))?;
        if name.is_some()
            && let Some(instructions) =
                reports.first().and_then(|report| report.instructions.as_deref())
        {
            output.print(&format!("\nIts instructions:\n{}", printable(instructions.trim())))?;
        }
    }
    for report in &reports {
        // One warning has covered all untrusted files.
        if let Some(error) = &report.error
            && report.status != ServerStatus::Untrusted
        {
            output.warn(error);
        }
        if let Some(problem) = &report.unreviewed {
            output.warn(problem);
        }
        for warning in &report.warnings {
            output.warn(format_args!("{}: {warning}", report.label));
        }
    }
    let none_works = !reports
        .iter()
        .any(|report| matches!(report.status, ServerStatus::Ready | ServerStatus::NeedsLogin));
    match reports.iter().find_map(|report| report.error.as_ref()) {
        Some(error) if none_works => Ok(error.into()),
        _ => Ok(Exit::Done),
    }
}

fn from_home(paths: &str) -> String {
    let home = std::env::home_dir().unwrap_or_default();
    let short = |path: &str| match Path::new(path).strip_prefix(&home) {
        Ok(rest) if home.is_absolute() => Path::new("~").join(rest).display().to_string(),
        _ => path.to_owned(),
    };
    paths.split(", ").map(short).collect::<Vec<_>>().join(", ")
}

fn cells(report: &ServerReport) -> [Cell; 6] {
    let row = Row::from(report);
    let (colour, tools) = match report.status {
        ServerStatus::Ready => (Style::new().green(), row.tools.to_string()),
        ServerStatus::Failed => (Style::new().red(), "-".to_owned()),
        ServerStatus::NeedsLogin | ServerStatus::Untrusted => {
            (Style::new().yellow(), "-".to_owned())
        }
        _ => (Style::new().dim(), "-".to_owned()),
    };
    [
        Cell::name(row.name),
        Cell::new(row.status, colour),
        Cell::plain(row.transport.unwrap_or("-")),
        Cell::plain(row.protocol.unwrap_or("-")),
        Cell::plain(&tools),
        Cell::new(&row.source.map_or("-".to_owned(), from_home), Style::new().dim()),
    ]
}
