//! `describe`.

use console::style;
use pegboard::ToolDefinition;
use pegboard::schema::Parameter;
use pegboard::text::{one_line, printable};
use pegboard::toolkit::flat_names;
use serde_json::{Value, json};

use crate::context::Context;
use crate::error::{CliError, Exit};
use crate::shell;

const HINTS: [(&str, &str, &str); 4] = [
    ("readOnlyHint", "read-only", "may change things"),
    ("destructiveHint", "destructive", "not destructive"),
    ("idempotentHint", "idempotent", "not idempotent"),
    ("openWorldHint", "reaches outside systems", "self-contained"),
];

pub(crate) async fn describe(context: &Context<'_>, name: &str) -> Result<Exit, CliError> {
    let tool = context.wait("listing tools", context.toolkit.tool(name)).await?;
    if context.output.json {
        context.output.print_json(&tool)?;
    } else {
        context.output.print(&page(&tool, context))?;
    }
    Ok(Exit::Done)
}

fn page(tool: &ToolDefinition, context: &Context<'_>) -> String {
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
        (style("Call".to_owned()), context.command_line(&example(tool, &parameters))),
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

/// A parameter's line, with its description and its members below it.
fn entry(parameter: &Parameter) -> String {
    let name = style(one_line(&parameter.name, 200)).cyan();
    let mut lines = format!("{name}  {}\n", style(facts(parameter)).dim());
    lines += &indented(&printable(parameter.description.trim()), "    ");
    for member in &parameter.members {
        lines += &indented(&entry(member), "    ");
    }
    lines
}

fn indented(text: &str, indent: &str) -> String {
    text.lines().map(|line| format!("{indent}{line}").trim_end().to_owned() + "\n").collect()
}

/// A command line with a value for each required parameter. The server chose these words, so
/// none may be taken for a flag or a file to read.
fn example(tool: &ToolDefinition, parameters: &[Parameter]) -> Vec<String> {
    let required = || parameters.iter().filter(|parameter| parameter.required);
    let mut words = vec!["call".to_owned(), name_to_paste(tool)];
    if let Some(pairs) = required().map(pair).collect::<Option<Vec<_>>>() {
        words.extend(pairs);
    } else {
        let object: Value =
            required().map(|parameter| (parameter.name.as_str(), sample(parameter))).collect();
        words.extend(["--args".to_owned(), shell::quotable_json(&object)]);
    }
    words
}

fn name_to_paste(tool: &ToolDefinition) -> String {
    let full_name = tool.full_name();
    if shell::fits_in_quotes(&full_name) {
        full_name
    } else {
        flat_names(&[(tool.server(), tool.name())]).concat()
    }
}

/// `KEY=VALUE`, with a sample value. `None` if only `--args` would send exactly that.
fn pair(parameter: &Parameter) -> Option<String> {
    let name = &parameter.name;
    if name.is_empty() || name.starts_with('-') || name.contains('=') {
        return None;
    }
    let mut value = sample(parameter);
    // A list of one word is typed as that word.
    if parameter.type_name.starts_with("string[]") && parameter.choices.is_empty() {
        value = name.to_uppercase().into();
    }
    // Where other types are allowed too, `null` or `42` would not be sent as text.
    let may_be_json =
        |text: &str| parameter.type_name != "string" && serde_json::from_str::<Value>(text).is_ok();
    let pair = match value {
        Value::String(text) if may_be_json(&text) => return None,
        Value::String(text) if text.starts_with('@') => format!("{name}=@{text}"),
        Value::String(text) => format!("{name}={text}"),
        value => format!("{name}={value}"),
    };
    shell::fits_in_quotes(&pair).then_some(pair)
}

fn sample(parameter: &Parameter) -> Value {
    let mut given = parameter.default.iter().chain(&parameter.choices);
    if let Some(value) = given.find(|value| !value.is_null()) {
        return value.clone();
    }
    let word = parameter.name.to_uppercase();
    let has_members = !parameter.members.is_empty();
    match parameter.type_name.split('|').next().unwrap_or_default() {
        "integer" | "number" => json!(1),
        "boolean" => json!(true),
        "null" => Value::Null,
        "object" => skeleton(&parameter.members),
        "any" if has_members => skeleton(&parameter.members),
        "string" | "any" => json!(word),
        "string[]" => json!([word]),
        _ if has_members => json!([skeleton(&parameter.members)]),
        _ => json!([]),
    }
}

/// An object with the required `members`. If none is, the first shows what goes there.
fn skeleton(members: &[Parameter]) -> Value {
    let mut shown: Vec<_> = members.iter().filter(|member| member.required).collect();
    if shown.is_empty() {
        shown.extend(members.first());
    }
    shown.into_iter().map(|member| (member.name.as_str(), sample(member))).collect()
}
