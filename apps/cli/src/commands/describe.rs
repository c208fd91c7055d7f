//! `describe`.

use console::style;
use pegboard::ToolDefinition;
use pegboard::schema::Parameter;
use pegboard::text::{one_line, printable};
use serde_json::Value;

use crate::error::{CliError, Exit};
use crate::session::Session;

const HINTS: [(&str, &str, &str); 4] = [
    ("readOnlyHint", "read-only", "may change things"),
    ("destructiveHint", "destructive", "not destructive"),
    ("idempotentHint", "idempotent", "not idempotent"),
    ("openWorldHint", "reaches outside systems", "self-contained"),
];

pub(crate) async fn describe(session: &Session<'_>, name: &str) -> Result<Exit, CliError> {
    let tool = session.wait("listing tools", session.toolkit.tool(name)).await?;
    if session.output.json {
        session.output.print_json(&tool)?;
    } else {
        session.output.print(&page(&tool, session))?;
    }
    Ok(Exit::Done)
}

fn page(tool: &ToolDefinition, session: &Session<'_>) -> String {
    let parameters = tool.parameters();
    let hints: Vec<_> = HINTS
        .iter()
        .filter_map(|&(key, yes, no)| Some(if tool.hint(key)? { yes } else { no }))
        .collect();
    let sections = [
        (
            style(one_line(&tool.full_name(), 500)).cyan(),
            printable(tool.description().trim()).into_owned(),
        ),
        (style("Parameters".to_owned()), parameters.iter().map(entry).collect()),
        (style("Hints from the server".to_owned()), hints.join(", ")),
        (style("Call".to_owned()), session.command_line(&example(tool, &parameters))),
    ];
    let shown = sections
        .into_iter()
        .enumerate()
        .filter(|(index, (_, body))| *index == 0 || !body.is_empty());
    shown
        .map(|(_, (title, body))| format!("{}\n{}", title.bold(), indented(&body, "  ")))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Its type, and whether it is required or has choices or a default.
pub(crate) fn facts(parameter: &Parameter) -> String {
    let mut facts = vec![parameter.type_name.clone()];
    facts.extend(parameter.required.then(|| "required".to_owned()));
    if !parameter.choices.is_empty() {
        facts.push(format!(
            "one of {}",
            parameter.choices.iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
        ));
    }
    facts.extend(parameter.default.as_ref().map(|default| format!("default {default}")));
    one_line(&facts.join(", "), 2000)
}

fn entry(parameter: &Parameter) -> String {
    let (name, facts) = (one_line(&parameter.name, 200), facts(parameter));
    format!(
        "{}  {}\n{}",
        style(name).cyan(),
        style(facts).dim(),
        indented(&printable(parameter.description.trim()), "    ")
    )
}

fn indented(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect()
}

/// A command line with a value for each required parameter. The server chose these words, so
/// none may be taken for a flag or a file to read.
fn example(tool: &ToolDefinition, parameters: &[Parameter]) -> Vec<String> {
    let required = || parameters.iter().filter(|parameter| parameter.required);
    let is_typable = |name: &str| !name.is_empty() && !name.starts_with('-') && !name.contains('=');
    let mut words = vec!["call".to_owned(), tool.full_name()];
    if required().all(|parameter| is_typable(&parameter.name)) {
        words.extend(required().map(|parameter| match sample(parameter) {
            Value::String(text) if text.starts_with('@') => format!("{}=@{text}", parameter.name),
            Value::String(text) => format!("{}={text}", parameter.name),
            value => format!("{}={value}", parameter.name),
        }));
    } else {
        let object: Value =
            required().map(|parameter| (parameter.name.as_str(), sample(parameter))).collect();
        words.extend(["--args".to_owned(), object.to_string()]);
    }
    words
}

fn sample(parameter: &Parameter) -> Value {
    let given = parameter.default.iter().chain(&parameter.choices).find(|value| !value.is_null());
    given.cloned().unwrap_or_else(|| {
        match parameter.type_name.split('|').next().unwrap_or_default() {
            "integer" | "number" => 1.into(),
            "boolean" => true.into(),
            "object" => serde_json::Map::new().into(),
            "string" | "any" | "string[]" => parameter.name.to_uppercase().into(),
            _ => Value::Array(Vec::new()),
        }
    })
}
