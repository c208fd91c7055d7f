//! `pending` and `approve`.

use pegboard::text::visible;
use pegboard::{BackgroundCall, Pending, QuestionKind, json};
use serde::Serialize;

use super::token::date;
use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::person::arguments_of;
use crate::table::{Cell, Table};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    id: &'a str,
    kind: &'static str,
    prompt: String,
    expires_at: String,
}

impl<'a> From<&'a Pending> for Row<'a> {
    fn from(pending: &'a Pending) -> Self {
        let question = pending.question();
        let mut prompt = question.message();
        if question.kind() == QuestionKind::Approval {
            prompt += &format!(" Arguments: {}", visible(arguments_of(question), 200));
        }
        Self {
            id: pending.id(),
            kind: pending.kind(),
            prompt,
            expires_at: date(pending.expires_at()),
        }
    }
}

impl<'a> From<&'a BackgroundCall> for Row<'a> {
    fn from(call: &'a BackgroundCall) -> Self {
        let tool = &call.tool;
        let prompt = match call {
            BackgroundCall { has_ended: true, .. } => format!("{tool} has ended"),
            BackgroundCall { trouble: Some(trouble), .. } => format!("{tool}: {trouble}"),
            BackgroundCall { question: Some(question), .. } => {
                format!("{tool} asks: {}", question.message())
            }
            BackgroundCall { status: Some(status), .. } => format!("{tool}: {status}"),
            _ => format!("{tool} has started"),
        };
        Self { id: &call.id, kind: "task", prompt, expires_at: date(call.expires_at) }
    }
}

pub(crate) async fn pending(context: &Context<'_>) -> Result<Exit, CliError> {
    let output = context.output;
    let waiting = context.toolkit.pending_requests().await?;
    let calls = context.toolkit.background_calls().await?;
    let rows: Vec<Row<'_>> =
        waiting.iter().map(Row::from).chain(calls.iter().map(Row::from)).collect();
    if output.json {
        output.print_json(&rows)?;
    } else if rows.is_empty() {
        output.note("nothing is waiting.");
    } else {
        let cells = |row: &Row<'_>| {
            [
                Cell::name(row.id),
                Cell::plain(row.kind),
                Cell::plain(&row.expires_at),
                Cell::summary(&row.prompt),
            ]
        };
        let table: Table = rows.iter().map(cells).collect();
        output.print_table(&table.with_heading(&["ID", "KIND", "EXPIRES", "PROMPT"]))?;
        if !waiting.is_empty() {
            output.note("`pegboard approve ID` answers an id that starts with `approval-`, and `pegboard resume ID` any other question.");
        }
        if !calls.is_empty() {
            output.note(
                "`pegboard wait ID` gives a task's result, and `pegboard cancel ID` cancels it.",
            );
        }
    }
    Ok(Exit::Done)
}

pub(crate) async fn approve(
    context: &Context<'_>,
    id: &str,
    decline: bool,
) -> Result<Exit, CliError> {
    let toolkit = &context.toolkit;
    if decline {
        toolkit.decline(id).await?;
        return context
            .output
            .done("declined. The call will not run.", &json!({ "id": id, "approved": false }));
    }
    let approval = toolkit.approval(id).await.inspect_err(|_| {
        if !id.starts_with("approval-") {
            return;
        }
        let place = context.store.place();
        let what = if context.store.valkey().is_some() { "store" } else { "folder" };
        context.output.note(format_args!(
            "this looked in {place}. The host's gateway must use the same {what}."
        ));
    })?;
    if !context.person.is_present() {
        return Err(CliError::NoTerminal);
    }
    if !context
        .wait("asking", async {
            Ok::<_, CliError>(context.person.approves(approval.question()).await)
        })
        .await?
    {
        toolkit.decline(id).await?;
        return Err(CliError::NotApproved);
    }
    toolkit.approve(id).await?;
    context.output.done(
        "approved. It runs once, when the host makes the same call again.",
        &json!({ "id": id, "approved": true }),
    )
}
