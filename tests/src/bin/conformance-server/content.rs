//! Resources, prompts and a skill.

use std::future::ready;

use pegboard::adapters::MemorySkills;
use pegboard::json;
use pegboard::server::{ServedPrompt, ServedResource, Server};
use serde_json::Value;

pub(crate) fn text(text: impl Into<String>) -> Value {
    json!({ "type": "text", "text": text.into() })
}

/// The data is only PNG's signature.
pub(crate) fn image() -> Value {
    json!({ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" })
}

pub(crate) fn embedded(uri: &str) -> Value {
    json!({ "type": "resource", "resource": { "uri": uri, "mimeType": "text/plain", "text": "Embedded text" } })
}

pub(crate) fn from_user(blocks: impl IntoIterator<Item = Value>) -> Vec<Value> {
    blocks.into_iter().map(|content| json!({ "role": "user", "content": content })).collect()
}

pub(crate) fn simple_prompt() -> ServedPrompt {
    ServedPrompt::new("test_simple_prompt", "Takes nothing", |_, _| {
        ready(Ok(from_user([text("A simple prompt")])))
    })
}

pub(crate) fn add(server: Server) -> Server {
    let skills = MemorySkills::new();
    skills.write(
        "greet",
        "SKILL.md",
        "---\nname: greet\ndescription: Greet someone\n---\nSee words/hello.md.\n",
    );
    skills.write("greet", "words/hello.md", "Hello\n");
    let words = |uri| {
        ServedResource::new(uri, uri, "Some text", |_, _| ready(Ok("Some text")))
            .mime_type("text/plain")
    };
    let binary = ServedResource::new("test://static-binary", "binary", "Some bytes", |_, _| {
        ready(Ok(b"\x89PNG".to_vec()))
    });
    let template =
        ServedResource::new("test://template/{id}/data", "data", "By id", |values, _| {
            ready(Ok(json!(values).to_string()))
        });
    let with_arguments =
        ServedPrompt::new("test_prompt_with_arguments", "Repeats them", |given, _| {
            ready(Ok(from_user([text(json!(given).to_string())])))
        });
    let with_resource =
        ServedPrompt::new("test_prompt_with_embedded_resource", "Embeds one", |given, _| {
            ready(Ok(from_user([embedded(&given["resourceUri"])])))
        });
    server
        .skills(skills)
        .resource(words("test://static-text"))
        .resource(words("test://watched-resource"))
        .resource(binary.mime_type("image/png"))
        .resource(template.mime_type("application/json"))
        .prompt(simple_prompt())
        .prompt(
            with_arguments
                .argument("arg1", "One", true)
                .argument("arg2", "Two", true)
                .completing(|_, typed| vec![format!("{typed}!")]),
        )
        .prompt(with_resource.argument("resourceUri", "Which", true))
        .prompt(ServedPrompt::new("test_prompt_with_image", "Shows one", |_, _| {
            ready(Ok(from_user([image(), text("Look")])))
        }))
}
