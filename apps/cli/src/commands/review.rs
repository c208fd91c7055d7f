//! `review`.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use console::{Style, style};
use pegboard::text::visible;
use pegboard::toolkit::{Review, ToolChange};
use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use crate::args;
use crate::context::Context;
use crate::error::{CliError, Exit};

const CONTEXT_LINES: usize = 3;
/// After this the diff is still right, but may be longer than it has to be.
const DIFF_TIME: Duration = Duration::from_millis(200);

#[derive(Serialize)]
struct Row<'a> {
    server: &'a str,
    tool: &'a str,
    change: &'static str,
}

pub(crate) async fn review(context: &Context<'_>, args: args::Review) -> Result<Exit, CliError> {
    let output = context.output;
    if context.is_via_gateway {
        let reason = "a gateway keeps its own pins. Run `review` with its config and its store, and without --via.";
        return Err(CliError::Usage(reason.to_owned()));
    }
    let mut request = context.toolkit.review().refresh(args.refresh);
    if let Some(server) = args.only.name() {
        request = request.server(server);
    }
    let reviews = context.wait("listing tools", request).await?;
    for problem in reviews.problems() {
        output.warn(problem);
    }
    let page = || reviews.iter().map(describe).collect::<String>();
    if output.json {
        output.print_json(&rows(&reviews))?;
    } else {
        output.print(&page())?;
    }

    if reviews.is_empty() {
        let hint = if args.refresh { "" } else { ", as last listed. --refresh asks the servers" };
        let among = if reviews.problems().is_empty() { "" } else { "but for the servers above, " };
        output.note(format_args!("{among}no tool is new or changed{hint}."));
    } else if args.accept {
        if !args.yes {
            // The person must have seen what they say yes to, wherever stdout went.
            if context.person.is_present() && (output.json || !io::stdout().is_terminal()) {
                write!(io::stderr(), "{}", page())?;
            }
            confirm(context).await?;
        }
        for review in &reviews {
            context.toolkit.accept(review).await?;
        }
        output.note("accepted.");
    } else {
        let words: Vec<_> = ["review"].into_iter().chain(args.only.name()).collect();
        output
            .note(format_args!("`{} --accept` takes these changes.", context.command_line(&words)));
    }
    Ok(Exit::Done)
}

async fn confirm(context: &Context<'_>) -> Result<(), CliError> {
    if !context.person.is_present() {
        return Err(CliError::NotAccepted("Run this at a terminal, or add --yes."));
    }
    let asking =
        async { Ok::<_, CliError>(context.person.confirms("Accept these changes?").await) };
    if context.wait("asking", asking).await? {
        Ok(())
    } else {
        Err(CliError::NotAccepted("The pins stay as they were."))
    }
}

fn rows(reviews: &[Review]) -> Vec<Row<'_>> {
    let mut rows = Vec::new();
    for review in reviews {
        for change in review.changes() {
            rows.push(Row {
                server: review.server(),
                tool: &change.tool,
                change: change.kind.as_str(),
            });
        }
    }
    rows
}

/// Nothing is cut short or left invisible, since that is where an instruction would hide.
fn describe(review: &Review) -> String {
    let mut page = String::new();
    for change in review.changes() {
        let name = visible(&format!("{}/{}", review.server(), change.tool), usize::MAX);
        page += &format!("{} ({})\n{}\n", style(name).cyan(), change.kind.as_str(), diff(change));
    }
    page
}

fn diff(change: &ToolChange) -> String {
    if change.pinned == change.current {
        return "  It differs only in a secret from its entry, which is not shown.\n".to_owned();
    }
    let old = lines(change.pinned.as_deref());
    let new = lines(change.current.as_deref());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&old, &new);
    let mut hunks = Vec::new();
    for group in diff.grouped_ops(CONTEXT_LINES) {
        let mut hunk = String::new();
        for line in group.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let (sign, colour) = match line.tag() {
                ChangeTag::Equal => (' ', Style::new().dim()),
                ChangeTag::Delete => ('-', Style::new().red()),
                ChangeTag::Insert => ('+', Style::new().green()),
            };
            let text = format!("{sign} {}", visible(line.value(), usize::MAX));
            hunk += &format!("{}\n", colour.apply_to(text));
        }
        hunks.push(hunk);
    }
    hunks.join("  …\n")
}

/// A description also breaks after each `\n` in it, so that one new line shows as one.
fn lines(definition: Option<&str>) -> Vec<&str> {
    let lines = definition.unwrap_or_default().lines();
    lines.flat_map(|line| line.split_inclusive(r"\n")).collect()
}
