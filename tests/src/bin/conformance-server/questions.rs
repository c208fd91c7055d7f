//! Tools, and a prompt, that ask their caller something. Each is written once for both eras.

use std::collections::BTreeMap;
use std::future::ready;

use pegboard::server::{Context, NeedsInput, ServedPrompt, Server, TypedTool};
use pegboard::{QuestionKind, json};
use serde_json::Value;

use crate::content::{from_user, text};

type Asked = Result<String, NeedsInput>;

fn asking(name: &str, ask: fn(&Context, &BTreeMap<String, String>) -> Asked) -> TypedTool {
    TypedTool::new(name, "Asks its caller", move |given, context| {
        ready(ask(&context, &given).map_err(Into::into))
    })
}

fn form(context: &Context, key: &str, properties: Value) -> Asked {
    let values = context.ask_form(
        key,
        "Please fill this in",
        &json!({ "type": "object", "properties": properties }),
    )?;
    Ok(values.map_or("Declined".to_owned(), |values| format!("Accepted, state-ok: {values}")))
}

fn word(context: &Context, key: &str, field: &str) -> Asked {
    form(context, key, json!({ field: { "type": "string" } }))
}

fn model(context: &Context, key: &str, prompt: &str) -> Asked {
    Ok(context.ask_model(key, &json!({ "messages": from_user([text(prompt)]), "maxTokens": 100 }))?["content"].to_string())
}

fn roots(context: &Context) -> Asked {
    Ok(context.ask_roots("client_roots")?.join(" "))
}

fn confirm(context: &Context) -> Asked {
    form(context, "confirm", json!({ "ok": { "type": "boolean" } }))
}

fn defaults() -> Value {
    json!({
        "name": { "type": "string", "default": "John Doe" },
        "age": { "type": "integer", "default": 30 },
        "score": { "type": "number", "default": 95.5 },
        "status": { "type": "string", "enum": ["active", "inactive", "pending"], "default": "active" },
        "verified": { "type": "boolean", "default": true },
    })
}

fn enums() -> Value {
    let (plain, titled) = (
        json!({ "type": "string", "enum": ["option1", "option2", "option3"] }),
        [1, 2, 3].map(|n| json!({ "const": format!("value{n}"), "title": format!("Choice {n}") })),
    );
    json!({
        "untitledSingle": plain,
        "titledSingle": { "type": "string", "oneOf": titled },
        "legacyEnum": { "type": "string", "enum": ["opt1", "opt2", "opt3"], "enumNames": ["One", "Two", "Three"] },
        "untitledMulti": { "type": "array", "items": plain },
        "titledMulti": { "type": "array", "items": { "anyOf": titled } },
    })
}

pub(crate) fn add(server: Server) -> Server {
    let rounds = |name: &str, ask| asking(&format!("test_input_required_result_{name}"), ask);
    let tools = [
        asking("test_sampling", |context, given| {
            model(context, "reply", given.get("prompt").map_or("", |prompt| prompt))
        }),
        asking("test_missing_capability", |context, _| model(context, "reply", "Hello")),
        asking("test_elicitation", |context, _| {
            form(
                context,
                "who",
                json!({ "username": { "type": "string" }, "email": { "type": "string" } }),
            )
        }),
        asking("test_streaming_elicitation", |context, _| confirm(context)),
        asking("test_elicitation_sep1034_defaults", |context, _| {
            form(context, "defaults", defaults())
        }),
        asking("test_elicitation_sep1330_enums", |context, _| form(context, "enums", enums())),
        rounds("elicitation", |context, _| word(context, "user_name", "name")),
        rounds("sampling", |context, _| {
            model(context, "capital_question", "What is the capital of France?")
        }),
        rounds("list_roots", |context, _| roots(context)),
        rounds("request_state", |context, _| confirm(context)),
        rounds("tampered_state", |context, _| confirm(context)),
        rounds("multi_round", |context, _| {
            Ok(word(context, "step1", "name")? + &word(context, "step2", "color")?)
        }),
        rounds("multiple_inputs", |context, _| {
            [
                word(context, "user_name", "name"),
                model(context, "greeting", "Greet"),
                roots(context),
            ]
            .into_iter()
            .collect()
        }),
        rounds("capabilities", |context, _| {
            if context.can_ask(QuestionKind::Form) {
                confirm(context)
            } else {
                model(context, "reply", "Hello")
            }
        }),
    ];
    let prompt =
        ServedPrompt::new("test_input_required_result_prompt", "Asks first", |_, context| {
            ready(
                word(&context, "user_context", "context")
                    .map(|said| from_user([text(said)]))
                    .map_err(Into::into),
            )
        });
    tools.into_iter().fold(server, Server::tool).prompt(prompt)
}
